// Appends JSON values to a string. Replies are written this way, and not through a tree, because
// every token of every stream passes here on one thread.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "base/types.h"

namespace baton {

// Bytes that form no character become U+FFFD.
void AppendJsonString(std::string_view text, std::string& out);
std::string JsonString(std::string_view text);
// The same without the quotes.
void AppendJsonEscaped(std::string_view text, std::string& out);

// With the fewest digits that give the same double. `number` must be finite.
void AppendJsonNumber(double number, std::string& out);

void AppendJsonList(std::span<const TokenId> ids, std::string& out);

}  // namespace baton
