#include "tests/wide_checkpoint.h"

#include <array>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "base/files/json_file.h"
#include "checkpoint/checkpoint.h"
#include "checkpoint/safetensors.h"
#include "tests/checkpoint_writer.h"
#include "tests/fixtures/fixtures.h"

namespace baton {
namespace {

// The MTP head has as many as the last layer.
constexpr std::array kKvHeads = {4, 1, 2, 4, 1, 2, 4, 2};

// How many times the tensor's rows are repeated.
int Copies(const std::string& name) {
  if (absl::StrContains(name, "q_proj")) return 2;
  if (!absl::StrContains(name, "k_proj") && !absl::StrContains(name, "v_proj")) return 1;
  for (int layer = 0; layer < kKvHeads.size(); ++layer) {
    if (name.starts_with(absl::StrCat("model.layers.", layer, "."))) return kKvHeads[layer];
  }
  return kKvHeads.back();
}

// Each row twice at half its size, which is exact.
std::vector<Bf16> SplitColumns(std::span<const Bf16> values, size_t cols) {
  std::vector<Bf16> split(2 * values.size());
  for (size_t i = 0; i < split.size(); ++i) {
    split[i] = ToBf16(ToFloat(values[i / (2 * cols) * cols + i % cols]) / 2);
  }
  return split;
}

}  // namespace

absl::Status WriteWideMimo(const TempFolder& folder) {
  const std::string source = FixturePath("mimo");
  RETURN_IF_ERROR(CopyTextFiles(source, folder));
  ASSIGN_OR_RETURN(nlohmann::json config, ReadJsonFile(source + "/config.json"));
  config["num_attention_heads"] = 4;
  config["num_key_value_heads_per_layer"] = kKvHeads;
  folder.Write("config.json", config.dump());

  ASSIGN_OR_RETURN(const Checkpoint checkpoint, Checkpoint::Open({.model = source}));
  ASSIGN_OR_RETURN(const auto weights, checkpoint.OpenWeights());
  ASSIGN_OR_RETURN(const StoredTensors tensors, ReadSafetensors(source + "/model.safetensors"));
  SafetensorsWriter writer;
  for (const auto& [name, tensor] : tensors) {
    ASSIGN_OR_RETURN(const WeightArray array, weights->Read(name, tensor.shape));
    WeightShape shape = tensor.shape;
    std::vector<Bf16> values;
    if (name.ends_with("o_proj.weight")) {
      values = SplitColumns(array.values, shape[1]);
      shape[1] *= 2;
    } else {
      for (int copy = 0; copy < Copies(name); ++copy) {
        values.insert(values.end(), array.values.begin(), array.values.end());
      }
      shape[0] *= Copies(name);
    }
    writer.Add(name, "BF16", shape, Bytes<Bf16>(values));
  }
  folder.Write("model.safetensors", writer.File());
  return absl::OkStatus();
}

}  // namespace baton
