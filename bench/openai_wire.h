// OpenAI's messages as a client sees them, in the dialects of vLLM, SGLang, llama.cpp and Baton.
#pragma once

#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "bench/client.h"
#include "bench/options.h"
#include "bench/sse.h"

namespace baton::bench {

// From the body of /v1/models: the model called `wanted`, or the first if that is empty.
absl::StatusOr<ServerInfo> ParseModels(std::string_view body, const std::string& wanted);

// For chat, the prompt must be text. An error if `options.extra_body` is not a JSON object.
absl::StatusOr<std::string> RequestBody(const Request& request, const ClientOptions& options);

// The message in an error's body, or else the body itself.
std::string ErrorMessage(std::string_view body);

// Fills in the `chunks` and `usage` of one reply from the body of a 200 response.
class StreamReader {
 public:
  // After an error, there is no point in reading on.
  absl::Status Feed(std::string_view bytes, Deadline now, Reply& reply);
  // Whether the body, which has ended, was a whole reply.
  absl::Status Finish(Deadline now, Reply& reply);

 private:
  absl::Status Read(const SseEvent& event, Deadline now, Reply& reply);

  SseParser parser_;
  bool saw_event_ = false;
  bool finished_ = false;
};

}  // namespace baton::bench
