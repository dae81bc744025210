// The stage that cuts text into words. No token spans two words.
#pragma once

#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "text/stages/regex.h"

namespace baton {

// Makes a piece of each match and, if `keep_gaps`, of each stretch between matches.
struct SplitStep {
  Regex pattern;
  bool keep_gaps = true;
};

// Makes a piece of each numeric character, or of each run of them, and of each stretch between.
struct DigitsStep {
  bool individual = false;
};

// Puts a space before each piece that does not start with one.
struct PrefixSpaceStep {};

// Respells each piece in the byte-level alphabet.
struct ByteLevelStep {};

// Spells each space as `mark`, as SentencePiece does.
struct MetaspaceStep {
  // Which pieces get a mark before them, if they do not start with one.
  enum class Prepend { kAlways, kAtStartOfText, kNever };

  std::string mark;  // One character.
  Prepend prepend = Prepend::kAlways;
  bool split = true;  // Each mark begins a piece.
};

// Each step works on the pieces of the one before.
using PreTokenizer =
    std::vector<std::variant<SplitStep, DigitsStep, PrefixSpaceStep, ByteLevelStep, MetaspaceStep>>;

// Calls `on_word` for each word in order, until it fails; none is empty. `text` must be valid
// UTF-8. `starts_text` is false if an added token came before it, and only the first step heeds it.
absl::Status ForEachWord(const PreTokenizer& steps, std::string_view text, bool starts_text,
                         absl::FunctionRef<absl::Status(std::string_view)> on_word);

}  // namespace baton
