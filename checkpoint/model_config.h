// A model's shape, from config.json and generation_config.json.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "base/types.h"
#include "checkpoint/rope_config.h"

namespace baton {

struct ModelConfig {
  std::string architecture;  // Such as "LlamaForCausalLM".
  int vocab_size = 0;        // Rows of the embedding table. A tokenizer may use fewer.
  int hidden_size = 0;       // A multiple of 32, as is intermediate_size.
  int intermediate_size = 0;
  int num_layers = 0;
  int num_heads = 0;
  int head_size = 0;                // 64 or 128. num_heads * head_size need not be hidden_size.
  int max_position_embeddings = 0;  // With what linear or YaRN scaling adds.
  std::vector<int> kv_heads;        // [layers]. Each divides num_heads.
  float rms_norm_eps = 0;
  bool tied_embeddings = false;
  bool qkv_bias = false;
  bool qk_norm = false;
  RopeConfig rope;
  std::vector<TokenId> eos_token_ids;  // Of both files: sorted, distinct, in the vocabulary.
  bool has_mtp_head = false;
  bool fp8_weights = false;  // Some matrices are stored as FP8.
  // 0, or a window shorter than the context. Attention is full, so no sequence may outgrow it.
  int sliding_window = 0;

  // Tied embeddings count once, and an MTP head not at all.
  int64_t ParameterCount() const;
  // Those of them that are in the layers' matrices.
  int64_t LayerMatrixCount() const;
  // A short hex string over every field that can change a token, but for `fp8_weights`.
  std::string Digest() const;
};

// Refuses whatever Baton would run wrongly, with an error that names the file and the field.
// generation_config.json may be absent.
absl::StatusOr<ModelConfig> ReadModelConfig(const std::string& folder);

// Llama's keys, whatever the architecture. Errors are left in `fields`.
ModelConfig ReadLlamaShape(const ConfigFields& fields);

}  // namespace baton
