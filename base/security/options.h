// Where keys and certificates come from. docs/security.md describes each field under its flag.
#pragma once

#include <string>
#include <vector>

namespace baton {

// At most one field is set.
struct KeySource {
  std::vector<std::string> keys;  // Secrets: never for a log, an error or a command line.
  std::string file;

  bool empty() const { return keys.empty() && file.empty(); }
};

// Paths of PEM files. All are empty for no TLS.
struct TlsFiles {
  std::string cert;  // The certificate, then any intermediate ones.
  std::string key;
  std::string ca;  // Only for mutual TLS.

  bool empty() const { return cert.empty(); }
};

// What a client needs to be let into a router.
struct RouterAccess {
  KeySource key;  // Of several, the first is sent.
  bool tls = false;
  std::string ca_file;      // Empty means the system's authorities.
  std::string server_name;  // What the certificate must name. Empty means the address's host.
};

}  // namespace baton
