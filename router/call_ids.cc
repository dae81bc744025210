#include "router/call_ids.h"

#include <algorithm>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"

namespace baton {
namespace {

bool IsHex(std::string_view field, size_t digits) {
  return field.size() == digits &&
         field.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

bool IsId(std::string_view field, size_t digits) {
  return IsHex(field, digits) && field.find_first_not_of('0') != std::string_view::npos;
}

}  // namespace

bool IsRequestId(std::string_view id) {
  return !id.empty() && id.size() <= kMaxRequestIdBytes &&
         std::ranges::all_of(id, absl::ascii_isgraph);
}

std::string_view TraceIdOf(std::string_view traceparent) {
  // The version, the trace, the parent and the flags. Only later versions may have more.
  const std::vector<std::string_view> fields = absl::StrSplit(traceparent, absl::MaxSplits('-', 4));
  const bool valid = fields.size() >= 4 && IsHex(fields[0], 2) && fields[0] != "ff" &&
                     (fields[0] != "00" || fields.size() == 4) && IsId(fields[1], 32) &&
                     IsId(fields[2], 16) && IsHex(fields[3], 2);
  return valid ? fields[1] : std::string_view();
}

}  // namespace baton
