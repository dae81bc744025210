#include "text/jinja/parser.h"

#include <algorithm>
#include <initializer_list>
#include <utility>

#include "base/status.h"
#include "text/jinja/expression_parser.h"
#include "text/jinja/lexer.h"
#include "text/jinja/token_stream.h"

namespace baton::jinja {
namespace {

using enum Statement::Kind;

// What surrounds a statement.
struct Place {
  bool in_loop = false;  // So `break` and `continue` have a meaning.
  bool top_scope = false;
};

// Each method for a tag starts after the tag's name and stops before the last "%}".
class Parser {
 public:
  explicit Parser(TokenStream& tokens) : tokens_(tokens) {}

  // Stops before the name of one of the tags `ends`, or at the end if there are none.
  Block Statements(Place place, std::initializer_list<std::string_view> ends) {
    const auto level = tokens_.Nest();
    const auto is_next = [&](std::string_view end) { return tokens_.At(end); };
    Block block;
    while (!tokens_.AtEnd()) {
      Statement statement = {.kind = kPrint, .line = tokens_.Peek().line};
      if (tokens_.Accept("{%")) {
        if (std::ranges::any_of(ends, is_next)) return block;
        Tag(place, statement);
        tokens_.Expect("%}");
      } else if (tokens_.Accept("{{")) {
        statement.expressions.push_back(ParseExpressionOrTuple(tokens_));
        tokens_.Expect("}}");
      } else {
        statement.expressions.push_back({.literal = TemplateText(tokens_.Take().text)});
      }
      block.push_back(std::move(statement));
    }
    return block;
  }

 private:
  void Tag(Place place, Statement& statement) {
    const std::string name = tokens_.ExpectName();
    if (name == "if") return If(place, statement);
    if (name == "for") return For(place, statement);
    if (name == "set") return Set(statement);
    if (name == "macro") return MacroDefinition(place, statement);
    if (name == "generation") {  // Marks the assistant's text, which matters only for training.
      statement.kind = kScope;
      return LastBody({}, "endgeneration", statement);
    }
    if (place.in_loop && (name == "break" || name == "continue")) {
      statement.kind = name == "break" ? kBreak : kContinue;
      return;
    }
    tokens_.Fail(absl::StrCat("the tag '", name, "' is misplaced or not supported"));
  }

  void Body(Place place, std::initializer_list<std::string_view> ends, Statement& statement) {
    tokens_.Accept(":");
    tokens_.Expect("%}");
    statement.blocks.push_back(Statements(place, ends));
  }

  void LastBody(Place place, std::string_view end, Statement& statement) {
    Body(place, {end}, statement);
    tokens_.Expect(end);
  }

  void If(Place place, Statement& statement) {
    statement.kind = kIf;
    do {
      statement.expressions.push_back(ParseExpression(tokens_));
      Body(place, {"elif", "else", "endif"}, statement);
    } while (tokens_.Accept("elif"));
    if (!tokens_.Accept("else")) return tokens_.Expect("endif");
    statement.expressions.push_back({.literal = true});
    LastBody(place, "endif", statement);
  }

  void Targets(Statement& statement) {
    const bool parenthesized = tokens_.Accept("(");
    do {
      statement.names.push_back(tokens_.ExpectName());
    } while (tokens_.Accept(","));
    if (parenthesized) tokens_.Expect(")");
  }

  void For(Place place, Statement& statement) {
    statement.kind = kFor;
    Targets(statement);
    tokens_.Expect("in");
    statement.expressions.push_back(ParseUnconditional(tokens_));
    if (tokens_.Accept("if")) statement.expressions.push_back(ParseExpression(tokens_));
    Body({.in_loop = true}, {"else", "endfor"}, statement);
    if (!tokens_.Accept("else")) return tokens_.Expect("endfor");
    LastBody({.in_loop = place.in_loop}, "endfor", statement);
  }

  void Set(Statement& statement) {
    statement.kind = kSet;
    if (tokens_.At(".", 1)) {
      statement.name = tokens_.ExpectName();
      tokens_.Take();
      statement.names.push_back(tokens_.ExpectName());
    } else {
      Targets(statement);
    }
    if (!tokens_.Accept("=")) return LastBody({}, "endset", statement);
    statement.expressions.push_back(ParseExpressionOrTuple(tokens_));
  }

  void MacroDefinition(Place place, Statement& statement) {
    // With this rule a macro sees the top scope alone, which outlives every call.
    if (!place.top_scope) return tokens_.Fail("a macro inside a loop or block is not supported");
    statement.kind = kMacro;
    statement.name = tokens_.ExpectName();
    tokens_.Expect("(");
    while (!tokens_.At(")")) {
      statement.names.push_back(tokens_.ExpectName());
      statement.expressions.push_back(tokens_.Accept("=") ? ParseExpression(tokens_)
                                                          : Expression());
      if (!tokens_.Accept(",")) break;
    }
    tokens_.Expect(")");
    LastBody({}, "endmacro", statement);
  }

  TokenStream& tokens_;
};

}  // namespace

absl::StatusOr<Program> Parse(std::string_view source) {
  ASSIGN_OR_RETURN(std::vector<Token> lexed, Lex(source));
  TokenStream tokens(std::move(lexed));
  Program program = {Parser(tokens).Statements({.top_scope = true}, {})};
  RETURN_IF_ERROR(tokens.status());
  return program;
}

}  // namespace baton::jinja
