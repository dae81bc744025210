// What grpc_setup.cc hands to gRPC for each kind of server and channel.
#pragma once

#include <grpcpp/security/credentials.h>
#include <grpcpp/security/server_credentials.h>

#include <memory>

#include "absl/status/statusor.h"
#include "base/grpc_setup.h"

namespace baton {

// Both ends of a connection between roles.
struct ClusterCredentials {
  // Mutual TLS, or no protection if `files` is empty.
  static absl::StatusOr<ClusterCredentials> Load(const TlsFiles& files);

  std::shared_ptr<TlsIdentity> identity;  // Renews the other two for as long as it lives.
  std::shared_ptr<grpc::ServerCredentials> server = grpc::InsecureServerCredentials();
  std::shared_ptr<grpc::ChannelCredentials> channel = grpc::InsecureChannelCredentials();
};

// They keep `options.tls` and `options.api_keys` alive.
std::shared_ptr<grpc::ServerCredentials> PublicCredentials(const PublicGrpcOptions& options);

}  // namespace baton
