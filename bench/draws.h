// Seeded randomness that is the same with every C++ library, which the standard distributions are
// not.
#pragma once

#include <cstdint>
#include <random>

namespace baton::bench {

class Draws {
 public:
  enum class Purpose { kArrivals, kLengths, kNames, kTokens };

  Draws(int seed, Purpose purpose, uint64_t key = 0) {
    std::seed_seq words{static_cast<uint32_t>(seed), static_cast<uint32_t>(purpose),
                        static_cast<uint32_t>(key), static_cast<uint32_t>(key >> 32)};
    engine_.seed(words);
  }

  int Below(int limit) { return static_cast<int>(engine_() % limit); }
  // In [0, 1).
  double Fraction() { return static_cast<double>(engine_() >> 11) * 0x1p-53; }

 private:
  std::mt19937_64 engine_;
};

}  // namespace baton::bench
