#include "text/grammar/compiler.h"

#include <deque>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "text/grammar/json_rules.h"
#include "text/grammar/match.h"
#include "text/grammar/regex.h"
#include "text/grammar/schema_compiler.h"
#include "text/grammar/speller.h"
#include "text/utf8.h"

namespace baton {
namespace grammar {
namespace {

using Kind = GrammarSpec::Kind;

// An empty part counts too.
size_t BytesOf(const GrammarSpec& spec) {
  size_t bytes = spec.text.size() + spec.parts.size();
  for (const GrammarSpec& part : spec.parts) bytes += BytesOf(part);
  return bytes;
}

class SpecCompiler {
 public:
  explicit SpecCompiler(Builder& builder) : builder_(builder), budget_(builder.budget()) {}

  void Add(NodeId from, const GrammarSpec& spec, NodeId to) {
    if (!CheckText(spec)) return;
    switch (spec.kind) {
      case Kind::kMarker:
        builder_.AddMarker(from, spec.text, to);
        [[fallthrough]];
      case Kind::kLiteral:
        return builder_.AddText(from, spec.text, to);
      case Kind::kRegex:
        speller_.AddDfa(from, DfaOfRegex(spec.text, Anchoring::kWhole, budget_), to);
        return;
      case Kind::kJsonSchema:
        return AddSchema(from, spec.text, to);
      case Kind::kTextUntil:
        return AddTextUntil(from, spec.text, to);
      case Kind::kSequence:
        return builder_.AddSkip(Parts(from, spec), to);
      case Kind::kAnyOf:
        return AddAnyOf(from, spec, to);
      case Kind::kOneOrMore: {
        const NodeId first = builder_.Text(from, "");
        const NodeId last = Parts(first, spec);
        builder_.AddSkip(last, first);
        return builder_.AddSkip(last, to);
      }
    }
  }

 private:
  bool CheckText(const GrammarSpec& spec) {
    if (!IsValidUtf8(spec.text)) budget_.Fail("not valid UTF-8");
    return budget_.ok();
  }

  // The node after the spec's parts, one after another.
  NodeId Parts(NodeId from, const GrammarSpec& spec) {
    for (const GrammarSpec& part : spec.parts) {
      const NodeId next = builder_.NewNode();
      Add(from, part, next);
      from = next;
    }
    return from;
  }

  void AddAnyOf(NodeId from, const GrammarSpec& spec, NodeId to) {
    std::vector<std::string> words;
    for (const GrammarSpec& part : spec.parts) {
      if (part.kind != Kind::kLiteral) {
        Add(from, part, to);
      } else if (CheckText(part)) {
        words.push_back(part.text);
      }
    }
    speller_.AddDfa(from, DfaOfWords(std::move(words), budget_), to);
  }

  void AddTextUntil(NodeId from, const std::string& marker, NodeId to) {
    std::vector<NodeId> before = speller_.AddDfa(from, DfaUntil(marker, budget_), to);
    before.pop_back();
    for (const NodeId node : before) builder_.AddMarker(node, marker, to);
  }

  void AddSchema(NodeId from, const std::string& text, NodeId to) {
    absl::StatusOr<Json> schema = ParseJson(text);
    if (!schema.ok()) return budget_.Fail(schema.status().message());
    schemas_.push_back(*std::move(schema));
    if (!json_) json_.emplace(builder_);
    builder_.AddCall(from, CompileSchema(schemas_.back(), builder_, *json_), to);
  }

  Builder& builder_;
  Budget& budget_;
  Speller speller_{builder_, Spelling::kUtf8};
  std::deque<Json> schemas_;
  std::optional<JsonRules> json_;
};

}  // namespace
}  // namespace grammar

absl::Status CheckGrammar(const GrammarSpec& spec) {
  return CompileGrammar(spec, grammar::Alphabet().set()).status();
}

absl::StatusOr<grammar::Grammar> CompileGrammar(const GrammarSpec& spec,
                                                const grammar::Alphabet& alphabet) {
  if (grammar::BytesOf(spec) > kMaxGrammarBytes) {
    return absl::InvalidArgumentError(absl::StrCat("larger than ", kMaxGrammarBytes, " bytes"));
  }
  grammar::Budget budget;
  grammar::Builder builder(budget);
  const grammar::NodeId root = builder.NewNode();
  grammar::SpecCompiler(builder).Add(root, spec, grammar::Builder::kEnd);
  if (!budget.ok()) return budget.status();
  std::optional<grammar::Grammar> compiled = builder.Finish(root, alphabet);
  if (!compiled || grammar::Match(*compiled).is_over()) {
    return absl::InvalidArgumentError(alphabet.all() ? "no reply can satisfy it"
                                                     : "the model's tokens cannot spell a reply");
  }
  return *std::move(compiled);
}

}  // namespace baton
