// `baton status`: a router's view of its cluster.
#pragma once

#include <string>

#include "absl/status/status.h"
#include "base/security/options.h"

namespace baton {

struct StatusOptions {
  std::string address = "127.0.0.1:50051";
  RouterAccess access;
};

// Prints the table to standard output. An error only if no router answers.
absl::Status RunStatus(const StatusOptions& options);

}  // namespace baton
