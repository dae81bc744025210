#include "cli/process_options.h"

#include <utility>

#include "base/grpc_setup.h"
#include "cli/process_setup.h"

namespace baton {

std::vector<std::string> ProcessOptions::Flags() const {
  std::vector<std::string> flags;
  if (!cluster_tls.empty()) {
    flags = {"--cluster-cert-file=" + cluster_tls.cert, "--cluster-key-file=" + cluster_tls.key,
             "--cluster-ca-file=" + cluster_tls.ca};
  }
  if (log_format == LogFormat::kJson) flags.emplace_back("--log-format=json");
  return flags;
}

absl::Status SetUpRole(std::string name, const ProcessOptions& options) {
  SetUpProcess(std::move(name), options.log_format);
  return options.cluster_tls.empty() ? absl::OkStatus() : UseClusterTls(options.cluster_tls);
}

}  // namespace baton
