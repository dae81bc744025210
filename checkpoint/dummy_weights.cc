#include "checkpoint/dummy_weights.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <string_view>

#include "checkpoint/computed_array.h"
#include "checkpoint/digest.h"

namespace baton {
namespace {

struct Distribution {
  float mean = 0;
  float deviation = 0;
};

Distribution DistributionOf(std::string_view name, const WeightShape& shape) {
  if (name.ends_with(".bias")) return {0, 0.1F};
  // Mixed signs, or tied embeddings would make each token predict itself.
  if (name == "model.norm.weight") return {0, 1};
  if (shape.size() < 2) return {1, 0.1F};  // A norm.
  // At a gain of 1, a product's outputs are as large as its inputs.
  float gain = 1;
  if (name.ends_with("embed_tokens.weight") || name.ends_with("lm_head.weight")) gain = 2;
  // Random attention averages the context. At full strength it makes all positions alike.
  if (name.ends_with("o_proj.weight")) gain = 0.25F;
  return {0, gain / std::sqrt(static_cast<float>(shape.back()))};
}

// A uniform distribution, as one value for each random byte.
using Levels = std::array<Bf16, 256>;

Levels LevelsOf(Distribution distribution) {
  const float reach = std::numbers::sqrt3_v<float> * distribution.deviation;
  Levels levels;
  for (int i = 0; i < levels.size(); ++i) {
    levels[i] = ToBf16(distribution.mean + reach * (static_cast<float>(i) - 127.5F) / 128);
  }
  return levels;
}

// SplitMix64 as a function of the index, so that threads may start anywhere in a tensor.
uint64_t RandomBytes(uint64_t seed, uint64_t index) {
  uint64_t bits = seed + index * 0x9e3779b97f4a7c15;
  bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
  return bits ^ (bits >> 31);
}

void Fill(const Levels& levels, uint64_t seed, size_t first, std::span<Bf16> run) {
  for (size_t i = 0; i < run.size();) {
    const size_t skipped = (first + i) % 8;
    uint64_t bytes = RandomBytes(seed, (first + i) / 8) >> (8 * skipped);
    for (const size_t end = std::min(run.size(), i + 8 - skipped); i < end; ++i, bytes >>= 8) {
      run[i] = levels[bytes & 0xff];
    }
  }
}

class DummyWeights final : public Weights {
 public:
  absl::StatusOr<WeightArray> ReadWindow(const std::string& name, const WeightShape& shape,
                                         Window window) const override {
    const Levels levels = LevelsOf(DistributionOf(name, shape));
    const uint64_t seed = Hash(name);
    return ComputedWindow(
        shape, window, [&](size_t first, std::span<Bf16> run) { Fill(levels, seed, first, run); });
  }

  bool IsFp8(const std::string& /*name*/) const override { return false; }

  absl::StatusOr<Fp8Array> ReadFp8(const std::string& name, const WeightShape& /*shape*/,
                                   Window /*window*/) const override {
    return absl::NotFoundError("random weights have no FP8 tensor " + name);
  }

  absl::StatusOr<std::vector<float>> ReadScales(const std::string& /*name*/,
                                                int count) const override {
    return std::vector<float>(count, 1);
  }

  absl::StatusOr<std::vector<int64_t>> ReadIntegers(const std::string& /*name*/,
                                                    int64_t size) const override {
    return std::vector<int64_t>(size);
  }

  bool Has(const std::string& /*name*/) const override { return false; }

  // The number goes up whenever the values change.
  std::vector<std::string> TensorDigests(int part, int /*parts*/) const override {
    return std::vector<std::string>(part == 0 ? 1 : 0, "dummy weights 1");
  }
};

}  // namespace

std::unique_ptr<Weights> NewDummyWeights() { return std::make_unique<DummyWeights>(); }

}  // namespace baton
