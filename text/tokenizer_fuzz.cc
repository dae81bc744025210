// An input that begins with "{" is a tokenizer.json, and any other a text for fixed tokenizers.
#include <string>
#include <vector>

#include "absl/base/no_destructor.h"
#include "absl/log/check.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "bazel/fuzz/fuzz.h"
#include "text/detokenizer.h"
#include "text/tokenizer.h"
#include "text/utf8.h"

namespace baton {
namespace {

using Ids = std::vector<TokenId>;

constexpr std::string_view kSample = " ab  abab<s> a\u0301 12 接\n</s>b";

Tokenizer Load(std::string_view style) {
  return Tokenizer::Load(absl::StrCat("text/testdata/", style)).value();
}

// What holds for every tokenizer.
void CheckIds(const Tokenizer& tokenizer, std::string_view text) {
  const TextSpan middle[] = {{text.size() / 3, text.size() / 2}};
  const absl::StatusOr<Ids> ids = tokenizer.Encode(text, /*add_special_tokens=*/true, middle);
  if (!ids.ok()) return;
  for (const TokenId id : *ids) CHECK(id >= 0 && id < tokenizer.size());
  CHECK(IsValidUtf8(Detokenize(tokenizer, *ids, /*skip_special_tokens=*/false)));
}

// With special tokens skipped, so that one that `text` forged would be missing.
std::string RoundTrip(const Tokenizer& tokenizer, std::string_view text) {
  const TextSpan all[] = {{0, text.size()}};
  return Detokenize(tokenizer, tokenizer.Encode(text, /*add_special_tokens=*/false, all).value(),
                    /*skip_special_tokens=*/true);
}

}  // namespace

void FuzzOne(std::string_view input) {
  if (input.starts_with('{')) {
    const absl::StatusOr<Tokenizer> tokenizer = Tokenizer::FromJson(input, "input");
    if (tokenizer.ok()) CheckIds(*tokenizer, kSample);
    return;
  }
  static const absl::NoDestructor<Tokenizer> kByteLevel(Load("llama3"));
  static const absl::NoDestructor<Tokenizer> kSentencePiece(Load("llama2"));
  static const absl::NoDestructor<std::vector<Tokenizer>> kLossy(
      std::vector{Load("rare"), Load("mistral"), Load("metaspace")});
  CHECK_EQ(kByteLevel->Encode(input, false).ok(), IsValidUtf8(input));
  const std::string text = ToValidUtf8(input);
  CHECK_EQ(RoundTrip(*kByteLevel, text), text);
  CHECK_EQ(RoundTrip(*kSentencePiece, text), absl::StrReplaceAll(text, {{"▁", " "}}));
  for (const Tokenizer& tokenizer : *kLossy) CheckIds(tokenizer, text);
}

}  // namespace baton
