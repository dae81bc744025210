// What an OpenAI request says about the form of its reply.
#pragma once

namespace baton {

enum class Endpoint { kCompletions, kChat };

struct ReplyShape {
  Endpoint endpoint = Endpoint::kCompletions;
  bool stream = false;
  bool include_usage = false;
  bool continuous_usage = false;
  bool token_ids = false;
  bool logprobs = false;
  bool tokens_as_ids = false;  // Logprobs spell a token like "token_id:7".
};

}  // namespace baton
