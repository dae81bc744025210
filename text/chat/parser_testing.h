// What must hold for any reply. For the tests and the fuzzer.
#pragma once

#include <string_view>

#include "text/chat/reply_parser.h"

namespace baton {

inline constexpr int kParserKinds = 18;

// Each mix of no, optional and open thinking; no, Hermes and Llama calls; and one or many. The
// tools are "f" and "z".
ReplyParser ParserOfKind(int kind);

// The sum of the deltas, when `text` comes in pieces of `step` characters.
ReplyDelta ParseInSteps(ReplyParser parser, std::string_view text, size_t step);

// CHECKs that cuts change nothing, that deltas are well formed, and that no text is lost.
void CheckParser(int kind, std::string_view text);

}  // namespace baton
