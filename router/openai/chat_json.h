// From the fields of an OpenAI request that make up a conversation to baton.v1.Chat.
#pragma once

#include "baton/v1/inference.pb.h"
#include "router/openai/fields.h"

namespace baton {

// Messages, tools, and what else the template is told.
v1::Chat ReadChat(const Fields& body);

// For a request that is no chat.
void RefuseChatFields(const Fields& body);

}  // namespace baton
