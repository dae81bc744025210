#include "text/grammar/guide.h"

#include <random>

#include "absl/strings/str_cat.h"
#include "base/testing.h"
#include "text/grammar/grammar_spec.h"
#include "text/grammar/guide_maker.h"

namespace baton::grammar {
namespace {

using absl::StatusCode;
using testing::ElementsAre;
using Tokens = std::vector<Vocabulary::Token>;

std::vector<TokenId> Allowed(const Guide& guide, int vocab_size) {
  std::vector<uint32_t> words(TokenMask::WordsFor(vocab_size));
  const TokenMask mask(words.data(), vocab_size);
  guide.Allow(mask);
  std::vector<TokenId> allowed;
  for (TokenId token = 0; token < vocab_size; ++token) {
    if (mask.Allows(token)) allowed.push_back(token);
  }
  return allowed;
}

// Every byte, then random runs of `pieces`. Some come twice.
Tokens RandomTokens(int count, std::string_view pieces, std::mt19937& random) {
  Tokens tokens(count);
  for (int id = 0; id < count; ++id) {
    if (id < 256) tokens[id].bytes = static_cast<char>(id);
    for (int size = id < 256 ? 0 : 1 + random() % 8; size > 0; --size) {
      tokens[id].bytes += pieces[random() % pieces.size()];
    }
  }
  return tokens;
}

TEST(GuideTest, AMaskHoldsExactlyTheTokensThatCanComeWhateverIsCached) {
  constexpr int kSize = 1500;
  std::mt19937 random(1);
  const Tokens tokens = RandomTokens(kSize, "{}[]\"\"\",,: \n1.a\\é", random);
  GuideMaker roomy{Vocabulary(tokens), {}};
  GuideMaker tight{Vocabulary(tokens), {.mask_bytes = 2000}};
  for (const char* schema : {R"({"minLength":6,"maxLength":40})", R"({"type":"object"})",
                             R"({"minItems":3,"items":{"maxLength":4}})"}) {
    const std::string grammar = SerializeGrammar(GrammarSpec::JsonSchema(schema));
    std::vector<TokenId> output;
    for (int step = 0; step < 60; ++step) {
      ASSERT_OK_AND_ASSIGN(const Guide guide, roomy.Make(grammar, output));
      std::vector<TokenId> possible;
      for (TokenId token = 0; token < kSize; ++token) {
        if (guide.After(token)) possible.push_back(token);
      }
      ASSERT_EQ(Allowed(guide, kSize), possible);
      ASSERT_EQ(Allowed(*tight.Make(grammar, output), kSize), possible);
      output.push_back(possible.at(random() % possible.size()));
      if (guide.After(output.back())->is_over()) output.clear();
    }
  }
}

TEST(GuideTest, ASpecialTokenMatchesOnlyAMarker) {
  const Tokens tokens = {{"<"}, {">"}, {"<>", true}, {"<>"}, {""}, {"<<", true}};
  GuideMaker maker{Vocabulary(tokens), {}};
  const auto allowed = [&](const GrammarSpec& spec, const std::vector<TokenId>& output = {}) {
    return Allowed(maker.Make(SerializeGrammar(spec), output).value(), 6);
  };
  EXPECT_THAT(allowed(GrammarSpec::Regex(".+")), ElementsAre(0, 1, 3));
  EXPECT_THAT(allowed(GrammarSpec::Literal("<>")), ElementsAre(0, 3));
  EXPECT_THAT(allowed(GrammarSpec::Marker("<>")), ElementsAre(0, 2, 3));
  const auto thinks =
      GrammarSpec::Sequence({GrammarSpec::TextUntil("<>"), GrammarSpec::Literal(">")});
  EXPECT_THAT(allowed(thinks, {1, 0}), ElementsAre(0, 1, 2, 3));
  EXPECT_THAT(allowed(thinks, {1, 0, 2}), ElementsAre(1));
}

TEST(GuideTest, NoWayLeadsToAByteThatTheVocabularyLacks) {
  GuideMaker maker{Vocabulary(Tokens{{"a"}, {"b"}, {"c"}}), {}};
  const auto make = [&](const char* regex) {
    return maker.Make(SerializeGrammar(GrammarSpec::Regex(regex)), {});
  };
  EXPECT_THAT(Allowed(*make("abz|bc"), 3), ElementsAre(1));
  EXPECT_TRUE(make("az?")->After(0)->is_over());
  EXPECT_THAT(make("az"), IsError(StatusCode::kInvalidArgument, "cannot spell"));
}

TEST(GuideTest, AnExplosivelyAmbiguousSchemaStillGivesOnlyTokensThatCanCome) {
  // Each bracket doubles the readings, and each string is read by many automata at once.
  std::string schema = R"({"anyOf":[{"items":{"$ref":"#"}},{"items":{"$ref":"#"},"minItems":1})";
  for (const char letter : std::string_view("abcdefgh")) {
    absl::StrAppend(&schema, R"(,{"pattern":")", std::string(1, letter), R"(.{6}$"})");
  }
  std::mt19937 random(1);
  GuideMaker maker{Vocabulary(RandomTokens(5000, "abcdefgh", random)), {}};
  std::vector<TokenId> output(40, '[');
  output.push_back('"');
  ASSERT_OK_AND_ASSIGN(
      const Guide guide,
      maker.Make(SerializeGrammar(GrammarSpec::JsonSchema(schema + "]}")), output));
  const std::vector<TokenId> allowed = Allowed(guide, 5000);
  EXPECT_THAT(allowed, testing::IsSupersetOf({'a', 'z'}));
  EXPECT_LT(allowed.size(), 2500);
  for (const TokenId token : allowed) ASSERT_TRUE(guide.After(token));
}

TEST(GuideTest, ALongTokenCannotComeWhereFollowingItWouldBeSlow) {
  std::string schema = R"({"anyOf":[false)";
  for (int i = 1; i <= 400; ++i) {
    absl::StrAppend(&schema, R"(,{"items":{"type":"string"},"maxItems":)", i, "}");
  }
  GuideMaker maker{Vocabulary(Tokens{{"["}, {"\""}, {"]"}, {"aa"}, {std::string(128, 'a')}, {"a"}}),
                   {}};
  const std::vector<TokenId> output = {0, 1};
  ASSERT_OK_AND_ASSIGN(
      const Guide guide,
      maker.Make(SerializeGrammar(GrammarSpec::JsonSchema(schema + "]}")), output));
  EXPECT_THAT(Allowed(guide, 6), ElementsAre(0, 1, 2, 3, 5));
  EXPECT_TRUE(guide.After(3));
  EXPECT_FALSE(guide.After(4));
}

TEST(GuideMakerTest, DropsUnusedGrammarsAndRefusesMoreThanFitInUse) {
  constexpr size_t kLimit = 10'000;
  GuideMaker maker{Vocabulary(Tokens{{"a"}}), {.grammar_bytes = kLimit}};
  const auto make = [&](int size) {
    return maker.Make(SerializeGrammar(GrammarSpec::Literal(std::string(size, 'a'))), {});
  };
  for (int size = 1; size < 50; ++size) ASSERT_OK(make(size));
  EXPECT_LE(maker.grammar_bytes(), kLimit);
  std::vector<Guide> in_use;
  while (in_use.size() < 50 && make(1 + in_use.size()).ok())
    in_use.push_back(*make(1 + in_use.size()));
  EXPECT_THAT(make(50), IsError(StatusCode::kResourceExhausted, "no room"));
  EXPECT_OK(make(1));
  in_use.clear();
  EXPECT_OK(make(50));
}

}  // namespace
}  // namespace baton::grammar
