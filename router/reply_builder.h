// Turns one request's tokens into what its client receives: text, token ids and logprobs.
#pragma once

#include "absl/status/status.h"
#include "baton/internal/v1/node.pb.h"
#include "baton/v1/inference.pb.h"
#include "router/prepared_request.h"
#include "text/detokenizer.h"
#include "text/stop_strings.h"

namespace baton {

class ReplyBuilder {
 public:
  ReplyBuilder(PreparedRequest request, const Tokenizer& tokenizer);

  // Adds `token` to the output and to `delta` if it has the next position. A repeated position
  // does nothing, nor does any token after a stop string. INTERNAL if the node broke the protocol.
  absl::Status Add(const wire::Token& token, v1::GenerateResponse& delta);

  // After the last token: adds the text that was held back.
  void Flush(v1::GenerateResponse& delta);

  // Whether the text has met a stop string.
  bool stopped() const { return stop_strings_.stopped(); }

  // Why no token can follow the output so far, or UNSPECIFIED if one can.
  v1::FinishReason Ending() const;

  // Its job holds the output so far, and so describes what is left to do.
  const PreparedRequest& request() const { return request_; }

 private:
  void Describe(TokenId id, float logprob, v1::Logprob& entry) const;

  PreparedRequest request_;
  Tokenizer tokenizer_;
  Detokenizer detokenizer_;
  StopStrings stop_strings_;
};

}  // namespace baton
