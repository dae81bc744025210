#include "base/grpc_credentials.h"

#include <grpc/credentials.h>
#include <grpcpp/security/tls_credentials_options.h>

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/log/log.h"
#include "base/security/api_keys.h"
#include "base/security/tls_identity.h"
#include "base/status.h"

namespace baton {
namespace {

namespace tls = grpc::experimental;

// gRPC's own file watcher would also take a certificate whose key has yet to be written.
std::shared_ptr<tls::CertificateProviderInterface> ProviderOf(TlsIdentity& identity) {
  auto provider = std::make_shared<tls::InMemoryCertificateProvider>();
  identity.Follow([provider](const TlsTexts& texts) {
    absl::Status status = provider->UpdateIdentityKeyCertPair(
        std::vector<tls::IdentityKeyOrSignerCertPair>{{texts.key, texts.cert}});
    if (!texts.ca.empty()) status.Update(provider->UpdateRoot(texts.ca));
    LOG_IF(ERROR, !status.ok()) << "gRPC does not take the certificate: " << status.message();
  });
  return provider;
}

std::string_view ValueOf(std::span<const grpc_metadata> metadata, const char* name) {
  for (const grpc_metadata& entry : metadata) {
    if (grpc_slice_str_cmp(entry.key, name) != 0) continue;
    return {reinterpret_cast<const char*>(GRPC_SLICE_START_PTR(entry.value)),
            GRPC_SLICE_LENGTH(entry.value)};
  }
  return "";
}

// gRPC calls this on each call's headers, before it looks for a handler or reads a message.
void CheckCall(void* state, grpc_auth_context* /*context*/, const grpc_metadata* metadata,
               size_t count, grpc_process_auth_metadata_done_cb done, void* call) {
  const auto& options = *static_cast<const PublicGrpcOptions*>(state);
  const std::string_view method = ValueOf({metadata, count}, ":path");
  const bool probe =
      method == "/grpc.health.v1.Health/Check" || method == "/grpc.health.v1.Health/Watch";
  const absl::Status status =
      probe || options.api_keys == nullptr
          ? absl::OkStatus()
          : options.api_keys->Check(ValueOf({metadata, count}, "authorization"));
  if (!status.ok() && options.on_refused) {
    options.on_refused(method, [&](const char* name) { return ValueOf({metadata, count}, name); });
  }
  done(call, nullptr, 0, nullptr, 0, static_cast<grpc_status_code>(status.code()),
       std::string(status.message()).c_str());
}

// Made through the C interface, because the C++ one checks metadata only under TLS.
class GuardedCredentials final : public grpc::ServerCredentials {
 public:
  explicit GuardedCredentials(const PublicGrpcOptions& options)
      : ServerCredentials(Unguarded(options.tls.get())) {
    grpc_server_credentials_set_auth_metadata_processor(
        c_creds(), {.process = CheckCall,
                    .destroy = [](void* state) { delete static_cast<PublicGrpcOptions*>(state); },
                    .state = new PublicGrpcOptions(options)});
  }

 private:
  static grpc_server_credentials* Unguarded(TlsIdentity* identity) {
    if (identity == nullptr) return grpc_insecure_server_credentials_create();
    const auto options = tls::TlsServerCredentialsOptions::Create(ProviderOf(*identity));
    return grpc_tls_server_credentials_create(options->c_credentials_options());
  }
};

}  // namespace

absl::StatusOr<ClusterCredentials> ClusterCredentials::Load(const TlsFiles& files) {
  ClusterCredentials result;
  if (files.empty()) return result;
  if (files.ca.empty()) return absl::InvalidArgumentError("mutual TLS needs a CA");
  ASSIGN_OR_RETURN(result.identity, TlsIdentity::Load(files));
  const auto provider = ProviderOf(*result.identity);

  auto server = tls::TlsServerCredentialsOptions::Create(provider);
  RETURN_IF_ERROR(server.status());
  server->set_root_certificate_provider(provider);
  server->set_cert_request_type(GRPC_SSL_REQUEST_AND_REQUIRE_CLIENT_CERTIFICATE_AND_VERIFY);
  result.server = tls::TlsServerCredentials(*server);

  tls::TlsChannelCredentialsOptions channel;
  channel.set_identity_certificate_provider(provider);
  channel.set_root_certificate_provider(provider);
  channel.set_verify_server_certs(true);
  // Nodes are dialled by addresses that no certificate knew. This skips the name, not the chain.
  channel.set_certificate_verifier(std::make_shared<tls::NoOpCertificateVerifier>());
  channel.set_check_call_host(false);
  result.channel = tls::TlsCredentials(channel);
  return result;
}

std::shared_ptr<grpc::ServerCredentials> PublicCredentials(const PublicGrpcOptions& options) {
  // Also starts gRPC, which the C interface expects.
  std::shared_ptr<grpc::ServerCredentials> open = grpc::InsecureServerCredentials();
  if (options.api_keys == nullptr && options.tls == nullptr) return open;
  return std::make_shared<GuardedCredentials>(options);
}

}  // namespace baton
