// For the tests of this folder.
#pragma once

#include <random>
#include <string>
#include <string_view>
#include <vector>

#include "text/grammar/compiler.h"
#include "text/grammar/match.h"

namespace baton::grammar {

inline absl::StatusOr<Grammar> Compile(const GrammarSpec& spec) {
  return CompileGrammar(spec, Alphabet().set());
}

inline bool Accepts(const Grammar& grammar, std::string_view text) {
  Match match(grammar);
  for (const char byte : text) match = match.After(static_cast<uint8_t>(byte));
  return match.may_end();
}

struct Walk {
  std::string text;
  bool is_whole = false;
  bool is_stuck = false;  // It could neither end nor go on.
};

// Draws up to `max_bytes` that the grammar takes. Half the time it closes what it can.
inline Walk RandomWalk(const Grammar& grammar, size_t max_bytes, std::mt19937& random) {
  Walk walk;
  Match match(grammar);
  while (walk.text.size() < max_bytes && !(match.may_end() && random() % 3 == 0)) {
    std::string bytes;
    for (Symbol byte = 0; byte < kFirstMarker;) {
      const Symbol last = match.RunAround(byte).second;
      if (match.Takes(byte)) bytes += static_cast<char>(byte + random() % (last - byte + 1));
      byte = last + 1;
    }
    walk.is_stuck = bytes.empty() && !match.may_end();
    if (bytes.empty()) break;
    const size_t closing = bytes.find_last_of("\"]}");
    const bool closes = closing != std::string::npos && random() % 2 == 0;
    walk.text += bytes[closes ? closing : random() % bytes.size()];
    match = match.After(static_cast<uint8_t>(walk.text.back()));
  }
  walk.is_whole = match.may_end();
  return walk;
}

}  // namespace baton::grammar
