#include "base/http/certificates.h"

#include <cstdlib>

#include "base/files/file.h"

namespace baton {
namespace {

// libcurl's own default is a path on the machine that built it.
std::string SystemCaFile() {
  for (const char* path : {
           "/etc/ssl/certs/ca-certificates.crt",                 // Debian, Ubuntu, Arch, Alpine
           "/etc/pki/tls/certs/ca-bundle.crt",                   // Red Hat, Amazon Linux
           "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem",  // Fedora
           "/etc/ssl/ca-bundle.pem",                             // SUSE
           "/etc/ssl/cert.pem",
       }) {
    if (FileExists(path)) return path;
  }
  return "";
}

}  // namespace

Certificates Certificates::FromEnvironment() {
  const char* file = std::getenv("SSL_CERT_FILE");
  const char* folder = std::getenv("SSL_CERT_DIR");
  return {.file = file != nullptr && *file != 0 ? file : SystemCaFile(),
          .folder = folder != nullptr ? folder : ""};
}

}  // namespace baton
