#pragma once

#include <string>
#include <string_view>

#include "absl/strings/escaping.h"

namespace baton {

// Of a part of a URL. A '%' that begins no escape stays as it is.
inline std::string PercentDecoded(std::string_view text) {
  std::string decoded;
  while (!text.empty()) {
    std::string byte;
    const bool escape =
        text[0] == '%' && text.size() >= 3 && absl::HexStringToBytes(text.substr(1, 2), &byte);
    decoded += escape ? byte[0] : text[0];
    text.remove_prefix(escape ? 3 : 1);
  }
  return decoded;
}

}  // namespace baton
