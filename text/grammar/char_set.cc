#include "text/grammar/char_set.h"

#include <algorithm>

namespace baton::grammar {

CharSet::CharSet(std::vector<Range> ranges) {
  const auto append = [this](char32_t first, char32_t last) {
    if (first > last) return;
    if (!ranges_.empty() && first <= ranges_.back().second + 1) {
      ranges_.back().second = std::max(ranges_.back().second, last);
    } else {
      ranges_.emplace_back(first, last);
    }
  };
  std::ranges::sort(ranges);
  for (const auto& [first, last] : ranges) append(first, std::min<char32_t>(last, 0xD7FF));
  for (const auto& [first, last] : ranges) append(std::max<char32_t>(first, 0xE000), last);
}

CharSet CharSet::Of(char32_t first, char32_t last) {
  return CharSet(std::vector<Range>{{first, last}});
}

CharSet CharSet::Complement() const {
  std::vector<Range> gaps;
  char32_t next = 0;
  for (const auto& [first, last] : ranges_) {
    if (first > next) gaps.emplace_back(next, first - 1);
    next = last + 1;
  }
  gaps.emplace_back(next, kLast);
  return CharSet(std::move(gaps));
}

CharSet CharSet::Intersect(const CharSet& other) const {
  CharSet both;
  auto a = ranges_.begin();
  auto b = other.ranges_.begin();
  while (a != ranges_.end() && b != other.ranges_.end()) {
    const Range common(std::max(a->first, b->first), std::min(a->second, b->second));
    if (common.first <= common.second) both.ranges_.push_back(common);
    ++(a->second < b->second ? a : b);
  }
  return both;
}

bool CharSet::Contains(char32_t code) const {
  const auto it = std::ranges::lower_bound(ranges_, code, {}, &Range::second);
  return it != ranges_.end() && it->first <= code;
}

}  // namespace baton::grammar
