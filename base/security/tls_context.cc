#include "base/security/tls_context.h"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/match.h"
#include "base/status.h"

namespace baton {
namespace {

template <auto Free>
struct Freer {
  void operator()(auto* object) const { Free(object); }
};

template <typename T, auto Free>
using Owned = std::unique_ptr<T, Freer<Free>>;

using Chain = Owned<STACK_OF(X509), OSSL_STACK_OF_X509_free>;
using Key = Owned<EVP_PKEY, EVP_PKEY_free>;
using Reader = Owned<BIO, BIO_free>;

template <typename... Parts>
absl::Status Fault(const Parts&... parts) {
  return absl::InvalidArgumentError(absl::StrCat(parts...));
}

// OpenSSL's default would ask on the terminal.
int NoPassword(char* /*buffer*/, int /*size*/, int /*writing*/, void* /*user*/) { return -1; }

absl::StatusOr<Chain> ReadCertificates(const std::string& path, const std::string& text) {
  const Reader reader(BIO_new_mem_buf(text.data(), static_cast<int>(text.size())));
  Chain chain(sk_X509_new_null());
  while (X509* next = PEM_read_bio_X509(reader.get(), nullptr, NoPassword, nullptr)) {
    sk_X509_push(chain.get(), next);
  }
  if (ERR_GET_REASON(ERR_peek_last_error()) != PEM_R_NO_START_LINE) {
    return Fault(path, " holds a damaged certificate");
  }
  if (sk_X509_num(chain.get()) == 0) return Fault(path, " holds no certificate in PEM format");
  return chain;
}

absl::StatusOr<Key> ReadKey(const std::string& path, const std::string& text) {
  const Reader reader(BIO_new_mem_buf(text.data(), static_cast<int>(text.size())));
  Key key(PEM_read_bio_PrivateKey(reader.get(), nullptr, NoPassword, nullptr));
  if (key != nullptr) return key;
  return Fault(path, absl::StrContains(text, "ENCRYPTED")
                         ? " is encrypted: remove its password with `openssl pkey`"
                         : " holds no private key in PEM format");
}

absl::Status CheckDates(const std::string& path, const X509* certificate) {
  if (X509_cmp_current_time(X509_get0_notAfter(certificate)) < 0) {
    return Fault("the certificate in ", path, " has expired");
  }
  if (X509_cmp_current_time(X509_get0_notBefore(certificate)) > 0) {
    return Fault("the certificate in ", path, " is not valid yet: check this host's clock");
  }
  return absl::OkStatus();
}

// What every peer will check, so that a mistake shows here and not as failed connections.
absl::Status CheckMembership(const TlsFiles& files, const TlsTexts& texts, const Chain& chain) {
  ASSIGN_OR_RETURN(const Chain authorities, ReadCertificates(files.ca, texts.ca));
  for (const int purpose : {X509_PURPOSE_SSL_SERVER, X509_PURPOSE_SSL_CLIENT}) {
    const Owned<X509_STORE_CTX, X509_STORE_CTX_free> check(X509_STORE_CTX_new());
    X509_STORE_CTX_init(check.get(), nullptr, sk_X509_value(chain.get(), 0), chain.get());
    X509_STORE_CTX_set0_trusted_stack(check.get(), authorities.get());
    X509_STORE_CTX_set_purpose(check.get(), purpose);
    if (X509_verify_cert(check.get()) == 1) continue;
    const int error = X509_STORE_CTX_get_error(check.get());
    if (error == X509_V_ERR_INVALID_PURPOSE) {
      return Fault("the certificate in ", files.cert,
                   " must allow both server and client authentication");
    }
    return Fault("the certificate in ", files.cert, " does not verify against ", files.ca, ": ",
                 X509_verify_cert_error_string(error));
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::shared_ptr<SSL_CTX>> MakeServerContext(const TlsFiles& files,
                                                           const TlsTexts& texts) {
  // Errors that stay in this thread's queue would be taken for those of its next connection.
  const absl::Cleanup forget_errors = [] { ERR_clear_error(); };
  ASSIGN_OR_RETURN(const Chain chain, ReadCertificates(files.cert, texts.cert));
  ASSIGN_OR_RETURN(const Key key, ReadKey(files.key, texts.key));
  const X509* own = sk_X509_value(chain.get(), 0);
  if (X509_check_private_key(own, key.get()) != 1) {
    return Fault(files.key, " is not the key of the first certificate in ", files.cert);
  }
  RETURN_IF_ERROR(CheckDates(files.cert, own));
  if (!files.ca.empty()) RETURN_IF_ERROR(CheckMembership(files, texts, chain));

  std::shared_ptr<SSL_CTX> context(SSL_CTX_new(TLS_server_method()), SSL_CTX_free);
  const Owned<X509, X509_free> leaf(sk_X509_shift(chain.get()));
  if (context == nullptr ||
      SSL_CTX_use_cert_and_key(context.get(), leaf.get(), key.get(), chain.get(), 1) != 1) {
    return Fault("cannot use ", files.cert, ": ",
                 absl::NullSafeStringView(ERR_reason_error_string(ERR_peek_last_error())));
  }
  SSL_CTX_set_min_proto_version(context.get(), TLS1_2_VERSION);
  SSL_CTX_set_options(context.get(), SSL_OP_NO_RENEGOTIATION);
  // For TLS 1.2: only forward secrecy and authenticated encryption, as 1.3 always has.
  SSL_CTX_set_cipher_list(context.get(), "ECDHE+AESGCM:ECDHE+CHACHA20");
  return context;
}

}  // namespace baton
