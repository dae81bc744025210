// What the router's log says of one request, however it ended. Its size has a bound.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "baton/v1/metrics.pb.h"

namespace baton {

class JsonObject;

struct RequestSummary {
  static constexpr size_t kMaxAttempts = 8;
  static constexpr std::string_view kFinished = "finished";

  struct Attempt {
    std::string job_id;
    std::string decode;    // The nodes' names.
    std::string prefill;   // Empty if the decode node was to compute the prompt.
    std::string_view end;  // A literal.
  };

  // Past kMaxAttempts an earlier one makes room, if possible one that finished.
  void Add(Attempt attempt);
  void AddTo(JsonObject& line) const;

  std::string reply_id;
  int choices = 0;
  int prompt_tokens = 0;  // Of the prompts that were computed.
  int completion_tokens = 0;
  int num_attempts = 0;
  std::vector<Attempt> attempts;  // In the order of their ends.
  // Of the choice that finished last. If none did, the router's part of the first one's.
  std::optional<v1::RequestMetrics> record;
};

}  // namespace baton
