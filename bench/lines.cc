#include "bench/lines.h"

#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "text/utf8.h"

namespace baton::bench {

absl::StatusOr<std::vector<Line>> SplitLines(std::string_view text, std::string_view source) {
  std::vector<Line> lines;
  for (int number = 1; !text.empty(); ++number) {
    std::string_view line = text.substr(0, text.find_first_of("\r\n"));
    text.remove_prefix(line.size());
    absl::ConsumePrefix(&text, "\r");
    absl::ConsumePrefix(&text, "\n");
    // On any line, because files get joined.
    absl::ConsumePrefix(&line, "\xEF\xBB\xBF");

    std::string place = absl::StrCat(source, ", line ", number);
    // UTF-16 with no mark would pass for UTF-8 but for its zero bytes.
    if (!IsValidUtf8(line) || absl::StrContains(line, '\0')) {
      return absl::InvalidArgumentError(place + " is not UTF-8 text: save the file as UTF-8");
    }
    if (!StripFront(line, IsWhiteSpace).empty()) lines.push_back({std::move(place), line});
  }
  if (lines.empty()) return absl::InvalidArgumentError(absl::StrCat(source, " holds no requests"));
  return lines;
}

}  // namespace baton::bench
