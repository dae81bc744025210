#include "router/openai/json_view.h"

#include <cmath>
#include <nlohmann/json.hpp>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"

namespace baton {
namespace {

// Takes the parser's events, and keeps nothing but the reason for a refusal.
class Checker final : public nlohmann::json::json_sax_t {
 public:
  bool null() override { return true; }
  bool boolean(bool /*value*/) override { return true; }
  bool number_integer(number_integer_t /*value*/) override { return true; }
  bool number_unsigned(number_unsigned_t /*value*/) override { return true; }
  bool number_float(number_float_t /*value*/, const string_t& /*text*/) override { return true; }
  bool string(string_t& /*value*/) override { return true; }
  bool binary(binary_t& /*value*/) override { return true; }
  bool key(string_t& /*name*/) override { return true; }
  bool start_object(size_t /*size*/) override { return Nest(1); }
  bool end_object() override { return Nest(-1); }
  bool start_array(size_t /*size*/) override { return Nest(1); }
  bool end_array() override { return Nest(-1); }

  bool parse_error(size_t /*position*/, const std::string& /*token*/,
                   const nlohmann::json::exception& error) override {
    // Without the library's error number, and without the text that it quotes.
    std::string_view reason = error.what();
    reason.remove_prefix(reason.find(' ') + 1);
    reason = reason.substr(0, std::min(reason.find("; last read"), kMaxReasonBytes));
    problem_ = absl::StrCat("is not valid JSON: ", reason);
    return false;
  }

  const std::string& problem() const { return problem_; }

 private:
  static constexpr size_t kMaxReasonBytes = 300;

  bool Nest(int step) {
    depth_ += step;
    if (depth_ <= kMaxJsonDepth) return true;
    problem_ = absl::StrCat("is nested more than ", kMaxJsonDepth, " levels deep");
    return false;
  }

  int depth_ = 0;
  std::string problem_;
};

// Of the valid value at the front of `text`.
size_t ValueLength(std::string_view text) {
  if (text[0] != '"' && text[0] != '[' && text[0] != '{') return text.find_first_of(",]} \t\r\n");
  size_t at = 0;
  int depth = 0;
  do {
    if (text[at] == '"') {
      for (++at; text[at] != '"'; ++at) at += text[at] == '\\';
    } else {
      depth += (text[at] == '[' || text[at] == '{') - (text[at] == ']' || text[at] == '}');
    }
    ++at;
  } while (depth > 0);
  return at;
}

}  // namespace

absl::StatusOr<JsonView> JsonView::ParseObject(std::string_view text, std::string_view source) {
  Checker checker;
  if (!nlohmann::json::sax_parse(text, &checker)) {
    return absl::InvalidArgumentError(absl::StrCat(source, " ", checker.problem()));
  }
  const JsonView view(absl::StripAsciiWhitespace(absl::StripPrefix(text, "\xEF\xBB\xBF")));
  if (view.is_object()) return view;
  return absl::InvalidArgumentError(absl::StrCat(source, " must hold a JSON object"));
}

double JsonView::Number() const {
  double number = 0;
  return absl::SimpleAtod(text_, &number) ? number : NAN;
}

std::optional<int64_t> JsonView::Integer() const {
  if (!is_number()) return std::nullopt;
  if (int64_t number = 0; absl::SimpleAtoi(text_, &number)) return number;
  // Some clients write every number with a fraction. Past 2^53 that form has lost digits.
  const double real = Number();
  if (real != std::trunc(real) || std::abs(real) > 0x1p53) return std::nullopt;
  return static_cast<int64_t>(real);
}

std::string JsonView::String() const {
  if (text_.find('\\') == std::string_view::npos) {
    return std::string(text_.substr(1, text_.size() - 2));
  }
  return std::move(nlohmann::json::parse(text_).get_ref<std::string&>());
}

JsonView::Iterator JsonView::begin() const { return Iterator(text_.substr(1)); }

void JsonView::ForEachMember(absl::FunctionRef<bool(std::string, JsonView)> visit) const {
  // To the iterator, an object is a list of names and values in turn.
  for (Iterator next = begin(); next != end(); ++next) {
    const JsonView name = *next;
    ++next;
    if (!visit(name.String(), *next)) return;
  }
}

void JsonView::Iterator::operator++() {
  rest_.remove_prefix(rest_.find_first_not_of(",: \t\r\n"));
  item_ = rest_.substr(0, rest_[0] == ']' || rest_[0] == '}' ? 0 : ValueLength(rest_));
  rest_.remove_prefix(item_.size());
}

}  // namespace baton
