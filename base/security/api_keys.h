// The keys that let clients into a router. No error here quotes one.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "base/security/options.h"

namespace baton {

class FileWatch;

// Whether `text` could be sent in a header: visible ASCII, with no spaces.
bool IsApiKey(std::string_view text);

// The key that a client sends. Empty if `source` is.
absl::StatusOr<std::string> FirstKey(const KeySource& source);

// Thread-safe.
class ApiKeys {
 public:
  // Null if `source` is empty. A file has a key on each line, apart from blank lines and those that
  // begin with '#'. It is read again when it changes.
  static absl::StatusOr<std::shared_ptr<const ApiKeys>> Load(const KeySource& source);

  ~ApiKeys();

  // `authorization` is the value of that header, "Bearer KEY". The message of a refusal is for the
  // client. The time taken tells nothing about the keys' bytes or lengths, or which one matched.
  absl::Status Check(std::string_view authorization) const;

 private:
  using Digest = std::array<uint8_t, 32>;

  ApiKeys();

  static Digest DigestOf(std::string_view key);
  void Set(const std::vector<std::string>& keys);

  mutable std::mutex mutex_;
  std::vector<Digest> digests_;
  std::unique_ptr<FileWatch> watch_;  // Last, because its thread uses the others.
};

}  // namespace baton
