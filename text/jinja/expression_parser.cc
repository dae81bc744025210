#include "text/jinja/expression_parser.h"

#include <algorithm>
#include <cmath>
#include <initializer_list>
#include <utility>

#include "absl/strings/numbers.h"

namespace baton::jinja {
namespace {

using enum Expression::Kind;

class ExpressionParser {
 public:
  explicit ExpressionParser(TokenStream& tokens) : tokens_(tokens) {}

  Expression Conditional() {
    const auto level = tokens_.Nest();
    Expression result = Or();
    while (tokens_.Accept("if")) {
      Expression condition = Or();
      Expression other = tokens_.Accept("else") ? Conditional() : Expression();
      result = Node(kConditional, "", std::move(result), std::move(condition), std::move(other));
    }
    return result;
  }

  Expression ConditionalOrTuple() {
    Expression first = Conditional();
    if (!tokens_.At(",")) return first;
    Expression tuple = Node(kTuple, "", std::move(first));
    while (tokens_.Accept(",") && !AtAny({")", "}}", "%}"})) Add(tuple, Conditional());
    return tuple;
  }

  Expression Or() { return Chain(kOr, {"or"}, &ExpressionParser::And); }

 private:
  using Words = std::initializer_list<std::string_view>;

  bool AtAny(Words words) const {
    return std::ranges::any_of(words, [&](std::string_view word) { return tokens_.At(word); });
  }

  // A long chain such as a + b + c... makes a high tree with no recursion here.
  void Add(Expression& parent, Expression operand) {
    parent.height = std::max(parent.height, operand.height + 1);
    tokens_.CheckDepth(parent.height);
    parent.operands.push_back(std::move(operand));
  }

  template <typename... Operands>
  Expression Node(Expression::Kind kind, std::string name, Operands... operands) {
    Expression node = {.kind = kind, .name = std::move(name)};
    (Add(node, std::move(operands)), ...);
    return node;
  }

  static Expression Literal(Value value) { return {.literal = std::move(value)}; }

  // Operators of one precedence, grouped from the left.
  Expression Chain(Expression::Kind kind, Words operators,
                   Expression (ExpressionParser::*operand)()) {
    Expression left = (this->*operand)();
    while (AtAny(operators)) {
      std::string name = tokens_.Take().text;
      left = Node(kind, std::move(name), std::move(left), (this->*operand)());
    }
    return left;
  }

  Expression And() { return Chain(kAnd, {"and"}, &ExpressionParser::Not); }

  Expression Not() {
    if (!tokens_.Accept("not")) return Comparison();
    const auto level = tokens_.Nest();
    return Node(kNot, "", Not());
  }

  bool AtComparison() const {
    return AtAny({"==", "!=", "<", "<=", ">", ">=", "in"}) ||
           (tokens_.At("not") && tokens_.At("in", 1));
  }

  Expression Comparison() {
    Expression first = Sum();
    if (!AtComparison()) return first;
    Expression chain = Node(kComparison, "", std::move(first));
    while (AtComparison()) {
      const std::string negation = tokens_.Accept("not") ? "not " : "";
      chain.labels.push_back(negation + tokens_.Take().text);
      Add(chain, Sum());
    }
    return chain;
  }

  Expression Sum() { return Chain(kBinary, {"+", "-"}, &ExpressionParser::Concatenation); }
  Expression Concatenation() { return Chain(kBinary, {"~"}, &ExpressionParser::Product); }
  Expression Product() { return Chain(kBinary, {"*", "/", "//", "%"}, &ExpressionParser::Power); }
  Expression Power() { return Chain(kBinary, {"**"}, &ExpressionParser::Filtered); }

  Expression Filtered() {
    Expression input = Signed();
    while (AtAny({"|", "is"})) {
      input = tokens_.Take().text == "|" ? Filter(std::move(input)) : Test(std::move(input));
    }
    return input;
  }

  Expression Filter(Expression input) {
    Expression filter = Node(kFilter, tokens_.ExpectName(), std::move(input));
    if (tokens_.At("(")) Arguments(filter);
    return filter;
  }

  Expression Test(Expression input) {
    const bool negated = tokens_.Accept("not");
    Expression test = Node(kTest, tokens_.ExpectName(), std::move(input));
    const bool at_operand = tokens_.Peek().kind == Token::Kind::kSymbol
                                ? AtAny({"[", "{"})
                                : !AtAny({"and", "or", "if", "else"});
    if (tokens_.At("(")) {
      Arguments(test);
    } else if (at_operand) {
      Add(test, Postfix());
    }
    if (negated) return Node(kNot, "", std::move(test));
    return test;
  }

  Expression Signed() {
    if (!AtAny({"-", "+"})) return Postfix();
    const auto level = tokens_.Nest();
    std::string sign = tokens_.Take().text;
    return Node(kBinary, std::move(sign), Literal(int64_t{0}), Signed());
  }

  Expression Postfix() {
    Expression object = Primary();
    while (AtAny({".", "[", "("})) {
      if (tokens_.Accept("[")) {
        object = Subscript(std::move(object));
      } else if (!tokens_.Accept(".")) {
        TurnIntoCall(object);
      } else if (tokens_.Peek().kind == Token::Kind::kNumber) {
        object = Node(kItem, "", std::move(object), Number());
      } else {
        object = Node(kAttribute, tokens_.ExpectName(), std::move(object));
      }
    }
    return object;
  }

  void TurnIntoCall(Expression& callee) {
    if (callee.kind != kVariable && callee.kind != kAttribute) {
      return tokens_.Fail("only a name or a method can be called");
    }
    callee.kind = callee.kind == kVariable ? kCall : kMethod;
    Arguments(callee);
  }

  Expression Subscript(Expression object) {
    const auto bound = [&] { return AtAny({":", "]"}) ? Expression() : Conditional(); };
    Expression node = Node(kItem, "", std::move(object));
    Add(node, tokens_.At(":") ? Expression() : Conditional());
    if (tokens_.Accept(":")) {
      node.kind = kSlice;
      Add(node, bound());
      Add(node, tokens_.Accept(":") ? bound() : Expression());
    }
    tokens_.Expect("]");
    return node;
  }

  // Items with commas between them, and perhaps one after, up to and including `closing`.
  template <typename Item>
  void Items(std::string_view closing, const Item& item) {
    while (!tokens_.AtEnd() && !tokens_.At(closing)) {
      item();
      if (!tokens_.Accept(",")) break;
    }
    tokens_.Expect(closing);
  }

  void Arguments(Expression& call) {
    tokens_.Expect("(");
    Items(")", [&] {
      if (tokens_.At("=", 1)) {
        call.labels.push_back(tokens_.ExpectName());
        tokens_.Take();
      } else if (!call.labels.empty()) {
        tokens_.FailExpecting("a keyword argument");
      }
      Add(call, Conditional());
    });
  }

  Expression Primary() {
    if (tokens_.Peek().kind == Token::Kind::kName) return Name();
    if (tokens_.Peek().kind == Token::Kind::kNumber) return Number();
    if (tokens_.Peek().kind == Token::Kind::kString) return String();
    Expression node;
    if (tokens_.Accept("(")) {
      node = tokens_.At(")") ? Node(kTuple, "") : ConditionalOrTuple();
      tokens_.Expect(")");
    } else if (tokens_.Accept("[")) {
      node.kind = kList;
      Items("]", [&] { Add(node, Conditional()); });
    } else if (tokens_.Accept("{")) {
      node.kind = kDict;
      Items("}", [&] {
        Add(node, Conditional());
        tokens_.Expect(":");
        Add(node, Conditional());
      });
    } else {
      tokens_.FailExpecting("an expression");
    }
    return node;
  }

  Expression Name() {
    const std::string& name = tokens_.Take().text;
    if (name == "true" || name == "True") return Literal(true);
    if (name == "false" || name == "False") return Literal(false);
    if (name == "none" || name == "None") return Literal(None{});
    return Node(kVariable, name);
  }

  Expression Number() {
    const std::string& text = tokens_.Take().text;
    if (int64_t whole = 0; absl::SimpleAtoi(text, &whole)) return Literal(whole);
    double number = 0;
    if (text.find_first_of(".eE") == std::string::npos || !absl::SimpleAtod(text, &number) ||
        !std::isfinite(number)) {
      tokens_.Fail("a number is too large");
    }
    return Literal(number);
  }

  // Neighbouring strings are one.
  Expression String() {
    std::string text;
    while (tokens_.Peek().kind == Token::Kind::kString) text += tokens_.Take().text;
    return Literal(TemplateText(text));
  }

  TokenStream& tokens_;
};

}  // namespace

Expression ParseExpression(TokenStream& tokens) { return ExpressionParser(tokens).Conditional(); }

Expression ParseExpressionOrTuple(TokenStream& tokens) {
  return ExpressionParser(tokens).ConditionalOrTuple();
}

Expression ParseUnconditional(TokenStream& tokens) { return ExpressionParser(tokens).Or(); }

}  // namespace baton::jinja
