#include "model/rank.h"

#include <string_view>

#include "absl/strings/str_cat.h"

namespace baton {

absl::Status CheckDivides(const RankLayout& layout, const ModelConfig& config) {
  const auto refuse = [&](std::string_view problem) {
    return absl::InvalidArgumentError(
        absl::StrCat("--tensor-parallel-size ", layout.tensor, " ", problem));
  };
  if (config.num_heads % layout.tensor != 0) {
    return refuse(absl::StrCat("does not divide num_attention_heads, ", config.num_heads));
  }
  for (int layer = 0; layer < config.num_layers; ++layer) {
    if (layout.Divides(config.num_heads, config.kv_heads[layer])) continue;
    return refuse(absl::StrCat("is neither a divisor nor a multiple of num_key_value_heads, ",
                               config.kv_heads[layer], " in layer ", layer));
  }
  if (config.hidden_size % (4 * layout.tensor) != 0) {
    return refuse(absl::StrCat("does not divide a quarter of hidden_size, ", config.hidden_size));
  }
  return absl::OkStatus();
}

}  // namespace baton
