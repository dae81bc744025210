// The input is a template, then perhaps a form feed and a user's JSON for the variable `v`.
#include "absl/log/check.h"
#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "bazel/fuzz/fuzz.h"
#include "text/jinja/evaluator.h"
#include "text/jinja/from_json.h"
#include "text/jinja/parser.h"
#include "text/utf8.h"

namespace baton {
namespace {

// The real limit would take seconds to reach under the sanitizers.
constexpr size_t kWorkBytes = size_t{256} << 10;
// It has no other case, so only a template that spells it or has an escape can write it.
constexpr std::string_view kUsersLetter = "ゑ";

}  // namespace

void FuzzOne(std::string_view input) {
  const std::pair<std::string_view, std::string_view> parts =
      absl::StrSplit(input, absl::MaxSplits('\f', 1));
  const auto& [source, json] = parts;
  jinja::Dict variables;
  variables.Set("v", jinja::FromJson(json).value_or(jinja::None{}));
  variables.Set("u", jinja::Text(absl::StrCat(" a", kUsersLetter, "\nB"), jinja::Author::kUser));

  const absl::StatusOr<jinja::Program> program = jinja::Parse(source);
  const absl::StatusOr<jinja::Text> text =
      program.ok() ? jinja::Render(*program, variables, /*now=*/0, kWorkBytes) : program.status();
  if (!text.ok()) {
    CHECK(absl::IsInvalidArgument(text.status()));
    return;
  }
  const bool may_write_letter =
      absl::StrContains(source, kUsersLetter) || absl::StrContainsIgnoreCase(source, "\\u");
  text->ForEachRun([&](std::string_view run, jinja::Author author) {
    CHECK(IsValidUtf8(run));
    CHECK(author == jinja::Author::kUser || may_write_letter ||
          !absl::StrContains(run, kUsersLetter));
  });
}

}  // namespace baton
