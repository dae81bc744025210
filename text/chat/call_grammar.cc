#include "text/chat/call_grammar.h"

#include <string>
#include <utility>
#include <vector>

#include "base/status.h"
#include "text/jinja/format.h"
#include "text/jinja/from_json.h"

namespace baton {
namespace {

using Spec = GrammarSpec;

// Arguments are an object, even where the schema does not trouble to say so.
absl::StatusOr<Spec> ArgumentsGrammar(std::string schema) {
  if (schema.empty()) schema = R"({"additionalProperties":false})";
  ASSIGN_OR_RETURN(const jinja::Value parsed, jinja::FromJson(schema));
  const auto* keywords = parsed.As<jinja::Dict>();
  const jinja::Value* type = keywords != nullptr ? keywords->Find("type") : nullptr;
  if (keywords == nullptr || (type != nullptr && *type != jinja::TemplateText("object"))) {
    return absl::InvalidArgumentError("must be a schema whose type is \"object\"");
  }
  if (type == nullptr) {
    schema.insert(schema.find('{') + 1,
                  keywords->entries().empty() ? R"("type":"object")" : R"("type":"object",)");
  }
  return Spec::JsonSchema(std::move(schema));
}

std::string Escaped(char byte) {
  return absl::StrCat("\\x", absl::Hex(static_cast<unsigned char>(byte), absl::kZeroPad2));
}

// Matches the marker's first byte and what follows it up to the next, unless that spells the
// marker.
std::string FalseStart(std::string_view marker) {
  const std::string first = Escaped(marker[0]);
  std::string pattern;
  for (size_t i = marker.size() - 1; i > 0; --i) {
    const std::string next = Escaped(marker[i]);
    const std::string fits = pattern.empty() ? "" : absl::StrCat("|", next, pattern);
    pattern = absl::StrCat("([^", first, next, "][^", first, "]*", fits, ")?");
  }
  return first + pattern;
}

}  // namespace

absl::StatusOr<Spec> CallGrammar(const ToolSyntax& syntax, std::span<const ChatTool> tools,
                                 bool parallel, bool forced) {
  std::vector<Spec> members;
  for (const ChatTool& tool : tools) {
    ASSIGN_OR_RETURN(const jinja::Text name,
                     jinja::ToJson(jinja::Text(tool.name, jinja::Author::kUser), {}));
    absl::StatusOr<Spec> arguments =
        forced || tool.strict ? ArgumentsGrammar(tool.parameters) : Spec::JsonObject();
    RETURN_IF_ERROR(Annotate(arguments.status(), absl::StrCat("the parameters of ", name.view())));
    members.push_back(Spec::Sequence(
        {Spec::Literal(absl::StrCat(name.view(), ", \"", syntax.arguments_key, "\": ")),
         *std::move(arguments)}));
  }
  Spec call = Spec::Sequence(
      {Spec::Literal(R"({"name": )"), Spec::AnyOf(std::move(members)), Spec::Literal("}")});
  const Spec open = Spec::Marker(std::string(syntax.open));
  call = syntax.bare ? Spec::Sequence({Spec::Optional(open), call})
                     : Spec::Sequence({open, Spec::Literal("\n"), call, Spec::Literal("\n"),
                                       Spec::Marker(std::string(syntax.close))});
  if (!parallel) return call;
  // The parser needs no separator and drops a last one, so the schemas need stand only once.
  return Spec::OneOrMore(
      Spec::Sequence({call, Spec::Optional(Spec::Literal(std::string(syntax.separator)))}));
}

Spec TextOrCalls(const ToolSyntax& syntax, Spec calls) {
  const std::string first = Escaped(syntax.open[0]);
  const std::string rest = absl::StrCat("(", FalseStart(syntax.open), ")*");
  if (!syntax.bare) {
    return Spec::Sequence(
        {Spec::Regex(absl::StrCat("[^", first, "]*", rest)), Spec::Optional(std::move(calls))});
  }
  const std::string start =
      absl::StrCat(R"([ \t\r\n]*([^ \t\r\n\x7b)", first, "][^", first, "]*)?");
  return Spec::AnyOf({Spec::Regex(start + rest), std::move(calls)});
}

}  // namespace baton
