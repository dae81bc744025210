// Turns one choice's tokens into what its client receives: the echo, text, thinking, tool calls,
// token ids and logprobs.
#pragma once

#include <string>

#include "absl/status/status.h"
#include "baton/internal/v1/node.pb.h"
#include "baton/v1/inference.pb.h"
#include "router/prepared_request.h"
#include "text/chat/reply_parser.h"
#include "text/detokenizer.h"
#include "text/stop_strings.h"

namespace baton {

class ReplyBuilder {
 public:
  // `request` and `tokenizer` must outlive it. `stop_strings` are the request's, unused.
  ReplyBuilder(const PreparedRequest& request, int index, const Tokenizer& tokenizer,
               StopStrings stop_strings);

  // Adds each of the message's tokens to the output and to `delta`, if it has the next position. A
  // repeated position does nothing, nor does any token after a stop string. INTERNAL if the node
  // broke the protocol.
  absl::Status Add(const wire::DecodeReply& message, v1::GenerateResponse& delta);

  // After the last token: adds what was held back, and the finish reason. `reason` is the node's.
  void Finish(v1::FinishReason reason, v1::GenerateResponse& delta);

  // Whether the text has met a stop string.
  bool stopped() const { return stop_strings_.stopped(); }

  // Why no token can follow the output so far, or UNSPECIFIED if one can.
  v1::FinishReason Ending() const;

  // It holds the output so far, and so describes what is left to do.
  const wire::Job& job() const { return job_; }
  const PreparedPrompt& prompt() const { return prompt_; }
  int completion_tokens() const { return request_.prompt_only ? 0 : job_.output_size(); }

 private:
  absl::Status AddScore(const wire::Token& token, v1::GenerateResponse& delta);
  absl::Status AddToken(const wire::Token& token, v1::GenerateResponse& delta);
  void BeginEcho(v1::GenerateResponse& delta);
  void AddText(const std::string& text, v1::GenerateResponse& delta);
  void AddParts(const ReplyDelta& parts, v1::GenerateResponse& delta) const;
  void Describe(const wire::Token& token, v1::TokenLogprobs& logprobs) const;

  const PreparedRequest& request_;
  const PreparedPrompt& prompt_;
  const Tokenizer& tokenizer_;
  wire::Job job_;
  bool echo_due_;
  Detokenizer detokenizer_;
  StopStrings stop_strings_;
  ReplyParser parser_;
};

}  // namespace baton
