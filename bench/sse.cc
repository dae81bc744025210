#include "bench/sse.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"

namespace baton::bench {
namespace {

constexpr size_t kMaxEventBytes = 16 << 20;

}  // namespace

absl::StatusOr<std::vector<SseEvent>> SseParser::Feed(std::string_view bytes) {
  std::vector<SseEvent> events;
  while (!bytes.empty()) {
    if (std::exchange(after_cr_, false) && absl::ConsumePrefix(&bytes, "\n")) continue;
    const auto end = std::ranges::find_if(bytes, [](char c) { return c == '\r' || c == '\n'; });
    line_.append(bytes.begin(), end);
    if (line_.size() + event_.data.size() > kMaxEventBytes) {
      return absl::ResourceExhaustedError("an event of the stream is larger than 16 MiB");
    }
    if (end == bytes.end()) break;
    after_cr_ = *end == '\r';
    bytes = {end + 1, bytes.end()};
    EndLine(events);
  }
  return events;
}

void SseParser::EndLine(std::vector<SseEvent>& events) {
  const std::string_view line = absl::StripPrefix(line_, "\xEF\xBB\xBF");
  const std::string_view field = line.substr(0, line.find(':'));
  const std::string_view value =
      absl::StripPrefix(absl::StripPrefix(line.substr(field.size()), ":"), " ");
  if (line.empty()) {
    SseEvent event = std::exchange(event_, {});
    if (!event.data.empty()) events.push_back(std::move(event));
  }
  if (field == "data" || field == "error") {
    absl::StrAppend(&event_.data, event_.data.empty() ? "" : "\n", value);
  }
  if (field == "error" || (field == "event" && value == "error")) event_.is_error = true;
  line_.clear();
}

}  // namespace baton::bench
