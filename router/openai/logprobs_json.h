// One choice's `logprobs`, in either endpoint's form. Each token becomes text as it comes: all of a
// long reply's at once would hold up every other request for seconds.
#pragma once

#include <cstddef>
#include <string>

#include "baton/v1/inference.pb.h"
#include "router/openai/reply_shape.h"

namespace baton {

class LogprobsEncoder {
 public:
  explicit LogprobsEncoder(const ReplyShape& shape)
      : chat_(shape.endpoint == Endpoint::kChat), tokens_as_ids_(shape.tokens_as_ids) {}

  void Add(const v1::TokenLogprobs& token);
  // Appends the object for the tokens since the last call.
  void MoveTo(std::string& out);
  // The bytes that wait for MoveTo().
  size_t size() const { return tokens_.size() + logprobs_.size() + tops_.size() + offsets_.size(); }

 private:
  void AddForChat(const v1::TokenLogprobs& token);
  void AddForCompletion(const v1::TokenLogprobs& token);
  void AppendToken(const v1::Logprob& entry, std::string& out) const;
  // Without its closing brace.
  void AppendChatEntry(const v1::Logprob& entry);

  bool chat_;
  bool tokens_as_ids_;
  // The items of a list each, with commas between. A chat has only the first.
  std::string tokens_;
  std::string logprobs_;
  std::string tops_;
  std::string offsets_;
  size_t characters_ = 0;  // Of all tokens so far.
};

}  // namespace baton
