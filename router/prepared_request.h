// From a client's request to jobs for nodes: validation, defaults and tokenizing.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "baton/internal/v1/node.pb.h"
#include "baton/v1/inference.pb.h"
#include "router/prefix_index.h"
#include "router/served_model.h"
#include "text/chat/reply_parser.h"

namespace baton {

inline constexpr int kMaxN = 128;
inline constexpr int kMaxChoices = 4096;    // n times the number of prompts.
inline constexpr int kMaxLabelBytes = 256;  // Of `request_id` and `cache_salt`.

struct PreparedPrompt {
  std::vector<TokenId> tokens;
  std::shared_ptr<const PromptKeys> keys;  // For placement. May be null.
  std::optional<std::string> text;         // As the client wrote it, if that is to be echoed.
  int max_tokens = 0;                      // Set by FitToContext().
};

struct PreparedRequest {
  // For the choice `index` % n of the prompt `index` / n.
  wire::Job JobFor(int index) const;
  // Lowers `default_max_tokens` to `limit`, unless that is 0.
  void LimitDefault(int limit);

  std::string request_id;
  // What all choices share. `max_tokens` is 0 if the client gave none.
  wire::Job job;
  std::vector<PreparedPrompt> prompts;
  int n = 1;
  int default_max_tokens = 0;  // 0 fills the context.
  std::vector<std::string> stop;
  bool include_stop = false;
  bool skip_special_tokens = true;
  bool echo = false;
  // The client wants no token. A node always makes one, which is dropped.
  bool prompt_only = false;
  bool return_metrics = false;
  bool chat = false;
  ReplyParser parser;  // Of a chat. Each choice takes a copy.
};

// The random numbers that one request may need.
struct Draw {
  uint64_t id = 0;
  uint64_t seed = 0;
};

// Takes as long as the prompts are, so it is not for the loop's thread, but gives up early on a
// text that is far longer than `max_model_len`, unless that is 0. Errors name the field.
absl::StatusOr<PreparedRequest> Prepare(const v1::GenerateRequest& request,
                                        const ServedModel& model, Draw draw, int max_model_len = 0);

// Checks that each prompt and `max_tokens` fit in the context, and sets the prompts' `max_tokens`.
// A missing one goes up to `shared_model_len`, if the prompt is shorter than that.
absl::Status FitToContext(int max_model_len, PreparedRequest& request, int shared_model_len = 0);

}  // namespace baton
