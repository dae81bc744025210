// What every process of a cluster is told, whatever its role.
#pragma once

#include <string>
#include <vector>

#include "absl/status/status.h"
#include "base/security/options.h"
#include "cli/log_sink.h"

namespace baton {

// Holds one API key, or several with spaces between.
inline constexpr char kApiKeyVariable[] = "BATON_API_KEY";

struct ProcessOptions {
  // The flags that give a child the same.
  std::vector<std::string> Flags() const;

  LogFormat log_format = LogFormat::kText;
  TlsFiles cluster_tls;
};

// SetUpProcess(), and then mutual TLS for every gRPC server and channel between roles.
absl::Status SetUpRole(std::string name, const ProcessOptions& options);

}  // namespace baton
