#include "base/security/api_keys.h"

#include <openssl/crypto.h>
#include <openssl/sha.h>

#include <algorithm>

#include "absl/log/check.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/files/file_watch.h"
#include "base/files/small_file.h"
#include "base/status.h"

namespace baton {
namespace {

constexpr char kFileFlag[] = "--api-key-file";

absl::StatusOr<std::vector<std::string>> ParseKeyFile(const std::string& path,
                                                      std::string_view text) {
  std::vector<std::string> keys;
  int number = 0;
  for (std::string_view line : absl::StrSplit(absl::StripPrefix(text, "\xEF\xBB\xBF"), '\n')) {
    ++number;
    line = absl::StripAsciiWhitespace(line);
    if (line.empty() || line.starts_with('#')) continue;
    if (!IsApiKey(line)) {
      return absl::InvalidArgumentError(absl::StrCat(
          path, ":", number, ": a key may hold only visible ASCII characters, and no spaces"));
    }
    keys.emplace_back(line);
  }
  if (keys.empty()) return absl::InvalidArgumentError(path + " holds no key");
  return keys;
}

}  // namespace

bool IsApiKey(std::string_view text) {
  return !text.empty() && std::ranges::all_of(text, absl::ascii_isgraph);
}

absl::StatusOr<std::string> FirstKey(const KeySource& source) {
  if (source.file.empty()) return source.keys.empty() ? "" : source.keys.front();
  const absl::StatusOr<std::string> text = ReadSmallFile(source.file);
  RETURN_IF_ERROR(Annotate(text.status(), kFileFlag));
  const auto keys = ParseKeyFile(source.file, *text);
  RETURN_IF_ERROR(Annotate(keys.status(), kFileFlag));
  return keys->front();
}

absl::StatusOr<std::shared_ptr<const ApiKeys>> ApiKeys::Load(const KeySource& source) {
  if (source.empty()) return nullptr;
  std::shared_ptr<ApiKeys> result(new ApiKeys);
  result->Set(source.keys);
  if (source.file.empty()) return result;
  auto watch = FileWatch::Start({source.file}, [&self = *result, path = source.file](
                                                   const std::vector<std::string>& contents) {
    const auto keys = ParseKeyFile(path, contents.front());
    if (keys.ok()) self.Set(*keys);
    return keys.status();
  });
  RETURN_IF_ERROR(Annotate(watch.status(), kFileFlag));
  result->watch_ = *std::move(watch);
  return result;
}

ApiKeys::ApiKeys() = default;

ApiKeys::~ApiKeys() = default;

absl::Status ApiKeys::Check(std::string_view authorization) const {
  constexpr std::string_view kScheme = "Bearer ";
  if (!absl::StartsWithIgnoreCase(authorization, kScheme)) {
    return absl::UnauthenticatedError(
        "this server needs an API key: send it as 'Authorization: Bearer KEY'");
  }
  // Digests have one length, so the comparison does not show a key's.
  const Digest given = DigestOf(absl::StripAsciiWhitespace(authorization.substr(kScheme.size())));
  bool known = false;
  const std::scoped_lock lock(mutex_);
  for (const Digest& digest : digests_) {
    known |= CRYPTO_memcmp(digest.data(), given.data(), given.size()) == 0;
  }
  return known ? absl::OkStatus() : absl::UnauthenticatedError("the API key is incorrect");
}

ApiKeys::Digest ApiKeys::DigestOf(std::string_view key) {
  Digest digest{};
  CHECK(SHA256(reinterpret_cast<const uint8_t*>(key.data()), key.size(), digest.data()) != nullptr);
  return digest;
}

void ApiKeys::Set(const std::vector<std::string>& keys) {
  const std::scoped_lock lock(mutex_);
  digests_.resize(keys.size());
  std::ranges::transform(keys, digests_.begin(), DigestOf);
}

}  // namespace baton
