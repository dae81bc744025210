// Server-sent events, from bytes that may be cut anywhere.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"

namespace baton::bench {

struct SseEvent {
  std::string data;
  // From `event: error`, or from the `error:` field that llama.cpp has sent in place of `data:`.
  bool is_error = false;

  bool operator==(const SseEvent&) const = default;
};

class SseParser {
 public:
  // The events that `bytes` complete. An error if one grows past 16 MiB.
  absl::StatusOr<std::vector<SseEvent>> Feed(std::string_view bytes);

 private:
  void EndLine(std::vector<SseEvent>& events);

  std::string line_;
  SseEvent event_;
  bool after_cr_ = false;
};

}  // namespace baton::bench
