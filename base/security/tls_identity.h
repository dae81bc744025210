// A process's certificate and private key, kept up to date with their files.
#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "base/security/options.h"

struct ssl_ctx_st;
struct ssl_st;

namespace baton {

class FileWatch;

// The contents of TlsFiles.
struct TlsTexts {
  std::string cert;
  std::string key;
  std::string ca;
};

// Thread-safe.
class TlsIdentity {
 public:
  // Null if `files` is empty. The certificate must be in date and belong to the key. With a CA, it
  // must also be signed by that, for both servers and clients. An error names the file and the
  // fault. Changed files take effect once they pass the same checks, for new connections.
  static absl::StatusOr<std::shared_ptr<TlsIdentity>> Load(const TlsFiles& files);

  ~TlsIdentity();

  // OpenSSL's state for the server's end of one connection. The caller owns it.
  ssl_st* NewServerSession() const;

  // Calls `follower` now, and on another thread after each change.
  void Follow(std::function<void(const TlsTexts&)> follower);

 private:
  TlsIdentity();

  absl::Status Take(const TlsFiles& files, TlsTexts texts);

  mutable std::mutex mutex_;
  TlsTexts texts_;
  std::shared_ptr<ssl_ctx_st> context_;
  std::vector<std::function<void(const TlsTexts&)>> followers_;
  std::unique_ptr<FileWatch> watch_;  // Last, because its thread uses the others.
};

}  // namespace baton
