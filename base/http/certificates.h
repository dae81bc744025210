#pragma once

#include <string>

namespace baton {

// The authorities that an HTTPS client trusts.
struct Certificates {
  std::string file;    // Empty leaves libcurl's default.
  std::string folder;  // Empty for none.

  // $SSL_CERT_FILE, or else the system's bundle, and $SSL_CERT_DIR.
  static Certificates FromEnvironment();
};

}  // namespace baton
