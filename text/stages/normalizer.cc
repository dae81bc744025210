#include "text/stages/normalizer.h"

#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <utility>
#include <vector>

#include "absl/log/check.h"
#include "text/utf8.h"

namespace baton {
namespace {

// Makes a new text from an old one, front to back, and moves spans from the one to the other.
class Rewriter {
 public:
  Rewriter(std::string_view text, std::span<TextSpan> spans)
      : text_(text), to_begin_(spans), to_end_(spans) {
    out_.reserve(text.size());
  }

  std::string_view rest() const { return text_.substr(taken_); }

  void Keep(size_t size) { Take(size, rest().substr(0, size), /*kept=*/true); }
  void Replace(size_t size, std::string_view with) { Take(size, with, /*kept=*/false); }

  std::string Finish() && {
    Keep(rest().size());
    return std::move(out_);
  }

 private:
  void Take(size_t size, std::string_view with, bool kept) {
    const size_t end = taken_ + size;
    for (; !to_begin_.empty() && to_begin_[0].begin < end; to_begin_ = to_begin_.subspan(1)) {
      to_begin_[0].begin = out_.size() + (kept ? to_begin_[0].begin - taken_ : 0);
    }
    for (; !to_end_.empty() && to_end_[0].end <= end; to_end_ = to_end_.subspan(1)) {
      to_end_[0].end = out_.size() + (kept ? to_end_[0].end - taken_ : with.size());
    }
    taken_ = end;
    out_ += with;
  }

  std::string_view text_;
  size_t taken_ = 0;
  std::string out_;
  // The spans whose begin, or whose end, is still a place in `text_`.
  std::span<TextSpan> to_begin_;
  std::span<TextSpan> to_end_;
};

using Codes = std::vector<utf8proc_int32_t>;

// Hugging Face normalizes by Unicode 9, so it leaves newer characters alone. These ranges hold all
// that normalization acts on in Unicode 10 to 17, and none that it acts on in Unicode 9.
struct Range {
  char32_t first;
  char32_t last;
};
constexpr Range kNewerThanUnicode9[] = {
    {0x7FD, 0x7FD},     {0x897, 0x8D3},     {0x9FE, 0x9FE},     {0xC3C, 0xC3C},
    {0xD3B, 0xD3C},     {0xEBA, 0xEBA},     {0x1715, 0x1715},   {0x1ABF, 0x1AEB},
    {0x1DF6, 0x1DFA},   {0xA82C, 0xA82C},   {0x105C9, 0x105E4}, {0x10D24, 0x10F85},
    {0x11070, 0x11070}, {0x1133B, 0x1133B}, {0x11382, 0x113D0}, {0x1145E, 0x1145E},
    {0x11839, 0x11A99}, {0x11D42, 0x1612F}, {0x16D63, 0x16FF1}, {0x1E08F, 0x1E6F5},
};

bool IsNewerThanUnicode9(char32_t code) {
  if (code < kNewerThanUnicode9[0].first) return false;
  const Range* range = std::ranges::lower_bound(kNewerThanUnicode9, code, {}, &Range::last);
  return range != std::end(kNewerThanUnicode9) && range->first <= code;
}

bool MayJoinPrevious(char32_t code) {
  constexpr char32_t kFirstMark = 0x300;
  return code >= kFirstMark && !IsNewerThanUnicode9(code);
}

int CombiningClass(utf8proc_int32_t code) { return utf8proc_get_property(code)->combining_class; }

void AppendDecomposed(char32_t code, Codes& codes) {
  std::array<utf8proc_int32_t, 4> parts;
  const auto count =
      utf8proc_decompose_char(code, parts.data(), parts.size(), UTF8PROC_DECOMPOSE, nullptr);
  CHECK(count >= 0 && count <= parts.size());
  codes.insert(codes.end(), parts.begin(), parts.begin() + count);
}

// utf8proc's own ordering is quadratic in the length of a run of marks.
void OrderMarks(Codes& codes) {
  for (auto run = codes.begin(); run != codes.end();) {
    const auto end = std::find_if_not(run + 1, codes.end(), CombiningClass);
    if (end - run > 1) std::ranges::stable_sort(run, end, {}, CombiningClass);
    run = end;
  }
}

void AppendNfc(std::string_view text, Codes& codes, std::string& out) {
  codes.clear();
  for (const Utf8Char next : Utf8Chars(text)) AppendDecomposed(next.code, codes);
  OrderMarks(codes);
  constexpr auto kCompose = static_cast<utf8proc_option_t>(UTF8PROC_COMPOSE | UTF8PROC_STABLE);
  codes.resize(utf8proc_normalize_utf32(codes.data(), codes.size(), kCompose));
  for (const utf8proc_int32_t code : codes) AppendUtf8(code, out);
}

void Apply(NfcStep /*step*/, Rewriter& rewriter) {
  Codes scratch;
  std::string composed;
  for (std::string_view text = rewriter.rest(); !text.empty();) {
    // One character, and those after it that may act on it or on each other.
    const Utf8Char first = FirstChar(text);
    std::string_view rest = text.substr(first.size);
    const bool inert = IsNewerThanUnicode9(first.code);
    if (!inert) rest = StripFront(rest, MayJoinPrevious);
    const std::string_view run = text.substr(0, text.size() - rest.size());
    if (!inert && run.size() > 1) {
      composed.clear();
      AppendNfc(run, scratch, composed);
      if (composed != run) {
        rewriter.Keep(rewriter.rest().size() - text.size());
        rewriter.Replace(run.size(), composed);
      }
    }
    text = rest;
  }
}

void Apply(const PrependStep& step, Rewriter& rewriter) {
  if (!rewriter.rest().empty()) rewriter.Replace(0, step.prefix);
}

void Apply(const ReplaceStep& step, Rewriter& rewriter) {
  while (true) {
    const size_t found = rewriter.rest().find(step.from);
    if (found == std::string_view::npos) return;
    rewriter.Keep(found);
    rewriter.Replace(step.from.size(), step.to);
  }
}

}  // namespace

std::string Normalize(const Normalizer& steps, std::string_view text, std::span<TextSpan> spans) {
  std::string normalized(text);
  for (const auto& any_step : steps) {
    Rewriter rewriter(normalized, spans);
    std::visit([&](const auto& step) { Apply(step, rewriter); }, any_step);
    normalized = std::move(rewriter).Finish();
  }
  return normalized;
}

}  // namespace baton
