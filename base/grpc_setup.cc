#include "base/grpc_setup.h"

#include <grpcpp/ext/proto_server_reflection_plugin.h>
#include <grpcpp/grpcpp.h>
#include <grpcpp/health_check_service_interface.h>

#include <chrono>
#include <mutex>
#include <utility>

#include "absl/base/no_destructor.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "base/grpc_credentials.h"
#include "base/status.h"

namespace baton {
namespace {

constexpr int kMaxMessageBytes = 64 << 20;
constexpr int kKeepaliveMs = 10'000;

// One for the process, so that no service or channel can be added without it.
ClusterCredentials& Cluster() {
  static absl::NoDestructor<ClusterCredentials> credentials;
  return *credentials;
}

}  // namespace

std::string JoinHostPort(const std::string& host, int port) {
  const bool bare_ipv6 = absl::StrContains(host, ':') && !host.starts_with('[');
  return bare_ipv6 ? absl::StrCat("[", host, "]:", port) : absl::StrCat(host, ":", port);
}

absl::Status UseClusterTls(const TlsFiles& files) {
  ASSIGN_OR_RETURN(Cluster(), ClusterCredentials::Load(files));
  return absl::OkStatus();
}

absl::StatusOr<std::unique_ptr<GrpcServer>> GrpcServer::Start(
    const std::string& host, int port, const std::vector<grpc::Service*>& services) {
  return Listen(host, port, services, Cluster().server, {});
}

absl::StatusOr<std::unique_ptr<GrpcServer>> GrpcServer::StartPublic(
    const std::string& host, int port, const std::vector<grpc::Service*>& services,
    const PublicGrpcOptions& options) {
  return Listen(host, port, services, PublicCredentials(options), options.max_connection_age);
}

absl::StatusOr<std::unique_ptr<GrpcServer>> GrpcServer::Listen(
    const std::string& host, int port, const std::vector<grpc::Service*>& services,
    std::shared_ptr<grpc::ServerCredentials> credentials, Duration max_connection_age) {
  static std::once_flag once;
  std::call_once(once, [] {
    grpc::EnableDefaultHealthCheckService(true);
    grpc::reflection::InitProtoReflectionServerBuilderPlugin();
  });
  const std::string address = JoinHostPort(host, port);
  int bound_port = 0;
  grpc::ServerBuilder builder;
  builder.AddListeningPort(address, std::move(credentials), &bound_port);
  builder.SetMaxReceiveMessageSize(kMaxMessageBytes);
  // Otherwise a second process on the same port would silently take half of the calls.
  builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIME_MS, kKeepaliveMs);
  // A long, quiet call must survive its client's pings.
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MAX_PING_STRIKES, 0);
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
  if (max_connection_age > Duration::zero()) {
    // The grace that follows is left endless, so no call is cut.
    const auto age = std::chrono::ceil<std::chrono::milliseconds>(max_connection_age);
    builder.AddChannelArgument(GRPC_ARG_MAX_CONNECTION_AGE_MS, static_cast<int>(age.count()));
  }
  for (grpc::Service* service : services) builder.RegisterService(service);
  std::unique_ptr<grpc::Server> server = builder.BuildAndStart();
  if (server == nullptr) {
    return absl::UnavailableError(absl::StrCat("cannot listen for gRPC on ", address,
                                               ": the port is taken, or --host is not this host"));
  }
  std::unique_ptr<GrpcServer> result(new GrpcServer(std::move(server), bound_port));
  result->SetServing(false);
  return result;
}

GrpcServer::GrpcServer(std::unique_ptr<grpc::Server> server, int port)
    : server_(std::move(server)), port_(port) {}

GrpcServer::~GrpcServer() { server_->Shutdown(std::chrono::system_clock::now()); }

void GrpcServer::SetServing(bool serving, const std::string& service) {
  server_->GetHealthCheckService()->SetServingStatus("", serving);
  server_->GetHealthCheckService()->SetServingStatus(service, serving);
}

grpc::ChannelArguments SharedChannelArguments() {
  grpc::ChannelArguments arguments;
  arguments.SetMaxReceiveMessageSize(kMaxMessageBytes);
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIME_MS, kKeepaliveMs);
  arguments.SetInt(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
  // The default back-off grows to two minutes, which would hide a restarted peer for that long.
  arguments.SetInt(GRPC_ARG_INITIAL_RECONNECT_BACKOFF_MS, 100);
  arguments.SetInt(GRPC_ARG_MAX_RECONNECT_BACKOFF_MS, 1000);
  return arguments;
}

std::shared_ptr<grpc::Channel> Dial(const std::string& address) {
  return grpc::CreateCustomChannel(address, Cluster().channel, SharedChannelArguments());
}

}  // namespace baton
