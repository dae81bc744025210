#include "router/status_client.h"

#include <grpcpp/client_context.h>

#include "absl/strings/str_cat.h"
#include "base/router_channel.h"
#include "base/status.h"
#include "baton/v1/cluster.grpc.pb.h"

namespace baton {

absl::StatusOr<v1::GetStatusResponse> FetchClusterStatus(const std::string& address,
                                                         const RouterAccess& access,
                                                         Duration timeout) {
  ASSIGN_OR_RETURN(const auto channel, DialRouter(address, access));
  grpc::ClientContext context;
  context.set_deadline(std::chrono::system_clock::now() + timeout);
  v1::GetStatusResponse response;
  const grpc::Status status = v1::Cluster::NewStub(channel)->GetStatus(&context, {}, &response);
  if (status.ok()) return response;
  return Annotate(
      WithAccessHint(status, access),
      status.error_code() == grpc::StatusCode::UNAUTHENTICATED
          ? absl::StrCat("the router at ", address)
          : absl::StrCat("no router answers at ", address, " (is that its --grpc-port?)"));
}

}  // namespace baton
