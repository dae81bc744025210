#include "base/router_channel.h"

#include <grpcpp/create_channel.h>
#include <grpcpp/security/credentials.h>
#include <grpcpp/support/client_interceptor.h>

#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "base/files/small_file.h"
#include "base/grpc_setup.h"
#include "base/http/certificates.h"
#include "base/security/api_keys.h"
#include "base/status.h"

namespace baton {
namespace {

namespace hooks = grpc::experimental;

// gRPC's call credentials would refuse a channel without TLS, as inside a cluster.
class KeySender final : public hooks::ClientInterceptorFactoryInterface, public hooks::Interceptor {
 public:
  explicit KeySender(std::string key) : key_(std::move(key)) {}

  Interceptor* CreateClientInterceptor(hooks::ClientRpcInfo* /*call*/) override {
    return new KeySender(key_);
  }

  void Intercept(hooks::InterceptorBatchMethods* batch) override {
    if (batch->QueryInterceptionHookPoint(
            hooks::InterceptionHookPoints::PRE_SEND_INITIAL_METADATA)) {
      batch->GetSendInitialMetadata()->emplace("authorization", "Bearer " + key_);
    }
    batch->Proceed();
  }

 private:
  const std::string key_;
};

absl::StatusOr<std::shared_ptr<grpc::ChannelCredentials>> CredentialsOf(
    const RouterAccess& access) {
  if (!access.tls) return grpc::InsecureChannelCredentials();
  const std::string path =
      access.ca_file.empty() ? Certificates::FromEnvironment().file : access.ca_file;
  if (path.empty()) return absl::NotFoundError("this host trusts no CA: give --tls-ca-file");
  ASSIGN_OR_RETURN(std::string roots, ReadSmallFile(path));
  if (!absl::StrContains(roots, "-----BEGIN CERTIFICATE-----")) {
    return absl::InvalidArgumentError(path + " holds no certificate in PEM format");
  }
  return grpc::SslCredentials({.pem_root_certs = std::move(roots)});
}

}  // namespace

absl::StatusOr<std::shared_ptr<grpc::Channel>> DialRouter(const std::string& address,
                                                          const RouterAccess& access) {
  ASSIGN_OR_RETURN(const std::string key, FirstKey(access.key));
  ASSIGN_OR_RETURN(const auto credentials, CredentialsOf(access));
  grpc::ChannelArguments arguments = SharedChannelArguments();
  if (!access.server_name.empty()) arguments.SetSslTargetNameOverride(access.server_name);
  std::vector<std::unique_ptr<hooks::ClientInterceptorFactoryInterface>> senders;
  if (!key.empty()) senders.push_back(std::make_unique<KeySender>(key));
  return hooks::CreateCustomChannelWithInterceptors(address, credentials, arguments,
                                                    std::move(senders));
}

absl::Status WithAccessHint(const grpc::Status& status, const RouterAccess& access) {
  const auto code = static_cast<absl::StatusCode>(status.error_code());
  const std::string message = status.error_message();
  if (code == absl::StatusCode::kUnauthenticated && access.key.empty()) {
    return {code, "it needs an API key: set BATON_API_KEY, or give --api-key-file"};
  }
  // A port that accepts and then hangs up.
  const bool cut = absl::StrContains(message, "failed to connect") &&
                   !absl::StrContains(message, "Connection refused");
  return {code, cut && !access.tls ? message + ". If it uses TLS, give --tls" : message};
}

}  // namespace baton
