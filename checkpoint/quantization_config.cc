#include "checkpoint/quantization_config.h"

#include <limits>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"

namespace baton {
namespace {

// One of compressed-tensors' descriptions of a number format, with that library's defaults.
void RequireFp8(const ConfigFields& format, bool may_be_per_channel) {
  if (const std::string type = format.Text("type", "int"); type != "float") {
    format.RefuseText("type", type, "float (FP8)");
  }
  if (const int bits = format.Count("num_bits", std::numeric_limits<int>::max(), 8); bits != 8) {
    format.Refuse("num_bits", absl::StrCat("is ", bits, ", but Baton runs only 8"));
  }
  const std::string strategy = format.Text("strategy", "tensor");
  if (strategy != "tensor" && !(may_be_per_channel && strategy == "channel")) {
    format.RefuseText("strategy", strategy, may_be_per_channel ? "tensor and channel" : "tensor");
  }
  if (format.Has("symmetric") && !format.Flag("symmetric")) {
    format.Refuse("symmetric", "is false, but Baton runs no zero points");
  }
}

bool ReadCompressedTensors(const ConfigFields& config) {
  const ConfigFields sparsity = config.Object("sparsity_config");
  if (const std::string format = sparsity.Text("format", "dense"); format != "dense") {
    sparsity.RefuseText("format", format, "dense");
  }
  if (config.Has("transform_config")) {
    config.Refuse("transform_config", "is set, but Baton runs no rotations of activations");
  }
  if (config.Has("kv_cache_scheme"))
    RequireFp8(config.Object("kv_cache_scheme"), /*may_be_per_channel=*/false);
  const ConfigFields groups = config.Object("config_groups");
  bool fp8_weights = false;
  for (const std::string& name : groups.Keys()) {
    const ConfigFields group = groups.Object(name);
    if (!group.Has("weights")) continue;
    RequireFp8(group.Object("weights"), /*may_be_per_channel=*/true);
    fp8_weights = true;
  }
  return fp8_weights;
}

}  // namespace

bool ReadQuantizationConfig(const ConfigFields& fields) {
  if (!fields.Has("quantization_config")) return false;
  const ConfigFields config = fields.Object("quantization_config");
  const std::string method = config.Text("quant_method");
  if (method == "compressed-tensors") return ReadCompressedTensors(config);
  if (method != "fp8") config.RefuseText("quant_method", method, "fp8 and compressed-tensors");
  if (config.Has("weight_block_size")) {
    config.Refuse("weight_block_size",
                  "is set, but Baton runs no block-scaled FP8: use the BF16 checkpoint with "
                  "--quantization fp8");
  }
  return true;
}

}  // namespace baton
