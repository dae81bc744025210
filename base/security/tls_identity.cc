#include "base/security/tls_identity.h"

#include <openssl/ssl.h>

#include <utility>

#include "absl/log/die_if_null.h"
#include "base/files/file_watch.h"
#include "base/security/tls_context.h"
#include "base/status.h"

namespace baton {

absl::StatusOr<std::shared_ptr<TlsIdentity>> TlsIdentity::Load(const TlsFiles& files) {
  if (files.empty()) return nullptr;
  std::shared_ptr<TlsIdentity> identity(new TlsIdentity);
  std::vector<std::string> paths = {files.cert, files.key};
  if (!files.ca.empty()) paths.push_back(files.ca);
  const auto take = [&self = *identity, files](const std::vector<std::string>& contents) {
    return self.Take(files, {contents[0], contents[1], files.ca.empty() ? "" : contents[2]});
  };
  ASSIGN_OR_RETURN(identity->watch_, FileWatch::Start(std::move(paths), take));
  return identity;
}

TlsIdentity::TlsIdentity() = default;

TlsIdentity::~TlsIdentity() = default;

ssl_st* TlsIdentity::NewServerSession() const {
  const std::scoped_lock lock(mutex_);
  return ABSL_DIE_IF_NULL(SSL_new(context_.get()));
}

void TlsIdentity::Follow(std::function<void(const TlsTexts&)> follower) {
  const std::scoped_lock lock(mutex_);
  followers_.emplace_back(std::move(follower))(texts_);
}

absl::Status TlsIdentity::Take(const TlsFiles& files, TlsTexts texts) {
  ASSIGN_OR_RETURN(std::shared_ptr<SSL_CTX> context, MakeServerContext(files, texts));
  const std::scoped_lock lock(mutex_);
  context_ = std::move(context);
  texts_ = std::move(texts);
  for (const auto& follower : followers_) follower(texts_);
  return absl::OkStatus();
}

}  // namespace baton
