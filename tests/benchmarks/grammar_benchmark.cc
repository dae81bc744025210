// The time to compile a schema, and to work out each mask of one reply, on the real model's
// vocabulary. docs/performance.md has the method.
#include <algorithm>
#include <chrono>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "tests/fixtures/real_model.h"
#include "text/grammar/grammar_spec.h"
#include "text/grammar/guide_maker.h"
#include "text/tokenizer.h"

namespace baton {
namespace {

struct Case {
  std::string name;
  std::string schema;
  std::string reply;  // Empty if the schema is refused.
};

// `pattern` for each number below `count`, which stands for its @.
std::string Many(int count, std::string_view pattern) {
  std::string text;
  for (int i = 0; i < count; ++i) {
    absl::StrAppend(&text, i > 0 ? "," : "",
                    absl::StrReplaceAll(pattern, {{"@", absl::StrCat(i)}}));
  }
  return text;
}

std::vector<Case> Cases() {
  const std::string person =
      R"({"name": "Ada Lovelace", "born": "1815-12-10", "age": 36, "about": "She wrote the first )"
      R"(program for a machine that was never built, and saw that it could make music."})";
  const auto schema = [](std::string_view about) {
    return absl::StrCat(R"({"properties":{"name":{"type":"string"},"born":{"format":"date"},)",
                        R"("age":{"type":"integer","minimum":0,"maximum":150},"about":)", about,
                        "}}");
  };
  const auto wide = [](int count) {
    return Case{absl::StrCat(count, " properties"),
                absl::StrCat(R"({"properties":{)", Many(count, R"("field_@":{"type":"string"})"),
                             R"(},"required":[)", Many(count, R"("field_@")"), "]}"),
                "{" + Many(10, R"("field_@": "some text")")};
  };
  return {
      {"any object", R"({"type":"object"})", person},
      {"four properties", schema(R"({"type":"string"})"), person},
      {"with maxLength 120", schema(R"({"maxLength":120})"), person},
      {"with maxLength 500", schema(R"({"maxLength":500})"), person},
      wide(500),
      wide(5000),
      {"explosively ambiguous",
       absl::StrCat(R"({"anyOf":[{"items":{"$ref":"#"}},{"items":{"$ref":"#"},"minItems":1},)",
                    Many(9, R"({"pattern":"[a-m@].{7}$"})"), "]}"),
       std::string(40, '[') + "\"a string that many automata read at once"},
      {"refused: a pattern", R"({"pattern":"a.{30}$"})"},
      {"refused: a repetition", R"({"pattern":"^((a{1000}){1000}){1000}"})"},
      {"refused: a length", R"({"pattern":"a","minLength":100000000})"},
      {"refused: unions",
       absl::StrCat(R"({"allOf":[)", Many(30, R"({"anyOf":[{"minimum":@},{"maximum":@}]})"), "]}")},
  };
}

class Stopwatch {
 public:
  double milliseconds() const {
    return std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start_)
        .count();
  }

 private:
  const std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

void Follow(grammar::Guide guide, const std::vector<TokenId>& reply, int vocab_size) {
  std::vector<uint32_t> words(TokenMask::WordsFor(vocab_size));
  double total = 0;
  double most = 0;
  for (const TokenId token : reply) {
    const Stopwatch watch;
    guide.Allow(TokenMask(words.data(), vocab_size));
    guide = guide.After(token).value();
    total += watch.milliseconds();
    most = std::max(most, watch.milliseconds());
  }
  absl::PrintF("  %7.3f (%6.2f)", total / reply.size(), most);
}

void Measure() {
  const Tokenizer tokenizer = Tokenizer::Load(RealModelFolder().value()).value();
  std::vector<grammar::Vocabulary::Token> tokens(tokenizer.size());
  for (TokenId id = 0; id < tokenizer.size(); ++id) {
    tokens[id] = {std::string(tokenizer.TokenBytes(id)), tokenizer.IsSpecial(id)};
  }
  grammar::GuideMaker maker{grammar::Vocabulary(tokens), {}};
  absl::PrintF("%d tokens. In ms: compiling; a token's mean (most) in a first reply; in a second\n",
               tokenizer.size());
  for (const auto& [name, schema, reply] : Cases()) {
    const Stopwatch watch;
    const auto guide = maker.Make(SerializeGrammar(GrammarSpec::JsonSchema(schema)), {});
    absl::PrintF("%-26s %7.1f", name, watch.milliseconds());
    for (int round = 0; round < 2 && !reply.empty(); ++round) {
      Follow(guide.value(), tokenizer.Encode(reply, false).value(), tokenizer.size());
    }
    absl::PrintF("  %s\n", guide.status().message());
  }
}

}  // namespace
}  // namespace baton

int main() { baton::Measure(); }
