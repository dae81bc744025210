// Turns tokens into text as they come.
//
// Every piece is valid UTF-8, and together they are what the tokens add to Hugging Face's decode()
// of the text so far. Bytes that form no character become U+FFFD. (With byte fallback, Hugging Face
// also replaces the whole characters next to them, which a stream has already sent.)
#pragma once

#include <span>
#include <string>
#include <utility>

#include "base/types.h"
#include "text/tokenizer.h"

namespace baton {

struct DetokenizerOptions {
  bool skip_special_tokens = true;
  // No token comes before these, so the space that a SentencePiece tokenizer puts before a text is
  // dropped. False for a reply, which continues its prompt: " the" must not lose its space.
  bool starts_text = false;
};

class Detokenizer {
 public:
  explicit Detokenizer(Tokenizer tokenizer, DetokenizerOptions options = {})
      : tokenizer_(std::move(tokenizer)), options_(options) {}

  // The characters that this token completes, which may be none. With `keep`, it is not skipped
  // even if it is special.
  std::string Push(TokenId id, bool keep = false);

  // After the last token: U+FFFD if the tokens ended inside a character, or else nothing.
  std::string Flush();

 private:
  Tokenizer tokenizer_;
  DetokenizerOptions options_;  // `starts_text` holds until a token has had bytes.
  std::string unfinished_;      // The start of a character: at most three bytes.
};

// A whole text at once, as Hugging Face's decode() gives it.
std::string Detokenize(const Tokenizer& tokenizer, std::span<const TokenId> ids,
                       bool skip_special_tokens);

}  // namespace baton
