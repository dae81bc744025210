#include <random>

#include "absl/strings/str_join.h"
#include "base/testing.h"
#include "text/detokenizer.h"
#include "text/stop_strings.h"
#include "text/utf8.h"

namespace baton {
namespace {

using Strings = std::vector<std::string>;
using testing::ElementsAre;

TEST(Utf8Test, EveryCharacterRoundTrips) {
  for (char32_t code = 0; code <= 0x10FFFF; code = code == 0xD7FF ? 0xE000 : code + 1) {
    std::string text;
    AppendUtf8(code, text);
    const Utf8Char read = LastChar(text);
    ASSERT_TRUE(read.valid && read.code == code && read.size == text.size()) << uint32_t{code};
  }
}

TEST(Utf8Test, RefusesOverlongFormsSurrogatesAndBrokenCharacters) {
  EXPECT_TRUE(IsValidUtf8("aé€😀"));
  for (const char* bytes : {"\xC0\x80", "\xE0\x9F\xBF", "\xF0\x8F\xBF\xBF", "\xED\xA0\x80",
                            "\xF4\x90\x80\x80", "\x80", "\xFF", "a\xE2\x82", "\xC3("}) {
    EXPECT_FALSE(IsValidUtf8(bytes)) << testing::PrintToString(bytes);
  }
}

TEST(Utf8Test, ReplacesEachBrokenCharacterOnce) {
  EXPECT_EQ(ToValidUtf8("\xF0\x9F\x98!\x80\x80é\xED\xA0"), "\uFFFD!\uFFFD\uFFFDé\uFFFD\uFFFD");
}

// What each token gives, and then Flush(). In the synthetic tokenizer, ids below 256 are bytes.
Strings Pieces(const std::vector<TokenId>& ids) {
  Detokenizer detokenizer(Tokenizer::Synthetic(300));
  Strings pieces;
  pieces.reserve(ids.size() + 1);
  for (const TokenId id : ids) pieces.push_back(detokenizer.Push(id));
  pieces.push_back(detokenizer.Flush());
  return pieces;
}

TEST(DetokenizerTest, HoldsBytesBackUntilTheCharacterIsWhole) {
  EXPECT_THAT(Pieces({0xF0, 0x9F, 0x98, 0x80}), ElementsAre("", "", "", "😀", ""));
}

TEST(DetokenizerTest, AReplyThatEndsInsideACharacterEndsWithOneReplacement) {
  EXPECT_THAT(Pieces({'a', 0xF0, 0x9F}), ElementsAre("a", "", "", "\uFFFD"));
}

TEST(DetokenizerTest, ReplacesBytesAsSoonAsTheyCannotBeFinished) {
  EXPECT_THAT(Pieces({0x80, 0xE2, 'a'}), ElementsAre("\uFFFD", "", "\uFFFDa", ""));
}

TEST(DetokenizerTest, SkipsSpecialTokensAndIdsOutsideTheVocabulary) {
  EXPECT_THAT(Pieces({0xC3, 257, 300, -1, 0xA9}), ElementsAre("", "", "", "", "é", ""));
}

TEST(DetokenizerTest, KeepsSpecialTokensIfAsked) {
  EXPECT_EQ(Detokenizer(Tokenizer::Synthetic(300), {.skip_special_tokens = false}).Push(257),
            "<|im_end|>");
  EXPECT_EQ(Detokenizer(Tokenizer::Synthetic(300)).Push(257, /*keep=*/true), "<|im_end|>");
}

TEST(DetokenizerTest, APromptAndItsReplyJoinUpWhereverTheyAreCut) {
  const std::string text = "the  runner 🏃\n hands over";
  for (const std::string style : {"llama2", "mistral"}) {
    ASSERT_OK_AND_ASSIGN(const Tokenizer tokenizer, Tokenizer::Load("text/testdata/" + style));
    const std::vector<TokenId> ids = tokenizer.Encode(text, /*add_special_tokens=*/true).value();
    for (size_t cut = 2; cut < ids.size(); ++cut) {
      std::string joined = Detokenize(tokenizer, {ids.data(), cut}, /*skip_special_tokens=*/true);
      if (joined.ends_with("\uFFFD")) continue;  // No prompt ends inside a character.
      Detokenizer reply(tokenizer);
      for (const TokenId id : std::span(ids).subspan(cut)) joined += reply.Push(id);
      EXPECT_EQ(joined, text) << style << " " << cut;
    }
  }
}

// What each piece gives, and then "<stop>" if it stopped, or else Flush().
Strings Cut(const Strings& stops, const Strings& pieces) {
  StopStrings cutter(stops);
  Strings sent;
  for (const std::string& piece : pieces) sent.push_back(cutter.Push(piece));
  sent.push_back((cutter.stopped() ? "<stop>" : "") + cutter.Flush());
  return sent;
}

TEST(StopStringsTest, SendsNoPartOfAStopStringThatSpansPieces) {
  EXPECT_THAT(Cut({"END"}, {"aE", "N", "Db", "c"}), ElementsAre("a", "", "", "", "<stop>"));
}

TEST(StopStringsTest, ReleasesAFalseStart) {
  EXPECT_THAT(Cut({"END"}, {"aE", "N"}), ElementsAre("a", "", "EN"));
  EXPECT_THAT(Cut({"END", ""}, {"EN", "", "Ex"}), ElementsAre("", "", "ENEx", ""));
}

TEST(StopStringsTest, FindsAStopStringThatOverlapsAFalseStart) {
  EXPECT_THAT(Cut({"aab"}, {"aaab"}), ElementsAre("a", "<stop>"));
}

TEST(StopStringsTest, KeepsCharactersWholeWhenTheyShareBytesWithAStopString) {
  EXPECT_THAT(Cut({"é!"}, {"è", "é", "é"}), ElementsAre("è", "", "é", "é"));
}

TEST(StopStringsTest, MayIncludeTheStopStringAndThenHoldsNothingBack) {
  StopStrings cutter(Strings{"END"}, /*include=*/true);
  EXPECT_EQ(cutter.Push("aE"), "aE");
  EXPECT_EQ(cutter.Push("NDb"), "ND");
  EXPECT_TRUE(cutter.stopped());
}

TEST(StopStringsTest, OneThatEndsTooEarlyIsTextAndMayBeginTheNext) {
  StopStrings cutter(Strings{"aba"});
  EXPECT_EQ(cutter.Push("xaba", /*may_stop=*/false), "xab");
  EXPECT_FALSE(cutter.stopped());
  EXPECT_EQ(cutter.Push("ba"), "");
  EXPECT_TRUE(cutter.stopped());
}

// The same rule by brute force.
std::string CutWhole(const Strings& stops, const std::string& text) {
  for (size_t end = 1; end <= text.size(); ++end) {
    for (size_t start = 0; start < end; ++start) {
      if (std::ranges::count(stops, text.substr(start, end - start)) > 0) {
        return text.substr(0, start) + "<stop>";
      }
    }
  }
  return text;
}

TEST(StopStringsTest, TheResultDoesNotDependOnHowTheTextIsDivided) {
  std::seed_seq seed = {1};
  std::mt19937 random(seed);
  const auto words = [&](int count, int shortest) {
    Strings made(count);
    for (std::string& word : made) {
      for (size_t n = shortest + random() % 4; n > 0; --n) word += "ab"[random() % 2];
    }
    return made;
  };
  for (int round = 0; round < 2000; ++round) {
    const Strings stops = words(2, 3);
    const Strings pieces = words(8, 0);
    ASSERT_EQ(absl::StrJoin(Cut(stops, pieces), ""), CutWhole(stops, absl::StrJoin(pieces, "")));
  }
}

TEST(StopStringsTest, CopesWithAMegabyteHeldBack) {
  constexpr size_t kHeld = 1 << 20;
  StopStrings cutter(Strings{std::string(kHeld, 'a') + "b"});
  size_t sent = 0;
  for (size_t i = 0; i < 3 * kHeld; ++i) sent += cutter.Push("a").size();
  EXPECT_EQ(sent, 2 * kHeld);
  EXPECT_EQ(cutter.Push("b"), "");
  EXPECT_TRUE(cutter.stopped());
}

}  // namespace
}  // namespace baton
