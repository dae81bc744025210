// From the baton.v1.GenerateResponses of one request to OpenAI's JSON, whole or as a stream.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/types.h"
#include "baton/v1/inference.pb.h"
#include "router/openai/logprobs_json.h"
#include "router/openai/reply_shape.h"

namespace baton {

inline constexpr std::string_view kDoneEvent = "data: [DONE]\n\n";

class ReplyEncoder {
 public:
  // `created` is in Unix seconds. Each of `prompts` has `n` choices.
  ReplyEncoder(ReplyShape shape, std::string_view model, int64_t created,
               std::span<const std::span<const TokenId>> prompts, int n);

  // Takes the next response of a reply that is not streamed. Its text is escaped here: all of a
  // long reply's at once would hold up every other request.
  void Collect(const v1::GenerateResponse& response);
  // About how long the body has become.
  size_t collected_bytes() const { return collected_bytes_; }
  // The body, after the last Collect().
  std::string Whole();

  // The server-sent events for the next response. After the last, they end with [DONE].
  std::string Events(const v1::GenerateResponse& response);
  // The size of the events so far that repeat a prompt, and so come in bursts.
  size_t repeated_bytes() const { return repeated_bytes_; }

 private:
  struct Prompt {
    int tokens;
    std::string ids;  // As JSON, if the reply has them.
  };
  struct Choice {
    LogprobsEncoder logprobs;
    bool begun = false;
    int tokens = 0;
    v1::GenerateResponse whole;  // What Collect() has joined, escaped, but for logprobs.
  };

  // Notes what every form needs of `response`, and returns its choice.
  Choice& Take(const v1::GenerateResponse& response);
  void AppendEvents(const v1::GenerateResponse& response, std::string& out);
  void AppendChoice(const v1::GenerateResponse& response, std::string& out);
  void AppendMessage(const v1::GenerateResponse& response, bool first, std::string& out) const;
  // The fields that stand beside `choices`, and the closing brace.
  void AppendTail(const v1::GenerateResponse* with_metrics, std::string& out);

  const ReplyShape shape_;
  const bool chat_;
  const std::string after_id_;  // The fields that never change.
  const int n_;
  std::vector<Prompt> prompts_;
  std::vector<Choice> choices_;

  std::optional<std::string> fingerprint_;  // The one in `head_`.
  std::string head_;                        // Up to the first choice.
  bool begun_ = false;
  v1::Usage usage_;
  size_t collected_bytes_ = 0;
  size_t repeated_bytes_ = 0;
};

}  // namespace baton
