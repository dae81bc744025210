#include "text/tokenizer.h"

#include <algorithm>
#include <future>
#include <map>
#include <random>

#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "base/files/temp_folder.h"
#include "base/testing.h"

namespace baton {
namespace {

using enum absl::StatusCode;
using testing::ElementsAre;

constexpr std::string_view kFile = R"({
  "added_tokens": [{"id": 3, "content": "</s>", "special": true}],
  "normalizer": {"type": "NFC"},
  "pre_tokenizer": {"type": "Sequence", "pretokenizers": [
    {"type": "Split", "pattern": {"Regex": "[ab]+"}, "behavior": "Isolated"},
    {"type": "ByteLevel", "add_prefix_space": false}]},
  "post_processor": null,
  "decoder": {"type": "ByteLevel"},
  "model": {"type": "BPE", "vocab": {"a": 0, "b": 1, "ab": 2}, "merges": ["a b"]}
})";

absl::StatusOr<Tokenizer> LoadEdited(std::string_view from, std::string_view to) {
  const TempFolder folder;
  folder.Write("tokenizer.json", absl::StrReplaceAll(kFile, {{from, to}}));
  return Tokenizer::Load(folder.path());
}

std::string Bytes(const Tokenizer& tokenizer, const std::vector<TokenId>& ids) {
  std::string bytes;
  for (const TokenId id : ids) bytes += tokenizer.TokenBytes(id);
  return bytes;
}

std::string Repeat(std::string_view part, size_t bytes) {
  std::string text;
  while (text.size() < bytes) text += part;
  return text;
}

TEST(TokenizerTest, RefusesWhatItLacksByName) {
  const std::vector<std::array<std::string_view, 3>> edits = {
      {"BPE", "Unigram", R"(model: type "Unigram")"},
      {R"("merges")", R"("dropout": 0.1, "merges")", "dropout"},
      {R"("merges")", R"("end_of_word_suffix": "</w>", "merges")", "end_of_word_suffix"},
      {R"("NFC")", R"("Replace", "pattern": {"Regex": " +"}, "content": " ")", "Regex"},
      {R"("ByteLevel"})", R"("Strip"})", R"(decoder: type "Strip")"},
      {R"("ByteLevel"})", R"("ByteFallback"})", "one ByteLevel"},
      {"NFC", "Lowercase", R"(normalizer: type "Lowercase")"},
      {"Split", "Whitespace", R"(pre_tokenizer: type "Whitespace")"},
      {"Isolated", "Contiguous", "Contiguous"},
      {"[ab]+", R"(\\h+)", R"(\h)"},
      {"[ab]+", "[a&&b]", "&&"},
      {"[ab]+", "a{1,2}+", "}+"},
      {"[ab]+", "a*", "empty string"},
      {R"("ByteLevel", )", R"("Digits", )", "one ByteLevel"},
      {"null", R"({"type": "BertProcessing"})", R"(post_processor: type "BertProcessing")"},
      {R"("ByteLevel"})", R"("WordPiece"})", R"(decoder: type "WordPiece")"},
  };
  for (const auto& [from, to, named] : edits) {
    EXPECT_THAT(LoadEdited(from, to), IsError(kUnimplemented, named));
  }
}

TEST(TokenizerTest, NamesTheDamagedPartOfAFile) {
  const std::vector<std::array<std::string_view, 3>> edits = {
      {R"("ab": 2)", R"("ab": 4000000000)", "tokenizer.json: model: ids must"},
      {R"("id": 3)", R"("id": "3")", "added_tokens: ids must"},
      {R"("vocab")", R"("words")", "vocab"},
      {"a b", "b a", "vocabulary lacks"},
      {R"("a b")", "7", "two tokens"},
      {"[ab]+", "(a", "bad pattern"},
      {"null", R"({"type": "TemplateProcessing", "single": [1]})", "post_processor"},
      {R"("merges": ["a b"]})", "", "cut short"},
      {kFile, "<!DOCTYPE html>", "HTML"},
      {kFile, "", "is empty"},
      {kFile, "version https://git-lfs.github.com/spec/v1\n", "LFS"},
  };
  for (const auto& [from, to, named] : edits) {
    EXPECT_THAT(LoadEdited(from, to), IsError(kInvalidArgument, named));
  }
}

TEST(TokenizerTest, AMissingFileIsNotFound) {
  EXPECT_THAT(Tokenizer::Load(TempFolder().path()), IsError(kNotFound, "tokenizer.json"));
}

TEST(TokenizerTest, TakesTheEndOfSequenceTokenFromTheConfig) {
  const TempFolder folder;
  folder.Write("tokenizer.json", kFile);
  EXPECT_EQ(Tokenizer::Load(folder.path()).value().eos_token(), std::nullopt);
  folder.Write("tokenizer_config.json", R"({"eos_token": {"content": "</s>"}})");
  EXPECT_EQ(Tokenizer::Load(folder.path()).value().eos_token(), 3);
  folder.Write("special_tokens_map.json", R"({"eos_token": "ab"})");
  EXPECT_EQ(Tokenizer::Load(folder.path()).value().eos_token(), 2);
  folder.Write("tokenizer_config.json", R"({"eos_token": "</s>", "added_tokens_decoder": {}})");
  EXPECT_EQ(Tokenizer::Load(folder.path()).value().eos_token(), 3);
}

TEST(TokenizerTest, TheConfigAddsTokensAndOverridesThoseOfTheSameId) {
  const TempFolder folder;
  folder.Write("tokenizer.json", kFile);
  folder.Write("tokenizer_config.json", R"({"eos_token": "<end>", "added_tokens_decoder": {
      "3": {"content": "<think>", "special": false}, "10": {"content": "<end>", "special": true}}})");
  ASSERT_OK_AND_ASSIGN(const Tokenizer tokenizer, Tokenizer::Load(folder.path()));
  EXPECT_THAT(tokenizer.Encode("<think>a<end>", false).value(), ElementsAre(3, 0, 10));
  EXPECT_EQ(tokenizer.eos_token(), 10);
  EXPECT_EQ(tokenizer.FindToken("</s>"), std::nullopt);
  EXPECT_TRUE(tokenizer.IsSpecial(10) && !tokenizer.IsSpecial(3));

  folder.Write("tokenizer_config.json", R"({"added_tokens_decoder": {"x": {"content": "a"}}})");
  EXPECT_THAT(Tokenizer::Load(folder.path()),
              IsError(kInvalidArgument, "tokenizer_config.json: added_tokens_decoder"));
}

TEST(TokenizerTest, RefusesTextThatIsNotUtf8) {
  EXPECT_THAT(Tokenizer::Synthetic(300).Encode("a\xFF", true), IsError(kInvalidArgument, "UTF-8"));
}

TEST(TokenizerTest, APatternThatBacktracksWithoutBoundIsAnError) {
  ASSERT_OK_AND_ASSIGN(const Tokenizer tokenizer, LoadEdited("[ab]+", "(a|aa)+[bc]"));
  EXPECT_THAT(tokenizer.Encode(Repeat("a", 200), false), IsError(kInvalidArgument, "pattern"));
}

// Any of these would outlast the test's time limit if a stage were quadratic.
TEST(TokenizerTest, CopesWithAMegabyteThatIsOneWord) {
  for (const std::string style : {"qwen", "llama2"}) {
    ASSERT_OK_AND_ASSIGN(const Tokenizer tokenizer, Tokenizer::Load("text/testdata/" + style));
    for (const char* part : {"a", "ab", " ", "\n ", "7", "接", "<|im_", "\u0316\u0305"}) {
      const std::string text = Repeat(part, 1 << 20);
      ASSERT_OK_AND_ASSIGN(const std::vector<TokenId> ids, tokenizer.Encode(text, false));
      EXPECT_EQ(Bytes(tokenizer, ids).size(), text.size() + (style == "llama2" ? 1 : 0)) << part;
    }
  }
}

using Merges = std::vector<std::pair<std::string, std::string>>;

// The definition: join the leftmost pair of the earliest merge, until there is none.
std::vector<std::string> MergeSlowly(const Merges& merges, std::string_view word) {
  std::vector<std::string> symbols = absl::StrSplit(word, absl::ByLength(1));
  std::map<Merges::value_type, size_t> ranks;
  for (size_t rank = 0; rank < merges.size(); ++rank) ranks[merges[rank]] = rank;
  const auto rank_at = [&](size_t i) {
    const auto it = i + 1 < symbols.size() ? ranks.find({symbols[i], symbols[i + 1]}) : ranks.end();
    return it == ranks.end() ? merges.size() : it->second;
  };
  std::vector<size_t> by_place(symbols.size());
  for (size_t i = 0; i < symbols.size(); ++i) by_place[i] = rank_at(i);
  while (true) {
    const int i = static_cast<int>(std::ranges::min_element(by_place) - by_place.begin());
    if (by_place[i] == merges.size()) return symbols;
    symbols[i] += symbols[i + 1];
    symbols.erase(symbols.begin() + i + 1);
    by_place.erase(by_place.begin() + i + 1);
    by_place[i] = rank_at(i);
    if (i > 0) by_place[i - 1] = rank_at(i - 1);
  }
}

// Merges come in any order, as in SentencePiece's style. None joins "c", so long words are cut
// there.
TEST(TokenizerTest, WordsOfAnyLengthMergeAsTheDefinitionSays) {
  std::seed_seq seed = {1};
  std::mt19937 random(seed);
  for (int round = 0; round < 30; ++round) {
    std::vector<std::string> tokens = {"c", "a", "b"};
    Merges merges;
    const auto any_token = [&] { return tokens[1 + random() % (tokens.size() - 1)]; };
    while (merges.size() < 20) {
      const auto& [left, right] = merges.emplace_back(Merges::value_type{any_token(), any_token()});
      const std::string joined = left + right;
      if (joined.size() > 5) {
        merges.pop_back();
      } else if (std::ranges::count(tokens, joined) == 0) {
        tokens.push_back(joined);
      }
    }
    std::ranges::shuffle(merges, random);
    std::vector<std::string> vocab(tokens.size());
    for (size_t id = 0; id < tokens.size(); ++id)
      vocab[id] = absl::StrCat("\"", tokens[id], "\":", id);
    const std::string file = absl::StrCat(
        R"({"decoder": {"type": "Fuse"}, "model": {"vocab": {)", absl::StrJoin(vocab, ","),
        R"(}, "merges": [")", absl::StrJoin(merges, R"(",")", absl::PairFormatter(" ")), R"("]}})");
    ASSERT_OK_AND_ASSIGN(const Tokenizer tokenizer, Tokenizer::FromJson(file, "random"));

    std::string word;
    for (const int size : {3, 40, 1100, 9}) {
      for (int i = 0; i < size; ++i) word += "ab"[random() % 2];
      word += "c";
    }
    const std::vector<TokenId> ids = tokenizer.Encode(word, false).value();
    std::vector<std::string> symbols(ids.size());
    std::ranges::transform(ids, symbols.begin(), [&](TokenId id) { return tokens[id]; });
    ASSERT_EQ(symbols, MergeSlowly(merges, word)) << file;
  }
}

TEST(TokenizerTest, GivesUpExactlyWhenATextHasTooManyTokens) {
  for (const std::string style : {"llama3", "mistral"}) {
    ASSERT_OK_AND_ASSIGN(const Tokenizer tokenizer, Tokenizer::Load("text/testdata/" + style));
    for (const char* part : {"a", " ", " wholeword", "the runner ", "<s><|im_end|>"}) {
      const std::string text = Repeat(part, 2000);
      const std::vector<TokenId> ids = tokenizer.Encode(text, true).value();
      const int size = static_cast<int>(ids.size());
      EXPECT_EQ(tokenizer.Encode(text, true, {}, size).value(), ids);
      EXPECT_THAT(tokenizer.Encode(text, true, {}, size - 1), IsError(kOutOfRange, "more than"));
      EXPECT_THAT(tokenizer.Encode(text, true, {}, 0), IsError(kOutOfRange, "more than 0"));
    }
  }
}

TEST(TokenizerTest, ThreadsThatShareOneGetTheSameIds) {
  ASSERT_OK_AND_ASSIGN(const Tokenizer tokenizer, Tokenizer::Load("text/testdata/llama3"));
  const std::string text = Repeat("The runner's 400 m 接力 ", 1 << 18);
  const auto encode = [&] { return tokenizer.Encode(text, true).value(); };
  auto other = std::async(std::launch::async, encode);
  const std::vector<TokenId> ids = encode();
  EXPECT_TRUE(ids == other.get());
}

TEST(SyntheticTokenizerTest, TextRoundTripsAndChatMlMarksAreSpecial) {
  const Tokenizer tokenizer = Tokenizer::Synthetic(1000);
  EXPECT_EQ(Bytes(tokenizer, tokenizer.Encode("é 😀\n", true).value()), "é 😀\n");
  EXPECT_THAT(tokenizer.Encode("<|im_start|>a<|im_end|>", true).value(),
              ElementsAre(256, 'a', 257));
  EXPECT_TRUE(tokenizer.IsSpecial(257));
  EXPECT_FALSE(tokenizer.IsSpecial(258));
  EXPECT_EQ(Bytes(tokenizer, {258, 999, 1000}), " t258 t999");
}

TEST(SyntheticTokenizerTest, StaysInsideAVocabularySmallerThanTheBytes) {
  const Tokenizer tokenizer = Tokenizer::Synthetic(8);
  EXPECT_THAT(tokenizer.Encode("<|im_end|>é", true).value(), testing::Each(testing::Lt(8)));
  EXPECT_EQ(Bytes(tokenizer, {0, 7}), " t0 t7");
}

}  // namespace
}  // namespace baton
