#include "checkpoint/rope_config.h"

#include <algorithm>
#include <cmath>
#include <optional>

#include "absl/strings/str_format.h"
#include "base/overloaded.h"
#include "checkpoint/config_fields.h"

namespace baton {
namespace {

float ReadFactor(const ConfigFields& rope, std::optional<float> fallback = {}) {
  const float factor = rope.Positive("factor", fallback);
  if (factor < 1) rope.Refuse("factor", "must be at least 1");
  return factor;
}

Llama3Scaling ReadLlama3(const ConfigFields& rope, int original_positions) {
  const Llama3Scaling scaling = {
      .factor = ReadFactor(rope),
      .low_freq_factor = rope.Positive("low_freq_factor"),
      .high_freq_factor = rope.Positive("high_freq_factor"),
      .original_max_position_embeddings = original_positions,
  };
  if (scaling.high_freq_factor <= scaling.low_freq_factor) {
    rope.Refuse("high_freq_factor", "must be above low_freq_factor");
  }
  return scaling;
}

YarnScaling ReadYarn(const ConfigFields& rope, int original_positions, int positions) {
  YarnScaling scaling = {
      .factor =
          ReadFactor(rope, static_cast<float>(positions) / static_cast<float>(original_positions)),
      .beta_fast = rope.Positive("beta_fast", 32),
      .beta_slow = rope.Positive("beta_slow", 1),
      .truncate = !rope.Has("truncate") || rope.Flag("truncate"),
      .original_max_position_embeddings = original_positions,
  };
  if (scaling.beta_fast < scaling.beta_slow) rope.Refuse("beta_fast", "must be at least beta_slow");
  const auto gain = [&](double weight) {
    return 0.1 * weight * std::log(double{scaling.factor}) + 1;
  };
  const float above = rope.Number("mscale", 0, 100).value_or(0);
  const float below = rope.Number("mscale_all_dim", 0, 100).value_or(0);
  const double implied = above != 0 && below != 0 ? gain(above) / gain(below) : gain(1);
  scaling.attention_factor = rope.Positive("attention_factor", static_cast<float>(implied));
  // vLLM multiplies by this one, and transformers does not know it.
  if (rope.Positive("attn_factor", 1) != 1) {
    rope.Refuse("attn_factor",
                "means different things to vLLM and transformers: give attention_factor");
  }
  return scaling;
}

}  // namespace

int RopeConfig::Context(int max_position_embeddings) const {
  double positions = max_position_embeddings;
  if (const auto* linear = std::get_if<LinearScaling>(&scaling)) positions *= linear->factor;
  if (const auto* yarn = std::get_if<YarnScaling>(&scaling)) {
    positions = double{yarn->factor} * yarn->original_max_position_embeddings;
  }
  return static_cast<int>(std::clamp<double>(std::round(positions), 1, kMaxPositions));
}

std::string RopeConfig::ToString() const {
  // The bindings stop compiling when a struct gains a field, so that none is forgotten.
  const auto describe =
      Overloaded{[](const LinearScaling& linear) {
                   const auto [factor] = linear;
                   return absl::StrFormat("linear %a", factor);
                 },
                 [](const Llama3Scaling& llama3) {
                   const auto [factor, low, high, original] = llama3;
                   return absl::StrFormat("llama3 %a %a %a %d", factor, low, high, original);
                 },
                 [](const YarnScaling& yarn) {
                   const auto [factor, fast, slow, truncate, attention, original] = yarn;
                   return absl::StrFormat("yarn %a %a %a %d %a %d", factor, fast, slow, truncate,
                                          attention, original);
                 }};
  return absl::StrFormat("%a %s", theta, std::visit(describe, scaling));
}

// transformers 4 writes rope_theta beside rope_scaling, and 5 puts everything in rope_parameters.
RopeConfig ReadRopeConfig(const ConfigFields& fields, int max_position_embeddings) {
  const ConfigFields parameters = fields.Object("rope_parameters");
  const std::string key = fields.Has("rope_scaling") ? "rope_scaling" : "rope_parameters";
  const ConfigFields rope = fields.Object(key);
  for (const ConfigFields& place : {fields, rope}) {
    if (place.Positive("partial_rotary_factor", 1) != 1) {
      place.Refuse("partial_rotary_factor", "must be 1: Baton rotates whole heads");
    }
  }

  // Model cards say to add rope_scaling for YaRN, also to a file that has rope_parameters.
  const ConfigFields& theta_place = rope.Has("rope_theta")     ? rope
                                    : fields.Has("rope_theta") ? fields
                                                               : parameters;
  RopeConfig config = {.theta = theta_place.Positive("rope_theta", 10000)};
  if (config.theta <= 1) theta_place.Refuse("rope_theta", "must be above 1");

  const std::string original_key = "original_max_position_embeddings";
  const auto original_positions = [&] {
    return (fields.Has(original_key) ? fields : rope)
        .Count(original_key, kMaxPositions, max_position_embeddings);
  };
  const std::string type_key = rope.Has("type") && !rope.Has("rope_type") ? "type" : "rope_type";
  const bool plain = !fields.Has(key) || (rope.Has("rope_theta") && !rope.Has("factor"));
  const std::string type = plain ? rope.Text(type_key, "default") : rope.Text(type_key);
  if (type == "linear") {
    config.scaling = LinearScaling{ReadFactor(rope)};
  } else if (type == "llama3") {
    config.scaling = ReadLlama3(rope, original_positions());
  } else if (type == "yarn") {
    config.scaling = ReadYarn(rope, original_positions(), max_position_embeddings);
  } else if (type != "default") {
    rope.RefuseText(type_key, type, "default, linear, llama3 and yarn");
  }
  return config;
}

}  // namespace baton
