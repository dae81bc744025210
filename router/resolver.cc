#include "router/resolver.h"

#include <netdb.h>
#include <sys/socket.h>

#include <array>
#include <memory>

#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"

namespace baton {

absl::StatusOr<std::vector<std::string>> ResolveWithSystem(const std::string& name) {
  const size_t colon = name.rfind(':');
  if (colon == std::string::npos) return absl::InvalidArgumentError("it is not HOST:PORT");
  const std::string host(absl::StripSuffix(absl::StripPrefix(name.substr(0, colon), "["), "]"));
  const std::string port = name.substr(colon + 1);

  const addrinfo hints = {.ai_socktype = SOCK_STREAM};
  addrinfo* first = nullptr;
  const int error = getaddrinfo(host.c_str(), nullptr, &hints, &first);
  // So looks a headless Service without a pod.
  if (error == EAI_NONAME || error == EAI_NODATA) return std::vector<std::string>();
  if (error != 0) return absl::UnavailableError(gai_strerror(error));
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owner(first, freeaddrinfo);

  std::vector<std::string> ipv4;
  std::vector<std::string> ipv6;
  for (const addrinfo* entry = first; entry != nullptr; entry = entry->ai_next) {
    std::array<char, NI_MAXHOST> text;
    if (getnameinfo(entry->ai_addr, entry->ai_addrlen, text.data(), text.size(), nullptr, 0,
                    NI_NUMERICHOST) != 0) {
      continue;
    }
    if (entry->ai_family == AF_INET) {
      ipv4.push_back(absl::StrCat(text.data(), ":", port));
    } else {
      ipv6.push_back(absl::StrCat("[", text.data(), "]:", port));
    }
  }
  return ipv4.empty() ? ipv6 : ipv4;
}

}  // namespace baton
