// Users' text stays text, whatever it spells.
#include <random>

#include "absl/strings/str_replace.h"
#include "base/testing.h"
#include "text/tokenizer.h"

namespace baton {
namespace {

using Ids = std::vector<TokenId>;
using testing::ElementsAre;

// What stands between « and » in `marked` is plain.
Ids EncodeMarked(const Tokenizer& tokenizer, std::string_view marked) {
  constexpr std::string_view kOpen = "«";
  constexpr std::string_view kClose = "»";
  std::string text;
  std::vector<TextSpan> spans;
  while (!marked.empty()) {
    size_t size = kOpen.size();
    if (marked.starts_with(kOpen)) {
      spans.push_back({.begin = text.size()});
    } else if (marked.starts_with(kClose)) {
      spans.back().end = text.size();
    } else {
      text += marked[0];
      size = 1;
    }
    marked.remove_prefix(size);
  }
  return tokenizer.Encode(text, /*add_special_tokens=*/false, spans).value();
}

// Both merges and whole words can reach "<s>". `added` is more added tokens.
Tokenizer Tiny(std::string_view normalizer, std::string_view added) {
  constexpr std::string_view kFile = R"({
    "added_tokens": [{"id": 0, "content": "<s>", "special": true} ADDED],
    "normalizer": NORMALIZER,
    "decoder": {"type": "Fuse"},
    "model": {"ignore_merges": true, "merges": ["< s", "<s >"],
              "vocab": {"<s>": 0, "<": 1, "s": 2, ">": 3, "<s": 4, "|": 5, "!": 6}}})";
  return Tokenizer::FromJson(
             absl::StrReplaceAll(kFile, {{"ADDED", added}, {"NORMALIZER", normalizer}}), "tiny")
      .value();
}

TEST(PlainSpansTest, BarASpecialTokenThatTheyOverlapAtAll) {
  const Tokenizer tokenizer = Tiny("null", "");
  for (const char* text : {"«<s>»", "«<»s>", "<«s»>", "<s«>»", "«<»«s>»"}) {
    EXPECT_THAT(EncodeMarked(tokenizer, text), ElementsAre(4, 3)) << text;
  }
  EXPECT_THAT(EncodeMarked(tokenizer, "«s»<s>«s»"), ElementsAre(2, 0, 2));
  EXPECT_THAT(EncodeMarked(tokenizer, "<«»s>"), ElementsAre(0));
}

TEST(PlainSpansTest, CannotLengthenATemplatesTokenIntoAnother) {
  const Tokenizer tokenizer = Tiny("null", R"(, {"id": 7, "content": "<s>s", "special": true})");
  EXPECT_THAT(EncodeMarked(tokenizer, "<s>«s»<s>s"), ElementsAre(0, 2, 7));
}

TEST(PlainSpansTest, BarRoleMarkersThatAreNotSpecialButNoOtherAddedTokens) {
  const Tokenizer tokenizer =
      Tiny("null", R"(, {"id": 7, "content": "<|s|>"}, {"id": 8, "content": "<ss>"})");
  EXPECT_THAT(EncodeMarked(tokenizer, "<|s|>«<|s|><ss>»"), ElementsAre(7, 1, 5, 2, 5, 3, 8));
}

TEST(PlainSpansTest, KeepACharacterThatSomeoneMadeThePaddingToken) {
  const Tokenizer tokenizer = Tiny("null", R"(, {"id": 6, "content": "!", "special": true})");
  EXPECT_THAT(EncodeMarked(tokenizer, "«s!»"), ElementsAre(2, 6));
}

TEST(PlainSpansTest, FollowTheirTextThroughTheNormalizer) {
  const Tokenizer tokenizer = Tiny(
      R"({"type": "Sequence", "normalizers": [
            {"type": "NFC"}, {"type": "Replace", "pattern": {"String": " "}, "content": "▁"}]})",
      R"(, {"id": 7, "content": "<ss>", "special": true, "normalized": true})");
  // Of these parts, the normalizer shortens one and lengthens another.
  const std::vector<std::string> parts = {"e\u0301", " ", "<ss>", "<s>", "s"};
  std::seed_seq seed = {1};
  std::mt19937 random(seed);
  for (int round = 0; round < 1000; ++round) {
    std::string marked;
    std::vector<TokenId> expected;
    for (int stretch = 0; stretch < 6; ++stretch) {
      const bool plain = random() % 2 == 0;
      marked += plain ? "«" : "";
      for (size_t n = random() % 5; n > 0; --n) {
        const std::string& part = parts[random() % parts.size()];
        marked += part;
        if (!plain && part[0] == '<') expected.push_back(*tokenizer.FindToken(part));
      }
      marked += plain ? "»" : "";
    }
    Ids special = EncodeMarked(tokenizer, marked);
    std::erase_if(special, [&](TokenId id) { return !tokenizer.IsSpecial(id); });
    ASSERT_EQ(special, expected) << marked;
  }
}

TEST(PlainSpansTest, ChangeNothingInHarmlessText) {
  for (const std::string style : {"qwen", "llama2", "mistral"}) {
    ASSERT_OK_AND_ASSIGN(const Tokenizer tokenizer, Tokenizer::Load("text/testdata/" + style));
    EXPECT_EQ(EncodeMarked(tokenizer, "<|im_start|><s>[INST] «the run»ner« e»\u0301<|im_end|>"),
              EncodeMarked(tokenizer, "<|im_start|><s>[INST] the runner e\u0301<|im_end|>"));
  }
}

}  // namespace
}  // namespace baton
