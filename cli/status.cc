#include "cli/status.h"

#include <iostream>

#include "base/status.h"
#include "cli/status_table.h"
#include "router/status_client.h"

namespace baton {

absl::Status RunStatus(const StatusOptions& options) {
  ASSIGN_OR_RETURN(const v1::GetStatusResponse cluster,
                   FetchClusterStatus(options.address, options.access));
  if (std::cout << StatusTable(cluster) << std::flush) return absl::OkStatus();
  return absl::AbortedError("cannot write to standard output");
}

}  // namespace baton
