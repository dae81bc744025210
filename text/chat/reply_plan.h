// How the reply to one chat is to be constrained and read.
#pragma once

#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "text/chat/reply_format.h"
#include "text/chat/reply_parser.h"
#include "text/conversation.h"
#include "text/grammar/grammar_spec.h"

namespace baton {

struct ToolChoice {
  enum class Mode { kAuto, kNone, kRequired, kNamed };

  Mode mode = Mode::kAuto;
  std::string name;  // For kNamed.
  // If not, the grammar allows one call, and without a grammar all but the first are dropped.
  bool parallel = true;
};

struct ReplyPlan {
  ReplyParser parser;
  // Lets the model think first, if it can. The caller still has to check it.
  std::optional<GrammarSpec> grammar;
};

// `prompt` is the rendered `conversation`, which shows whether thinking has begun or is over.
// `structured` is the form that the client wants of the content, if any. A required or named call
// takes its place; under kAuto the reply has either that form or calls. Under kAuto a strict tool
// brings a grammar too, which leaves the text before the calls free.
//
// A model with no known syntax for calls makes a forced one as a bare JSON object, and refuses
// tools under kAuto. Errors are INVALID_ARGUMENT and begin with the field, as
// ChatTemplate::Render()'s do.
absl::StatusOr<ReplyPlan> PlanReply(const ReplyFormat& format, const Conversation& conversation,
                                    const ChatPrompt& prompt, const ToolChoice& choice,
                                    std::optional<GrammarSpec> structured);

}  // namespace baton
