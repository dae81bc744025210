#include "tests/fp8_checkpoint.h"

#include <nlohmann/json.hpp>
#include <span>

#include "base/files/json_file.h"
#include "base/status.h"
#include "checkpoint/checkpoint.h"
#include "checkpoint/quantize.h"
#include "checkpoint/safetensors.h"
#include "tests/checkpoint_writer.h"
#include "tests/fixtures/fixtures.h"

namespace baton {

using nlohmann::json;

absl::Status WriteFp8Checkpoint(const Fp8Recipe& recipe, const TempFolder& folder) {
  const std::string source = FixturePath(recipe.fixture);
  RETURN_IF_ERROR(CopyTextFiles(source, folder));
  ASSIGN_OR_RETURN(json config, ReadJsonFile(source + "/config.json"));
  config["quantization_config"] = json::parse(R"({
      "quant_method": "compressed-tensors", "format": "float-quantized", "kv_cache_scheme": null,
      "config_groups": {"group_0": {"targets": ["Linear"],
          "weights": {"type": "float", "num_bits": 8, "strategy": "channel", "symmetric": true},
          "input_activations": {"type": "float", "num_bits": 8, "strategy": "token"}}}})");
  folder.Write("config.json", config.dump());

  ASSIGN_OR_RETURN(const Checkpoint checkpoint, Checkpoint::Open({.model = source}));
  ASSIGN_OR_RETURN(const auto weights, checkpoint.OpenWeights());
  ASSIGN_OR_RETURN(const StoredTensors tensors, ReadSafetensors(source + "/model.safetensors"));
  SafetensorsWriter writer;
  for (const auto& [name, tensor] : tensors) {
    if (tensor.shape.size() != 2 || !recipe.quantizes(name)) {
      writer.Add(name, tensor.dtype, tensor.shape, tensor.bytes);
      continue;
    }
    ASSIGN_OR_RETURN(const WeightArray matrix, weights->Read(name, tensor.shape));
    const Fp8Array quantized = Quantize(matrix, static_cast<int>(tensor.shape[0]));
    writer.Add(name, "F8_E4M3", tensor.shape, Bytes(quantized.values));
    writer.Add(name + "_scale", "F32", {tensor.shape[0], 1}, Bytes(std::span(quantized.scales)));
  }
  for (const auto& [name, value] : recipe.scalars)
    writer.Add(name, "F32", {}, Bytes(std::span(&value, 1)));
  folder.Write("model.safetensors", writer.File());
  return absl::OkStatus();
}

}  // namespace baton
