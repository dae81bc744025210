#include "router/status_client.h"

#include <grpcpp/client_context.h>

#include "absl/strings/str_cat.h"
#include "base/grpc_setup.h"
#include "baton/v1/cluster.grpc.pb.h"

namespace baton {

absl::StatusOr<v1::GetStatusResponse> FetchClusterStatus(const std::string& address,
                                                         Duration timeout) {
  grpc::ClientContext context;
  context.set_deadline(std::chrono::system_clock::now() + timeout);
  v1::GetStatusResponse response;
  const grpc::Status status =
      v1::Cluster::NewStub(Dial(address))->GetStatus(&context, {}, &response);
  if (status.ok()) return response;
  return absl::Status(static_cast<absl::StatusCode>(status.error_code()),
                      absl::StrCat("no router answers at ", address,
                                   " (is that its --grpc-port?): ", status.error_message()));
}

}  // namespace baton
