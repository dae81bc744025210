// `baton chat`: a gRPC client for the terminal.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "base/security/options.h"

namespace baton {

struct ChatOptions {
  std::string address = "127.0.0.1:50051";
  RouterAccess access;
  std::optional<std::string> system;
  std::optional<std::string> message;
  bool show_metrics = false;

  // As in baton.v1.SamplingParams. What is not set takes the server's default.
  std::optional<int> max_tokens;
  std::optional<float> temperature;
  std::optional<float> top_p;
  std::optional<int> top_k;
  std::optional<float> min_p;
  std::optional<float> presence_penalty;
  std::optional<float> frequency_penalty;
  std::optional<float> repetition_penalty;
  std::optional<int64_t> seed;
  std::vector<std::string> stop;
};

// Answers `message`, or else all of standard input if that is no terminal, or else holds a
// conversation until the input ends. Replies go to standard output, and records to standard error.
absl::Status RunChat(const ChatOptions& options);

}  // namespace baton
