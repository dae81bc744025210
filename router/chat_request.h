// From baton.v1.Chat to a prompt, and to the plan for its reply. Errors name the field.
#pragma once

#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "baton/v1/inference.pb.h"
#include "router/served_model.h"
#include "text/chat/reply_plan.h"
#include "text/conversation.h"

namespace baton {

inline constexpr int kMaxMessages = 65'536;
inline constexpr int kMaxTools = 1024;

struct RenderedChat {
  Conversation conversation;
  ChatPrompt prompt;
  // Only the template's own text becomes special tokens, so no message can forge a turn.
  std::vector<TokenId> tokens;
};

// `max_model_len` is as for ServedModel::Encode().
absl::StatusOr<RenderedChat> RenderChat(const v1::Chat& chat, bool add_special_tokens,
                                        const ServedModel& model, int max_model_len);

// `structured` is the form that the request wants of the content. The grammar is not yet checked.
absl::StatusOr<ReplyPlan> PlanChatReply(const v1::Chat& chat, const RenderedChat& rendered,
                                        const ServedModel& model,
                                        std::optional<GrammarSpec> structured);

}  // namespace baton
