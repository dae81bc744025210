#include "text/grammar/grammar_spec.h"

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"

namespace baton {
namespace {

constexpr int kMaxDepth = 32;

// Takes a number and the space after it.
bool TakeNumber(std::string_view& bytes, size_t& number) {
  const size_t end = bytes.find(' ');
  if (end == std::string_view::npos || !absl::SimpleAtoi(bytes.substr(0, end), &number)) {
    return false;
  }
  bytes.remove_prefix(end + 1);
  return true;
}

bool TakeSpec(std::string_view& bytes, int depth, GrammarSpec& spec) {
  size_t kind = 0;
  size_t parts = 0;
  size_t size = 0;
  if (!TakeNumber(bytes, kind) || !TakeNumber(bytes, parts) || !TakeNumber(bytes, size) ||
      kind > static_cast<size_t>(GrammarSpec::Kind::kOneOrMore) || size > bytes.size() ||
      depth > kMaxDepth) {
    return false;
  }
  spec.kind = static_cast<GrammarSpec::Kind>(kind);
  spec.text = bytes.substr(0, size);
  bytes.remove_prefix(size);
  while (spec.parts.size() < parts) {
    if (!TakeSpec(bytes, depth + 1, spec.parts.emplace_back())) return false;
  }
  return true;
}

}  // namespace

GrammarSpec GrammarSpec::Choice(const std::vector<std::string>& texts) {
  GrammarSpec choice = AnyOf({});
  choice.parts.reserve(texts.size());
  for (const std::string& text : texts) choice.parts.push_back(Literal(text));
  return choice;
}

std::string SerializeGrammar(const GrammarSpec& spec) {
  std::string bytes = absl::StrCat(static_cast<int>(spec.kind), " ", spec.parts.size(), " ",
                                   spec.text.size(), " ", spec.text);
  for (const GrammarSpec& part : spec.parts) bytes += SerializeGrammar(part);
  return bytes;
}

absl::StatusOr<GrammarSpec> ParseGrammar(std::string_view bytes) {
  GrammarSpec spec;
  if (TakeSpec(bytes, 0, spec) && bytes.empty()) return spec;
  return absl::InvalidArgumentError("the grammar is malformed");
}

}  // namespace baton
