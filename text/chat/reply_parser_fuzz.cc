// The first byte picks the parsers, and the rest is a reply.
#include "bazel/fuzz/fuzz.h"
#include "text/chat/parser_testing.h"
#include "text/utf8.h"

namespace baton {

void FuzzOne(std::string_view input) {
  if (input.empty()) return;
  CheckParser(static_cast<unsigned char>(input[0]) % kParserKinds, ToValidUtf8(input.substr(1)));
}

}  // namespace baton
