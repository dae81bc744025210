// How a model turns queries and keys by their position.
#pragma once

#include <string>
#include <variant>

namespace baton {

class ConfigFields;

inline constexpr int kMaxPositions = 1 << 24;  // The last that a float holds exactly.

// Slows every rotation.
struct LinearScaling {
  float factor = 1;
};

// Llama 3's stretching of the slow rotations.
struct Llama3Scaling {
  float factor = 0;
  float low_freq_factor = 0;
  float high_freq_factor = 0;
  int original_max_position_embeddings = 0;
};

// Slows the pairs that turn fewer than `beta_slow` times within the original context, keeps those
// that turn more than `beta_fast` times, and blends those between by their index.
struct YarnScaling {
  float factor = 0;
  float beta_fast = 0;
  float beta_slow = 0;
  bool truncate = true;  // The blend begins and ends at whole indices.
  float attention_factor = 0;
  int original_max_position_embeddings = 0;
};

struct RopeConfig {
  // The context of a model whose config gives `max_position_embeddings`, as vLLM counts it: people
  // add linear or YaRN scaling to a config and leave that field alone.
  int Context(int max_position_embeddings) const;

  // Every field, exactly.
  std::string ToString() const;

  float theta = 0;
  std::variant<LinearScaling, Llama3Scaling, YarnScaling> scaling;  // None is linear, by 1.
};

// Errors are left in `fields`, which is the top of the config.
RopeConfig ReadRopeConfig(const ConfigFields& fields, int max_position_embeddings);

}  // namespace baton
