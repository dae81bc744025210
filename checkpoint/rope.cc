#include "checkpoint/rope.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <variant>

namespace baton {
namespace {

// One of a head's pairs of coordinates.
struct Pair {
  int index;
  float period;  // Positions to a radian, before any scaling.
};

float Frequency(Pair pair, const LinearScaling& scaling, const ModelConfig& /*config*/) {
  return 1 / pair.period / scaling.factor;
}

// Pairs that turn many times within the original context keep their speed, those that turn few
// times slow down by `factor`, and those between are blended.
float Frequency(Pair pair, const Llama3Scaling& scaling, const ModelConfig& /*config*/) {
  const float frequency = 1 / pair.period;
  const float wavelength = 1 / frequency * (2 * std::numbers::pi_v<float>);
  const float turns = 1 / wavelength * static_cast<float>(scaling.original_max_position_embeddings);
  if (turns > scaling.high_freq_factor) return frequency;
  if (turns < scaling.low_freq_factor) return frequency / scaling.factor;
  const float kept =
      (turns - scaling.low_freq_factor) / (scaling.high_freq_factor - scaling.low_freq_factor);
  return (1 - kept) * frequency / scaling.factor + kept * frequency;
}

float Frequency(Pair pair, const YarnScaling& scaling, const ModelConfig& config) {
  const auto index_that_turns = [&](double turns) {
    const double period = scaling.original_max_position_embeddings / (turns * 2 * std::numbers::pi);
    return config.head_size * std::log(period) / (2 * std::log(double{config.rope.theta}));
  };
  double first = index_that_turns(scaling.beta_fast);
  double last = index_that_turns(scaling.beta_slow);
  first = std::max(scaling.truncate ? std::floor(first) : first, 0.0);
  last = std::min(scaling.truncate ? std::ceil(last) : last, config.head_size - 1.0);
  if (first == last) last += 0.001;
  const float ramp = (static_cast<float>(pair.index) - static_cast<float>(first)) /
                     static_cast<float>(last - first);
  const float kept = 1 - std::clamp(ramp, 0.0F, 1.0F);
  return 1 / (scaling.factor * pair.period) * (1 - kept) + 1 / pair.period * kept;
}

}  // namespace

std::vector<float> RopeFrequencies(const ModelConfig& config) {
  std::vector<float> frequencies(config.head_size / 2);
  for (int i = 0; i < frequencies.size(); ++i) {
    // In double, so that the float does not depend on the C library of the host.
    const double period = std::pow(double{config.rope.theta}, 2.0 * i / config.head_size);
    const Pair pair = {.index = i, .period = static_cast<float>(period)};
    frequencies[i] = std::visit(
        [&](const auto& scaling) { return Frequency(pair, scaling, config); }, config.rope.scaling);
  }
  return frequencies;
}

float RopeAmplitude(const ModelConfig& config) {
  const auto* yarn = std::get_if<YarnScaling>(&config.rope.scaling);
  return yarn == nullptr ? 1 : yarn->attention_factor;
}

}  // namespace baton
