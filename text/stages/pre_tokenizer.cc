#include "text/stages/pre_tokenizer.h"

#include <utf8proc.h>

#include <algorithm>
#include <string>

#include "absl/strings/str_replace.h"
#include "base/overloaded.h"
#include "base/status.h"
#include "text/stages/byte_level.h"
#include "text/utf8.h"

namespace baton {
namespace {

using Next = absl::FunctionRef<absl::Status(std::string_view)>;

absl::Status Apply(const SplitStep& step, std::string_view piece, Next next) {
  for (size_t from = 0; from < piece.size();) {
    ASSIGN_OR_RETURN(const std::string_view match, step.pattern.Find(piece, from));
    const size_t start = match.data() - piece.data();
    if (step.keep_gaps) RETURN_IF_ERROR(next(piece.substr(from, start - from)));
    RETURN_IF_ERROR(next(match));
    from = start + match.size();
  }
  return absl::OkStatus();
}

// Not a pattern, because Hugging Face's digits follow a newer Unicode than its patterns do.
bool IsNumeric(char32_t code) {
  const utf8proc_category_t category = utf8proc_category(code);
  return category >= UTF8PROC_CATEGORY_ND && category <= UTF8PROC_CATEGORY_NO;
}

absl::Status Apply(DigitsStep step, std::string_view piece, Next next) {
  while (!piece.empty()) {
    const Utf8Char first = FirstChar(piece);
    const bool numeric = IsNumeric(first.code);
    std::string_view rest = piece.substr(first.size);
    if (!numeric || !step.individual) {
      rest = StripFront(rest, [&](char32_t code) { return IsNumeric(code) == numeric; });
    }
    RETURN_IF_ERROR(next(piece.substr(0, piece.size() - rest.size())));
    piece = rest;
  }
  return absl::OkStatus();
}

absl::Status Apply(PrefixSpaceStep /*step*/, std::string_view piece, Next next) {
  return piece.starts_with(' ') ? next(piece) : next(absl::StrCat(" ", piece));
}

absl::Status Apply(ByteLevelStep /*step*/, std::string_view piece, Next next) {
  std::string spelling;
  AppendByteLevelSpelling(piece, spelling);
  return next(spelling);
}

absl::Status Apply(const MetaspaceStep& step, std::string_view piece, bool starts_text, Next next) {
  using enum MetaspaceStep::Prepend;
  std::string marked = absl::StrReplaceAll(piece, {{" ", step.mark}});
  const bool prepend = step.prepend == kAlways || (step.prepend == kAtStartOfText && starts_text);
  if (prepend && !marked.starts_with(step.mark)) marked.insert(0, step.mark);
  if (!step.split) return next(marked);
  for (std::string_view rest = marked; !rest.empty();) {
    const size_t size = std::min(rest.find(step.mark, 1), rest.size());
    RETURN_IF_ERROR(next(rest.substr(0, size)));
    rest.remove_prefix(size);
  }
  return absl::OkStatus();
}

absl::Status ApplyFrom(const PreTokenizer& steps, size_t index, std::string_view piece,
                       bool starts_text, Next on_word) {
  if (piece.empty()) return absl::OkStatus();
  if (index == steps.size()) return on_word(piece);
  const auto next = [&](std::string_view part) {
    return ApplyFrom(steps, index + 1, part, /*starts_text=*/false, on_word);
  };
  return std::visit(
      Overloaded{[&](const MetaspaceStep& step) { return Apply(step, piece, starts_text, next); },
                 [&](const auto& step) { return Apply(step, piece, next); }},
      steps[index]);
}

}  // namespace

absl::Status ForEachWord(const PreTokenizer& steps, std::string_view text, bool starts_text,
                         Next on_word) {
  return ApplyFrom(steps, 0, text, starts_text, on_word);
}

}  // namespace baton
