#include "checkpoint/model_config.h"

#include <algorithm>
#include <limits>
#include <set>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "base/files/file.h"
#include "base/status.h"
#include "checkpoint/config_fields.h"
#include "checkpoint/digest.h"
#include "checkpoint/quantization_config.h"

namespace baton {
namespace {

// Far above any real model, and low enough that no product of sizes overflows 64 bits.
constexpr int kMaxVocabulary = 1 << 22;
constexpr int kMaxWidth = 1 << 18;
constexpr int kMaxLayers = 1024;
constexpr int kMaxHeads = 1024;
constexpr int kAnyInt = std::numeric_limits<int>::max();

// What an architecture implies, and transformers' defaults for it.
struct Family {
  std::string_view architecture;
  std::string_view model_type;
  int default_positions = 0;
  int default_head_size = 0;  // 0 is hidden_size / num_heads.
  int default_window = 0;     // 0 is none.
  bool qkv_bias = false;
  bool qk_norm = false;
  bool window_has_switch = false;  // sliding_window counts only with use_sliding_window.
  bool may_have_mtp_head = false;
};

constexpr Family kFamilies[] = {
    {"LlamaForCausalLM", "llama", 2048},
    {"MistralForCausalLM", "mistral", 131072, 0, 4096},
    {"DeciLMForCausalLM", "deci", 2048},
    {"Qwen2ForCausalLM", "qwen2", 32768, 0, 4096, /*qkv_bias=*/true, false, true},
    {"Qwen3ForCausalLM", "qwen3", 32768, 128, 4096, false, /*qk_norm=*/true, true},
    {"MiMoForCausalLM", "mimo", 32768, 0, 4096, /*qkv_bias=*/true, false, true, true},
};

const Family& ReadFamily(const ConfigFields& fields) {
  const std::vector<std::string> architectures = fields.Texts("architectures");
  const bool by_type = architectures.empty() && fields.Has("model_type");
  const std::string name = architectures.empty() ? fields.Text("model_type") : architectures[0];
  std::vector<std::string_view> known;
  for (const Family& family : kFamilies) {
    known.push_back(by_type ? family.model_type : family.architecture);
    if (known.back() == name) return family;
  }
  fields.RefuseText(by_type ? "model_type" : "architectures", name, absl::StrJoin(known, ", "));
  return kFamilies[0];
}

int ReadWidth(const ConfigFields& fields, const std::string& key) {
  const int width = fields.Count(key, kMaxWidth);
  if (width % 32 != 0) fields.Refuse(key, absl::StrCat("must be a multiple of 32, not ", width));
  return width;
}

int ReadHeadSize(const ConfigFields& fields, const Family& family, const ModelConfig& config) {
  const int implied = family.default_head_size != 0 ? family.default_head_size
                                                    : config.hidden_size / config.num_heads;
  const int size = fields.Count("head_dim", kMaxWidth, implied);
  if (size != 64 && size != 128) {
    fields.Refuse(fields.Has("head_dim") ? "head_dim" : "hidden_size / num_attention_heads",
                  absl::StrCat("is ", size, ", but Baton runs only head sizes 64 and 128"));
  }
  return size;
}

std::vector<int> ReadKvHeads(const ConfigFields& fields, const ModelConfig& config) {
  std::string key = "num_key_value_heads_per_layer";
  if (!fields.Has(key)) key = "num_key_value_heads_list";
  std::vector<int> heads = fields.Integers(key, 1, kMaxHeads);
  if (heads.empty()) {
    key = "num_key_value_heads";
    heads.assign(config.num_layers, fields.Count(key, kMaxHeads, config.num_heads));
  }
  if (heads.size() != config.num_layers) {
    fields.Refuse(
        key, absl::StrCat("has ", heads.size(), " entries for ", config.num_layers, " layers"));
  }
  for (const int count : heads) {
    if (config.num_heads % count == 0) continue;
    fields.Refuse(key, absl::StrCat("has ", count, ", which does not divide num_attention_heads (",
                                    config.num_heads, ")"));
  }
  return heads;
}

bool AnyLayerSlides(const ConfigFields& fields, const Family& family, int layers) {
  if (fields.Has("layer_types")) {
    const std::vector<std::string> types = fields.Texts("layer_types");
    for (const std::string& type : types) {
      if (type == "full_attention" || type == "sliding_attention") continue;
      fields.RefuseText("layer_types", type, "full_attention and sliding_attention");
    }
    return std::ranges::count(types, "sliding_attention") > 0;
  }
  if (!family.window_has_switch) return true;
  const std::vector<int> full_layers = fields.Integers("max_window_layers", 0, kAnyInt);
  return fields.Flag("use_sliding_window") && (full_layers.empty() || full_layers[0] < layers);
}

int ReadSlidingWindow(const ConfigFields& fields, const Family& family, const ModelConfig& config) {
  const std::string key = "sliding_window";
  if (!AnyLayerSlides(fields, family, config.num_layers) || fields.IsNull(key)) return 0;
  const int window = fields.Count(key, kAnyInt, family.default_window);
  return window < config.max_position_embeddings ? window : 0;
}

void RefuseOtherLayers(const ConfigFields& fields, const Family& family) {
  const std::string activation = fields.Text("hidden_act", "silu");
  if (activation != "silu" && activation != "swish") {
    fields.RefuseText("hidden_act", activation, "silu");
  }
  if (fields.Flag("attention_bias") && !family.qkv_bias) {
    fields.Refuse("attention_bias", "is true, but Baton runs only Qwen2's attention biases");
  }
  if (fields.Flag("mlp_bias")) fields.Refuse("mlp_bias", "is true, but Baton runs no MLP biases");
  if (fields.Has("is_causal") && !fields.Flag("is_causal")) {
    fields.Refuse("is_causal", "is false, but Baton runs only causal attention");
  }
  if (fields.Has("block_configs")) {
    fields.Refuse("block_configs", "is set, but Baton's layers may differ only in KV heads");
  }
}

ModelConfig ReadShape(const ConfigFields& fields, const Family& family) {
  RefuseOtherLayers(fields, family);
  const int positions =
      fields.Count("max_position_embeddings", kMaxPositions, family.default_positions);
  ModelConfig config = {
      .architecture = std::string(family.architecture),
      .vocab_size = fields.Count("vocab_size", kMaxVocabulary),
      .hidden_size = ReadWidth(fields, "hidden_size"),
      .intermediate_size = ReadWidth(fields, "intermediate_size"),
      .num_layers = fields.Count("num_hidden_layers", kMaxLayers),
      .num_heads = fields.Count("num_attention_heads", kMaxHeads),
      .rms_norm_eps = fields.Positive("rms_norm_eps", 1e-6F),
      .tied_embeddings = fields.Flag("tie_word_embeddings"),
      .qkv_bias = family.qkv_bias,
      .qk_norm = family.qk_norm,
      .rope = ReadRopeConfig(fields, positions),
      .fp8_weights = ReadQuantizationConfig(fields),
  };
  if (config.rms_norm_eps >= 1) fields.Refuse("rms_norm_eps", "must be below 1");
  config.head_size = ReadHeadSize(fields, family, config);
  config.kv_heads = ReadKvHeads(fields, config);
  config.max_position_embeddings = config.rope.Context(positions);
  // Past their original context, such models need an attention that Baton lacks.
  if (const std::string key = "dual_chunk_attention_config"; fields.Has(key)) {
    config.max_position_embeddings =
        std::min(config.max_position_embeddings,
                 fields.Object(key).Count("original_max_position_embeddings", kMaxPositions));
  }
  config.sliding_window = ReadSlidingWindow(fields, family, config);
  if (family.may_have_mtp_head) {
    const std::vector<int> heads = fields.Integers("num_nextn_predict_layers", 0, kMaxLayers);
    config.has_mtp_head = !heads.empty() && heads[0] > 0;
  }
  return config;
}

}  // namespace

int64_t ModelConfig::ParameterCount() const {
  const int64_t hidden = hidden_size;
  const int64_t queries = num_heads * head_size;
  int64_t count = (tied_embeddings ? 1 : 2) * hidden * vocab_size + hidden + LayerMatrixCount();
  for (const int heads : kv_heads) {
    const int64_t qkv = queries + 2 * heads * head_size;
    count += 2 * hidden;
    if (qkv_bias) count += qkv;
    if (qk_norm) count += 2 * head_size;
  }
  return count;
}

int64_t ModelConfig::LayerMatrixCount() const {
  int64_t rows = 0;
  for (const int heads : kv_heads)
    rows += 2 * (num_heads + heads) * head_size + 3 * intermediate_size;
  return rows * hidden_size;
}

std::string ModelConfig::Digest() const {
  // These bindings stop compiling when the struct gains a field, so that none is forgotten.
  const auto& [name, vocab, hidden, intermediate, layers, heads, head, positions, kv, eps, tied,
               bias, norm, rotary, eos, only_for_drafts, in_the_numerics, never_reached] = *this;
  return HexDigest(absl::StrFormat("%s %d %d %d %d %d %d %d [%s] %a %d %d %d %s [%s]", name, vocab,
                                   hidden, intermediate, layers, heads, head, positions,
                                   absl::StrJoin(kv, " "), eps, tied, bias, norm, rotary.ToString(),
                                   absl::StrJoin(eos, " ")));
}

ModelConfig ReadLlamaShape(const ConfigFields& fields) { return ReadShape(fields, kFamilies[0]); }

absl::StatusOr<ModelConfig> ReadModelConfig(const std::string& folder) {
  ASSIGN_OR_RETURN(const ConfigFields fields, ConfigFields::Read(folder + "/config.json"));
  ModelConfig config = ReadShape(fields, ReadFamily(fields));

  std::vector<ConfigFields> files = {fields};
  if (const std::string path = folder + "/generation_config.json"; FileExists(path)) {
    ASSIGN_OR_RETURN(const ConfigFields generation, ConfigFields::Read(path));
    files.push_back(generation);
  }
  std::set<TokenId> eos;
  for (const ConfigFields& file : files) {
    for (const TokenId id : file.Integers("eos_token_id", -1, kAnyInt)) {
      if (id >= 0 && id < config.vocab_size) eos.insert(id);  // Any other can never be sampled.
    }
    RETURN_IF_ERROR(file.status());
  }
  config.eos_token_ids.assign(eos.begin(), eos.end());
  return config;
}

}  // namespace baton
