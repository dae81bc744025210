#include "text/detokenizer.h"

#include <string_view>

#include "text/utf8.h"

namespace baton {

std::string Detokenizer::Push(TokenId id, bool keep) {
  if (!keep && options_.skip_special_tokens && tokenizer_.IsSpecial(id)) return "";
  const std::string_view bytes = tokenizer_.TokenBytes(id);
  if (bytes.empty()) return "";
  if (std::exchange(options_.starts_text, false)) {
    unfinished_ += tokenizer_.FirstTokenBytes(id);
  } else {
    unfinished_ += bytes;
  }
  const size_t finished = unfinished_.size() - UnfinishedUtf8Suffix(unfinished_);
  std::string text = ToValidUtf8(std::string_view(unfinished_).substr(0, finished));
  unfinished_.erase(0, finished);
  return text;
}

std::string Detokenizer::Flush() { return ToValidUtf8(std::exchange(unfinished_, "")); }

std::string Detokenize(const Tokenizer& tokenizer, std::span<const TokenId> ids,
                       bool skip_special_tokens) {
  Detokenizer detokenizer(tokenizer,
                          {.skip_special_tokens = skip_special_tokens, .starts_text = true});
  std::string text;
  for (const TokenId id : ids) text += detokenizer.Push(id);
  text += detokenizer.Flush();
  return text;
}

}  // namespace baton
