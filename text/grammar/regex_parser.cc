#include "text/grammar/regex_parser.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "base/status.h"
#include "text/grammar/budget.h"
#include "text/utf8.h"

namespace baton::grammar {
namespace {

constexpr int kMaxDepth = 100;
constexpr size_t kMaxPatternBytes = 65536;

using Kind = Regex::Kind;
using Ranges = std::vector<CharSet::Range>;

absl::Status Unsupported(std::string_view what) {
  return absl::InvalidArgumentError(absl::StrCat(what, " is not supported"));
}

// What \d or \w stands for.
std::optional<CharSet> NamedClass(char letter) {
  if (letter == 'd') return CharSet::Of('0', '9');
  if (letter == 'w') return CharSet(Ranges{{'0', '9'}, {'A', 'Z'}, {'_', '_'}, {'a', 'z'}});
  return std::nullopt;
}

// Dialects disagree on these two. The wide set has what any of them includes, the other what all
// do.
CharSet LineEnds(bool wide) {
  return wide ? CharSet(Ranges{{'\n', '\n'}, {'\r', '\r'}, {0x2028, 0x2029}}) : CharSet::Of('\n');
}
CharSet Spaces(bool wide) {
  if (!wide) return CharSet(Ranges{{'\t', '\r'}, {' ', ' '}});
  Ranges spaces = {{'\t', '\r'}, {0x1C, ' '}, {0x2000, 0x200A}, {0x2028, 0x2029}};
  for (const char32_t code : {0x85, 0xA0, 0x1680, 0x202F, 0x205F, 0x3000, 0xFEFF}) {
    spaces.emplace_back(code, code);
  }
  return CharSet(std::move(spaces));
}

std::optional<char32_t> OnlyChar(const CharSet& chars) {
  if (chars.ranges().size() != 1) return std::nullopt;
  const auto [first, last] = chars.ranges().front();
  return first == last ? std::optional(first) : std::nullopt;
}

class Parser {
 public:
  explicit Parser(std::string_view pattern) : rest_(pattern) {}

  absl::StatusOr<Regex> Whole() {
    ASSIGN_OR_RETURN(Regex regex, Alternatives(0));
    if (!rest_.empty()) return absl::InvalidArgumentError("a ) closes nothing");
    return regex;
  }

 private:
  bool Take(std::string_view prefix) { return absl::ConsumePrefix(&rest_, prefix); }

  char32_t TakeChar() {
    const Utf8Char next = FirstChar(rest_);
    rest_.remove_prefix(next.size);
    return next.code;
  }

  absl::StatusOr<Regex> Alternatives(int depth) {
    if (depth > kMaxDepth) return Unsupported(absl::StrCat("nesting past ", kMaxDepth, " groups"));
    Regex choice{.kind = Kind::kAlternatives};
    do {
      Regex& sequence = choice.parts.emplace_back();
      while (!rest_.empty() && rest_.front() != '|' && rest_.front() != ')') {
        ASSIGN_OR_RETURN(Regex atom, Atom(depth));
        ASSIGN_OR_RETURN(sequence.parts.emplace_back(), Quantified(std::move(atom)));
      }
    } while (Take("|"));
    if (choice.parts.size() == 1) return std::move(choice.parts.front());
    return choice;
  }

  absl::StatusOr<Regex> Atom(int depth) {
    if (Take("^") || Take("\\A")) return Regex{.kind = Kind::kStart};
    if (Take("$") || Take("\\Z") || Take("\\z")) return Regex{.kind = Kind::kEnd};
    if (Take("(")) return Group(depth);
    if (TakeCounts()) return absl::InvalidArgumentError("a quantifier has nothing to repeat");
    if (rest_.starts_with("{,")) return Unsupported("the quantifier {,n}");
    Regex atom{.kind = Kind::kChars};
    ASSIGN_OR_RETURN(atom.chars, Take(".")   ? LineEnds(!negated_).Complement()
                                 : Take("[") ? Class()
                                             : Member());
    return atom;
  }

  absl::StatusOr<Regex> Group(int depth) {
    Regex group;
    if (Take("?=")) {
      group.kind = Kind::kLookahead;
    } else if (Take("?!")) {
      group.kind = Kind::kNegativeLookahead;
    } else if (Take("?<=") || Take("?<!")) {
      return Unsupported("lookbehind");
    } else if (Take("?<") || Take("?P<")) {
      rest_.remove_prefix(std::min(rest_.size(), rest_.find('>')));
      Take(">");
    } else if (!Take("?:") && Take("?")) {
      return Unsupported(absl::StrCat("the group (?", ToValidUtf8(rest_.substr(0, 1))));
    }
    negated_ ^= group.kind == Kind::kNegativeLookahead;
    ASSIGN_OR_RETURN(group.parts.emplace_back(), Alternatives(depth + 1));
    negated_ ^= group.kind == Kind::kNegativeLookahead;
    if (!Take(")")) return absl::InvalidArgumentError("a ( is not closed");
    return group;
  }

  absl::StatusOr<Regex> Quantified(Regex atom) {
    const std::optional<std::pair<int, int>> counts = TakeCounts();
    if (!counts) return atom;
    if (counts->first > counts->second) return absl::InvalidArgumentError("{m,n} has m above n");
    if (Take("+")) return Unsupported("a possessive quantifier");
    Take("?");  // Laziness changes where a match ends, and not which texts have one.
    Regex repeat{.kind = Kind::kRepeat, .min = counts->first, .max = counts->second};
    repeat.parts.push_back(std::move(atom));
    return repeat;
  }

  // A brace that begins no quantifier is an ordinary character.
  std::optional<std::pair<int, int>> TakeCounts() {
    if (Take("*")) return std::pair(0, kUnbounded);
    if (Take("+")) return std::pair(1, kUnbounded);
    if (Take("?")) return std::pair(0, 1);
    const std::string_view before = rest_;
    if (const std::optional<int> min = Take("{") ? TakeCount() : std::nullopt) {
      const int max = Take(",") ? TakeCount().value_or(kUnbounded) : *min;
      if (Take("}")) return std::pair(*min, max);
    }
    rest_ = before;
    return std::nullopt;
  }

  std::optional<int> TakeCount() {
    const std::string_view digits = rest_.substr(0, rest_.find_first_not_of("0123456789"));
    if (digits.empty()) return std::nullopt;
    rest_.remove_prefix(digits.size());
    int count = 0;
    return absl::SimpleAtoi(digits, &count) ? std::min(count, kUnbounded - 1) : kUnbounded - 1;
  }

  absl::StatusOr<CharSet> Class() {
    const bool negated = Take("^");
    negated_ ^= negated;
    Ranges ranges;
    do {
      if (rest_.empty()) return absl::InvalidArgumentError("a [ is not closed");
      if (rest_.starts_with("[:")) return Unsupported("a POSIX class");
      ASSIGN_OR_RETURN(CharSet member, Member());
      if (const auto first = OnlyChar(member);
          first && rest_.size() > 1 && !rest_.starts_with("-]") && Take("-")) {
        ASSIGN_OR_RETURN(const CharSet end, Member());
        const std::optional<char32_t> last = OnlyChar(end);
        if (!last || *last < *first) return absl::InvalidArgumentError("a range is out of order");
        member = CharSet::Of(*first, *last);
      }
      ranges.insert(ranges.end(), member.ranges().begin(), member.ranges().end());
    } while (!Take("]"));
    negated_ ^= negated;
    const CharSet chars(std::move(ranges));
    return negated ? chars.Complement() : chars;
  }

  // A character or an escape.
  absl::StatusOr<CharSet> Member() {
    if (!Take("\\")) return CharSet::Of(TakeChar());
    if (rest_.empty()) return absl::InvalidArgumentError("a \\ escapes nothing");
    const char letter = rest_.front();
    const char32_t code = TakeChar();
    if (!absl::ascii_isalnum(letter)) return CharSet::Of(code);
    if (letter == 's') return Spaces(negated_);
    if (letter == 'S') return Spaces(!negated_).Complement();
    if (const auto named = NamedClass(absl::ascii_tolower(letter))) {
      return absl::ascii_isupper(letter) ? named->Complement() : *named;
    }
    if (const size_t i = std::string_view("tnvfr").find(letter); i != std::string_view::npos) {
      return CharSet::Of('\t' + i);
    }
    if (letter == 'x' || letter == 'u') return Hex(letter == 'x' ? 2 : 4);
    return Unsupported(absl::StrCat("the escape \\", std::string_view(&letter, 1)));
  }

  absl::StatusOr<CharSet> Hex(size_t size) {
    const std::string_view digits = rest_.substr(0, size);
    uint32_t code = 0;
    if (digits.size() < size || !std::ranges::all_of(digits, absl::ascii_isxdigit) ||
        !absl::SimpleHexAtoi(digits, &code)) {
      return absl::InvalidArgumentError("an escape lacks its hexadecimal digits");
    }
    rest_.remove_prefix(size);
    CharSet chars = CharSet::Of(code);
    if (chars.empty()) return Unsupported("an escaped surrogate");
    return chars;
  }

  std::string_view rest_;
  // A larger set here takes fewer texts. Sets are chosen so that every dialect agrees to a text.
  bool negated_ = false;
};

}  // namespace

absl::StatusOr<Regex> ParseRegex(std::string_view pattern) {
  if (pattern.size() > kMaxPatternBytes) {
    return absl::InvalidArgumentError(absl::StrCat("longer than ", kMaxPatternBytes, " bytes"));
  }
  if (!IsValidUtf8(pattern)) return absl::InvalidArgumentError("not valid UTF-8");
  return Parser(pattern).Whole();
}

}  // namespace baton::grammar
