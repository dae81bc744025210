#include "cli/yaml.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "base/status.h"
#include "text/utf8.h"

namespace baton {
namespace {

using Kind = YamlValue::Kind;

constexpr int kMaxDepth = 16;
constexpr char kNoKey[] = "expected 'name: value', with a space after the colon";

// What a '>' scalar puts for the `breaks` line ends between two lines.
std::string Folded(int breaks) { return breaks == 1 ? " " : std::string(breaks - 1, '\n'); }

class Parser {
 public:
  // `text` ends with a line feed, and has no carriage return or NUL.
  explicit Parser(std::string_view text) : text_(text) {}

  absl::StatusOr<YamlValue> Document() {
    SkipBlank();
    if (AtMark("---")) at_.index += 3;
    SkipBlank();
    const Place start = at_;
    ASSIGN_OR_RETURN(YamlValue value, Below(-1, 0));
    SkipBlank();
    // The line that lacks a key is at fault, and not the next.
    if (value.is_scalar() && !AtDocumentEnd()) {
      at_ = start;
      return Error(kNoKey);
    }
    if (AtMark("...")) at_.index += 3;
    SkipBlank();
    if (AtMark("---")) return Error("only one document is allowed");
    if (!AtEnd()) return Error("this line does not line up with those before it");
    return value;
  }

 private:
  struct Place {
    size_t index = 0;
    size_t line_start = 0;
    int line = 1;
  };

  absl::Status Error(std::string_view what) const {
    return absl::InvalidArgumentError(absl::StrCat(at_.line - (AtEnd() ? 1 : 0), ": ", what));
  }

  bool AtEnd() const { return at_.index == text_.size(); }
  char Peek() const { return AtEnd() ? '\0' : text_[at_.index]; }
  bool AtOneOf(std::string_view characters) const { return absl::StrContains(characters, Peek()); }
  int Column() const { return static_cast<int>(at_.index - at_.line_start); }
  // `word`, and then a space or the end of the line.
  bool AtWord(std::string_view word) const {
    return text_.substr(at_.index).starts_with(word) &&
           absl::ascii_isspace(text_[at_.index + word.size()]);
  }
  bool AtMark(std::string_view mark) const { return Column() == 0 && AtWord(mark); }
  bool AtDocumentEnd() const { return AtEnd() || AtMark("---") || AtMark("..."); }

  char Take() {
    const char taken = text_[at_.index++];
    if (taken == '\n') at_ = {at_.index, at_.index, at_.line + 1};
    return taken;
  }
  bool TakeIf(char wanted) { return Peek() == wanted && Take() == wanted; }

  // Skips spaces and any comment, and says whether the line ends there.
  bool SkipToLineEnd() {
    while (AtOneOf(" \t")) Take();
    if (Peek() == '#') at_.index = text_.find('\n', at_.index);
    return Peek() == '\n';
  }
  void SkipBlank() {
    while (SkipToLineEnd()) Take();
  }

  // The value that begins here or on a later line, and is indented by more than `indent`.
  absl::StatusOr<YamlValue> Below(int indent, int depth) {
    SkipBlank();
    if (depth > kMaxDepth) return Error("values are nested too deeply");
    if (AtDocumentEnd()) return YamlValue();
    // A list may stand in line with its key.
    if (AtWord("-") && Column() >= indent) return Block(Kind::kList, depth);
    if (Column() <= indent) return YamlValue();
    const Place start = at_;
    const bool has_key = Key().ok();
    at_ = start;
    return has_key ? Block(Kind::kMapping, depth) : OnThisLine(indent, depth);
  }

  absl::StatusOr<YamlValue> Block(Kind kind, int depth) {
    YamlValue block{.kind = kind};
    for (const int indent = Column(); !AtDocumentEnd() && Column() >= indent; SkipBlank()) {
      if (absl::StrContains(text_.substr(at_.line_start, Column()), '\t')) {
        return Error("indent with spaces, not tabs");
      }
      if (Column() > indent) return Error("this line is indented more than the one before it");
      if (kind == Kind::kList && !AtWord("-")) break;
      ASSIGN_OR_RETURN(block.items.emplace_back(),
                       kind == Kind::kList ? ListItem(indent, depth) : Entry(indent, depth));
    }
    return block;
  }

  absl::StatusOr<YamlValue> ListItem(int indent, int depth) {
    Take();
    if (SkipToLineEnd()) return Error("a list's item must be on the line of its '-'");
    return OnThisLine(indent, depth + 1);
  }

  absl::StatusOr<YamlValue> Entry(int indent, int depth) {
    const int line = at_.line;
    ASSIGN_OR_RETURN(std::string key, Key());
    ASSIGN_OR_RETURN(YamlValue value,
                     SkipToLineEnd() ? Below(indent, depth + 1) : OnThisLine(indent, depth + 1));
    value.key = std::move(key);
    value.line = line;
    return value;
  }

  absl::StatusOr<std::string> Key() {
    ASSIGN_OR_RETURN(const YamlValue key, Scalar(/*in_brackets=*/false));
    SkipToLineEnd();
    if (!AtWord(":")) return Error(kNoKey);
    Take();
    return key.text;
  }

  absl::StatusOr<YamlValue> OnThisLine(int indent, int depth) {
    if (AtOneOf("|>")) return Paragraph(indent);
    ASSIGN_OR_RETURN(YamlValue value,
                     AtOneOf("[{") ? Brackets(depth) : Scalar(/*in_brackets=*/false));
    if (!SkipToLineEnd()) return Error("more follows the value: if it is text, put it in quotes");
    return value;
  }

  absl::StatusOr<YamlValue> Brackets(int depth) {
    if (depth > kMaxDepth) return Error("values are nested too deeply");
    YamlValue whole{.kind = Take() == '[' ? Kind::kList : Kind::kMapping};
    const std::string close = whole.kind == Kind::kList ? "]" : "}";
    for (SkipBlank(); !TakeIf(close[0]); SkipBlank()) {
      if (AtEnd()) return Error(absl::StrCat("a '", close, "' is missing"));
      const int line = at_.line;
      YamlValue key;
      if (whole.kind == Kind::kMapping) {
        ASSIGN_OR_RETURN(key, Scalar(/*in_brackets=*/true));
        SkipBlank();
        if (!TakeIf(':')) return Error(kNoKey);
        SkipBlank();
      }
      ASSIGN_OR_RETURN(YamlValue item,
                       AtOneOf("[{") ? Brackets(depth + 1) : Scalar(/*in_brackets=*/true));
      item.key = std::move(key.text);
      item.line = line;
      whole.items.push_back(std::move(item));
      SkipBlank();
      if (!TakeIf(',') && !AtOneOf(close)) {
        return Error(absl::StrCat("expected ',' or '", close, "'"));
      }
    }
    return whole;
  }

  absl::StatusOr<YamlValue> Scalar(bool in_brackets) {
    if (AtOneOf("\"'")) return Quoted();
    if (AtEnd() || AtOneOf(",]}")) return Error("a value is missing");
    if (AtOneOf("&*!%@`|>[{") || AtWord("?") || AtWord("-")) {
      return Error("anchors, tags and the like are not supported: put text in quotes");
    }
    std::string text;
    while (Peek() != '\n' && !AtWord(":") && !(in_brackets && AtOneOf(",[]{}")) &&
           !(Peek() == '#' && (text.ends_with(' ') || text.ends_with('\t')))) {
      text += Take();
    }
    absl::StripTrailingAsciiWhitespace(&text);
    if (text == "~" || text == "null" || text == "Null" || text == "NULL") return YamlValue();
    return YamlValue{.kind = Kind::kPlain, .text = std::move(text)};
  }

  absl::StatusOr<YamlValue> Quoted() {
    const Place start = at_;
    const char quote = Take();
    std::string text;
    while (!AtEnd() && (!TakeIf(quote) || (quote == '\'' && Peek() == quote))) {
      if (Peek() == '\n') {
        const int line = at_.line;
        while (AtOneOf(" \t\n")) Take();
        text = absl::StrCat(absl::StripTrailingAsciiWhitespace(text), Folded(at_.line - line));
        continue;
      }
      if (quote == '"' && Peek() == '\\') text += Take();
      text += Take();
    }
    if (AtEnd()) {
      at_ = start;
      return Error("the quote is not closed");
    }
    if (quote == '\'') return YamlValue{.kind = Kind::kString, .text = std::move(text)};
    absl::StrReplaceAll({{"\\\n", "\\?"}, {"\n", "\\n"}, {"\t", "\\t"}}, &text);
    const auto json = nlohmann::json::parse('"' + text + '"', nullptr, /*allow_exceptions=*/false);
    if (!json.is_string()) return Error("double quotes take only JSON's escapes: use single ones");
    return YamlValue{.kind = Kind::kString, .text = json.get<std::string>()};
  }

  // The lines below '|' or '>'.
  absl::StatusOr<YamlValue> Paragraph(int indent) {
    const bool folds = Take() == '>';
    const bool strips = TakeIf('-');
    if (!SkipToLineEnd()) return Error("only |, |-, > and >- are supported");
    Take();
    std::string text;
    int margin = -1;
    int breaks = 0;
    bool was_flush = false;
    for (; !AtEnd(); ++breaks) {
      std::string_view line = text_.substr(at_.index, text_.find('\n', at_.index) - at_.index);
      const size_t size = line.size();
      const int spaces = static_cast<int>(std::min(line.find_first_not_of(' '), size));
      if (margin < 0 && spaces < size) margin = std::max(spaces, indent + 1);
      if (spaces < margin && spaces < size) break;
      if (margin >= 0 && size > margin) {
        line.remove_prefix(margin);
        const bool flush = !absl::ascii_isblank(line.front());
        absl::StrAppend(
            &text, folds && flush && was_flush ? Folded(breaks) : std::string(breaks, '\n'), line);
        was_flush = flush;
        breaks = 0;
      }
      at_.index += size;
      Take();
    }
    return YamlValue{.kind = Kind::kString, .text = strips || text.empty() ? text : text + "\n"};
  }

  const std::string_view text_;
  Place at_;
};

std::string Quote(const std::string& text) { return nlohmann::json(text).dump(); }

}  // namespace

absl::StatusOr<YamlValue> ParseYaml(std::string_view text) {
  if (!IsValidUtf8(text) || absl::StrContains(text, '\0')) {
    return absl::InvalidArgumentError("1: this is not UTF-8 text: save it as that");
  }
  std::string lines =
      absl::StrReplaceAll(absl::StripPrefix(text, "\xEF\xBB\xBF"), {{"\r\n", "\n"}, {"\r", "\n"}});
  if (!lines.ends_with('\n')) lines += '\n';
  return Parser(lines).Document();
}

std::string ToJson(const YamlValue& value) {
  if (value.kind == Kind::kNull) return "null";
  if (value.kind == Kind::kString) return Quote(value.text);
  if (value.kind == Kind::kPlain) {
    std::string lower = absl::AsciiStrToLower(value.text);
    return nlohmann::json::accept(lower) && lower != "null" ? lower : Quote(value.text);
  }
  const bool mapping = value.kind == Kind::kMapping;
  const auto append = [mapping](std::string* out, const YamlValue& item) {
    absl::StrAppend(out, mapping ? Quote(item.key) + ":" : "", ToJson(item));
  };
  return absl::StrCat(mapping ? "{" : "[", absl::StrJoin(value.items, ",", append),
                      mapping ? "}" : "]");
}

}  // namespace baton
