#include "text/stages/decoder.h"

#include "absl/strings/escaping.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "text/stages/byte_level.h"

namespace baton {

std::string Decoder::BytesOf(std::string_view spelling) const {
  if (byte_level) return FromByteLevelSpelling(spelling);
  if (std::string byte; byte_fallback && spelling.size() == 6 && spelling.starts_with("<0x") &&
                        spelling.ends_with('>') &&
                        absl::HexStringToBytes(spelling.substr(3, 2), &byte)) {
    return byte;
  }
  return absl::StrReplaceAll(spelling, {{space_mark, " "}});
}

std::string Decoder::AtStartOfText(std::string_view bytes) const {
  if (first_spaces == FirstSpaces::kDropped) return absl::StrReplaceAll(bytes, {{" ", ""}});
  return std::string(first_spaces == FirstSpaces::kKept ? bytes : absl::StripPrefix(bytes, " "));
}

std::string FallbackSpelling(int byte) { return absl::StrFormat("<0x%02X>", byte); }

}  // namespace baton
