// The simulator's only source of chance. The standard distributions differ from one library to the
// next, and a seed must mean the same run everywhere.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <iterator>

#include "base/clock.h"

namespace baton::sim {

inline uint64_t Mix(uint64_t a, uint64_t b) {
  const uint64_t product = (a * 31 + b + 1) * 0x9e3779b97f4a7c15;
  return product ^ (product >> 29);
}

class Random {
 public:
  explicit Random(uint64_t seed) : stream_(Mix(Mix(seed, 0), 0)) {}

  uint64_t Bits() { return Mix(Mix(stream_, ++count_), stream_); }
  bool OneIn(int cases) { return Bits() % cases == 0; }

  // Both ends are included.
  int Between(int low, int high) { return low + static_cast<int>(Bits() % (high - low + 1)); }
  Duration Between(Duration low, Duration high) {
    return low + Duration(Bits() % ((high - low).count() + 1));
  }

  template <typename Range>
  auto& Pick(Range& range) {
    return *std::next(std::begin(range), Bits() % std::size(range));
  }
  template <typename T>
  T Pick(std::initializer_list<T> values) {
    return values.begin()[Bits() % values.size()];
  }

 private:
  uint64_t stream_;
  uint64_t count_ = 0;
};

}  // namespace baton::sim
