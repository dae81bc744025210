#pragma once

#include <utility>
#include <vector>

namespace baton::grammar {

// A set of Unicode scalar values: it never holds a surrogate.
class CharSet {
 public:
  static constexpr char32_t kLast = 0x10FFFF;
  using Range = std::pair<char32_t, char32_t>;  // With both ends.

  CharSet() = default;
  // The ranges may overlap, in any order.
  explicit CharSet(std::vector<Range> ranges);
  static CharSet Of(char32_t first, char32_t last);
  static CharSet Of(char32_t code) { return Of(code, code); }
  static CharSet All() { return Of(0, kLast); }

  CharSet Complement() const;
  CharSet Intersect(const CharSet& other) const;
  bool Contains(char32_t code) const;

  // In order, and with gaps between them.
  const std::vector<Range>& ranges() const { return ranges_; }
  bool empty() const { return ranges_.empty(); }
  bool operator==(const CharSet&) const = default;

 private:
  std::vector<Range> ranges_;
};

}  // namespace baton::grammar
