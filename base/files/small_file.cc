#include "base/files/small_file.h"

#include <array>
#include <cerrno>
#include <cstdio>
#include <memory>

#include "absl/strings/str_cat.h"

namespace baton {

absl::StatusOr<std::string> ReadSmallFile(const std::string& path) {
  constexpr size_t kMaxBytes = 4 << 20;
  const std::string context = absl::StrCat("cannot read ", path);
  const auto close = [](FILE* open) { std::fclose(open); };
  const std::unique_ptr<FILE, decltype(close)> file(std::fopen(path.c_str(), "re"), close);
  if (file == nullptr) return absl::ErrnoToStatus(errno, context);
  std::string text;
  for (std::array<char, 8192> buffer{}; !std::feof(file.get());) {
    text.append(buffer.data(), std::fread(buffer.data(), 1, buffer.size(), file.get()));
    if (std::ferror(file.get())) return absl::ErrnoToStatus(errno, context);
    if (text.size() > kMaxBytes) return absl::InvalidArgumentError(path + " is larger than 4 MiB");
  }
  return text;
}

}  // namespace baton
