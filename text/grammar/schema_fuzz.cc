// Any text as a schema and as a regex: it is refused, or no text that it allows is a dead end.
#include <nlohmann/json.hpp>

#include "absl/log/check.h"
#include "bazel/fuzz/fuzz.h"
#include "text/grammar/testing.h"
#include "text/utf8.h"

namespace baton {

void FuzzOne(std::string_view input) {
  if (const auto spec = ParseGrammar(input); spec.ok()) {
    CHECK(ParseGrammar(SerializeGrammar(*spec)) == spec);
    CheckGrammar(*spec).IgnoreError();
  }
  const bool is_schema = input.starts_with('{');
  const std::string text(input);
  const auto compiled =
      grammar::Compile(is_schema ? GrammarSpec::JsonSchema(text) : GrammarSpec::Regex(text));
  if (!compiled.ok()) {
    CHECK(absl::IsInvalidArgument(compiled.status()) && IsValidUtf8(compiled.status().message()));
    return;
  }
  std::mt19937 random(input.size());
  const grammar::Walk walk = grammar::RandomWalk(*compiled, 200, random);
  CHECK(!walk.is_stuck) << walk.text;
  if (!walk.is_whole) return;
  CHECK(IsValidUtf8(walk.text));
  CHECK(!is_schema || nlohmann::json::accept(walk.text)) << walk.text;
}

}  // namespace baton
