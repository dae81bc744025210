// A conversation as a template sees it.
#pragma once

#include <string_view>

#include "absl/status/statusor.h"
#include "text/conversation.h"
#include "text/jinja/value.h"

namespace baton {

// Sets the conversation's variables, over any that have the same name. `last_suffix` follows the
// last message's content. Errors are as ChatTemplate::Render()'s.
absl::Status SetTemplateVariables(const Conversation& conversation, std::string_view last_suffix,
                                  jinja::Dict& variables);

}  // namespace baton
