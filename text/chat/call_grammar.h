// The grammar of tool calls, spelled as the model was taught and as ToolCallParser reads them.
#pragma once

#include <span>

#include "absl/status/statusor.h"
#include "text/chat/syntax.h"
#include "text/conversation.h"
#include "text/grammar/grammar_spec.h"

namespace baton {

// A call of any one of `tools`, or with `parallel` one or more. The arguments fit the parameters if
// the call is `forced` or the tool is strict, and otherwise they are any object. INVALID_ARGUMENT
// if such parameters describe no object.
absl::StatusOr<GrammarSpec> CallGrammar(const ToolSyntax& syntax, std::span<const ChatTool> tools,
                                        bool parallel, bool forced);

// Any reply in which all that ToolCallParser would take for a call fits `calls`.
GrammarSpec TextOrCalls(const ToolSyntax& syntax, GrammarSpec calls);

}  // namespace baton
