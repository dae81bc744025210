#include "checkpoint/model_config.h"

#include <nlohmann/json.hpp>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "base/files/json_file.h"
#include "base/files/temp_folder.h"
#include "base/testing.h"
#include "checkpoint/eagle3_config.h"
#include "checkpoint/rope.h"
#include "tests/fixtures/fixtures.h"

namespace baton {
namespace {

using nlohmann::json;
using testing::ElementsAre;
using enum absl::StatusCode;

class ModelConfigTest : public testing::Test {
 protected:
  // A fixture's config with some top-level fields replaced.
  absl::StatusOr<ModelConfig> ReadChanged(const std::string& fixture, const std::string& fields) {
    ASSIGN_OR_RETURN(json config, ReadJsonFile(FixturePath(fixture + "/config.json")));
    config.update(json::parse("{" + fields + "}"));
    folder_.Write("config.json", config.dump());
    return ReadModelConfig(folder_.path());
  }

  TempFolder folder_;
};

TEST_F(ModelConfigTest, ParametersAndRopeFrequenciesEqualThoseOfTransformers) {
  for (const std::string name : kTinyFixtures) {
    SCOPED_TRACE(name);
    ASSERT_OK_AND_ASSIGN(const ModelConfig config, ReadModelConfig(FixturePath(name)));
    ASSERT_OK_AND_ASSIGN(const json golden, ReadJsonFile(FixturePath(name + "/golden.json")));
    EXPECT_EQ(config.ParameterCount(), golden["parameters"].get<int64_t>());
    EXPECT_THAT(RopeFrequencies(config),
                testing::Pointwise(testing::FloatEq(),
                                   golden["rope_frequencies"].get<std::vector<float>>()));
  }
}

std::string Compressed(const std::string& fields) {
  return R"("quantization_config": {"quant_method": "compressed-tensors", )" + fields + "}";
}

std::string CompressedWeights(const std::string& format) {
  return Compressed(R"("config_groups": {"group_0": {"weights": {)" + format + "}}}");
}

TEST_F(ModelConfigTest, KnowsFp8Checkpoints) {
  ASSERT_OK_AND_ASSIGN(const ModelConfig plain, ReadChanged("llama", ""));
  EXPECT_FALSE(plain.fp8_weights);
  const std::pair<std::string, bool> cases[] = {
      {R"("quantization_config": {"quant_method": "fp8", "activation_scheme": "static"})", true},
      {CompressedWeights(R"("type": "float", "num_bits": 8, "strategy": "tensor")"), true},
      {CompressedWeights(R"("type": "float", "strategy": "channel", "symmetric": true)"), true},
      {Compressed(R"("kv_cache_scheme": {"type": "float"}, "transform_config": {})"), false},
  };
  for (const auto& [fields, fp8] : cases) {
    ASSERT_OK_AND_ASSIGN(const ModelConfig config, ReadChanged("llama", fields));
    EXPECT_EQ(config.fp8_weights, fp8) << fields;
    EXPECT_EQ(config.Digest(), plain.Digest());
  }
}

TEST_F(ModelConfigTest, RefusesOtherQuantizationsByName) {
  const std::pair<std::string, const char*> cases[] = {
      {R"("quantization_config": {"quant_method": "gptq"})", R"(quant_method is "gptq")"},
      {R"("quantization_config": {"load_in_4bit": true})", "quant_method is missing"},
      {R"("quantization_config": {"quant_method": "fp8", "weight_block_size": [128, 128]})",
       "block-scaled"},
      {CompressedWeights(R"("type": "int")"), R"(group_0.weights.type is "int")"},
      {CompressedWeights(R"("type": "float", "num_bits": 4)"), "num_bits is 4"},
      {CompressedWeights(R"("type": "float", "strategy": "block")"), R"(strategy is "block")"},
      {CompressedWeights(R"("type": "float", "symmetric": false)"), "symmetric"},
      {Compressed(R"("config_groups": [1])"), "config_groups must be an object"},
      {Compressed(R"("kv_cache_scheme": {"type": "float", "strategy": "attn_head"})"), "attn_head"},
      {Compressed(R"("sparsity_config": {"format": "sparse-24-bitmask"})"), "sparse-24-bitmask"},
      {Compressed(R"("transform_config": {"config_groups": 1})"), "transform_config"},
  };
  for (const auto& [fields, message] : cases) {
    EXPECT_THAT(ReadChanged("llama", fields), IsError(kInvalidArgument, message));
  }
}

TEST_F(ModelConfigTest, CountsParametersPast32Bits) {
  ASSERT_OK_AND_ASSIGN(const auto config, ReadModelConfig(FixturePath("llama-3.1-8b-shape")));
  EXPECT_EQ(config.ParameterCount(), 8'030'261'248);
}

TEST_F(ModelConfigTest, OnlyMimoHasAnMtpHeadAndItChangesNoDigest) {
  ASSERT_OK_AND_ASSIGN(const ModelConfig with, ReadChanged("mimo", ""));
  ASSERT_OK_AND_ASSIGN(const auto without, ReadChanged("mimo", R"("num_nextn_predict_layers": 0)"));
  EXPECT_TRUE(with.has_mtp_head);
  EXPECT_FALSE(without.has_mtp_head);
  EXPECT_EQ(with.Digest(), without.Digest());
  EXPECT_FALSE(ReadChanged("qwen2", R"("num_nextn_predict_layers": 1)")->has_mtp_head);
}

TEST_F(ModelConfigTest, AnEagle3HeadMustFitItsTargetAndMayNameItsTaps) {
  ASSERT_OK_AND_ASSIGN(ModelConfig target, ReadModelConfig(FixturePath("mimo")));
  target.num_layers = 32;
  const auto read = [&](const std::string& fixture, const std::string& fields) {
    ReadChanged(fixture, fields).IgnoreError();
    return ReadEagle3Config(folder_.path(), target);
  };
  EXPECT_THAT(read("eagle3", "")->taps, ElementsAre(2, 16, 29));
  EXPECT_TRUE(read("eagle3-speculators", "")->norm_before_residual);
  const std::string taps = R"("eagle_aux_hidden_state_layer_ids": [9, 1, 31])";
  EXPECT_THAT(read("eagle3-speculators", taps)->taps, ElementsAre(9, 1, 31));
  EXPECT_THAT(read("eagle3", R"("eagle_config": {)" + taps + "}")->taps, ElementsAre(9, 1, 31));
  EXPECT_THAT(
      read("eagle3", R"("eagle_config": {"eagle_aux_hidden_state_layer_ids": [1, 15, 28]})")->taps,
      ElementsAre(2, 16, 29));
  EXPECT_TRUE(read("eagle3-speculators", R"("norm_before_residual": null)")->norm_before_residual);
  EXPECT_THAT(read("eagle3", R"("norm_before_fc": true)"),
              IsError(kInvalidArgument, "norm_before_fc"));
  for (const std::string key :
       {"eagle_aux_hidden_state_layer_ids", "num_hidden_layers", "vocab_size", "draft_vocab_size",
        "hidden_size", "target_hidden_size"}) {
    EXPECT_THAT(read("eagle3", absl::StrCat("\"", key, "\": 1024")),
                IsError(kInvalidArgument, key));
  }
}

TEST_F(ModelConfigTest, EverySpellingOfLlama3RopeGivesOneTable) {
  ASSERT_OK_AND_ASSIGN(const ModelConfig expected, ReadModelConfig(FixturePath("llama")));
  const std::string scaling = R"("factor": 8, "low_freq_factor": 1, "high_freq_factor": 4,
                                 "original_max_position_embeddings": 128})";
  for (const std::string start : {
           R"("rope_scaling": {"type": "llama3",)",
           R"("rope_scaling": null, "rope_theta": null,
              "rope_parameters": {"rope_type": "llama3", "rope_theta": 5e5,)",
       }) {
    ASSERT_OK_AND_ASSIGN(const ModelConfig config, ReadChanged("llama", start + scaling));
    EXPECT_EQ(RopeFrequencies(config), RopeFrequencies(expected));
  }
  ASSERT_OK_AND_ASSIGN(const ModelConfig plain, ReadChanged("llama", R"("rope_scaling": null)"));
  EXPECT_EQ(RopeFrequencies(plain).back(), 8 * RopeFrequencies(expected).back());
}

TEST_F(ModelConfigTest, EachRopeScalingIsThatOfTransformersInTheSpellingsOf4And5) {
  ASSERT_OK_AND_ASSIGN(const json golden, ReadJsonFile(FixturePath("rope/golden.json")));
  std::set<std::string> digests;
  for (const json& expected : golden["cases"]) {
    for (const json& spelling : expected["configs"]) {
      SCOPED_TRACE(spelling.dump());
      folder_.Write("config.json", spelling.dump());
      ASSERT_OK_AND_ASSIGN(const ModelConfig config, ReadModelConfig(folder_.path()));
      EXPECT_THAT(RopeFrequencies(config),
                  testing::Pointwise(testing::FloatEq(),
                                     expected["frequencies"].get<std::vector<float>>()));
      EXPECT_FLOAT_EQ(RopeAmplitude(config), expected["amplitude"].get<float>());
      digests.insert(config.Digest());
    }
  }
  // Two of the cases only imply what another states.
  EXPECT_EQ(digests.size(), golden["cases"].size() - 2);
}

TEST_F(ModelConfigTest, TheContextIsWhatScalingAndAttentionAllow) {
  const std::pair<const char*, int> cases[] = {
      {R"("rope_scaling": {"type": "linear", "factor": 4})", 8192},
      {R"("rope_scaling": {"type": "yarn", "factor": 4})", 8192},
      {R"("rope_scaling": {"type": "yarn", "factor": 4, "original_max_position_embeddings": 512.0})",
       2048},
      {R"("rope_scaling": {"type": "linear", "factor": 1e30})", 1 << 24},
      {R"("dual_chunk_attention_config": {"original_max_position_embeddings": 512})", 512},
      {"", 2048}};
  for (const auto& [fields, context] : cases) {
    ASSERT_OK_AND_ASSIGN(const ModelConfig config, ReadChanged("llama", fields));
    EXPECT_EQ(config.max_position_embeddings, context) << fields;
  }
}

TEST_F(ModelConfigTest, ScalingThatIsAddedToAConfigOfTransformers5KeepsItsTheta) {
  EXPECT_EQ(ReadChanged("qwen3", R"("rope_scaling": {"type": "yarn", "factor": 4})")->rope.theta,
            50000);
}

TEST_F(ModelConfigTest, KnowsASlidingWindowThatIsInUseAndShorterThanTheContext) {
  const std::string mistral = R"("architectures": ["MistralForCausalLM"],
                                 "max_position_embeddings": 32768)";
  const std::pair<std::string, int> cases[] = {
      {R"("sliding_window": 64, "use_sliding_window": false)", 0},
      {R"("sliding_window": 64, "use_sliding_window": true, "max_window_layers": 2)", 0},
      {R"("sliding_window": 64, "use_sliding_window": true, "max_window_layers": 1)", 64},
      {R"("sliding_window": 2048, "use_sliding_window": true)", 0},
      {R"("sliding_window": 64, "layer_types": ["full_attention", "full_attention"])", 0},
      {R"("sliding_window": 64, "layer_types": ["full_attention", "sliding_attention"])", 64},
      {mistral, 4096},
      {mistral + R"(, "sliding_window": null)", 0},
      {mistral + R"(, "sliding_window": 512)", 512}};
  for (const auto& [fields, window] : cases) {
    ASSERT_OK_AND_ASSIGN(const ModelConfig config, ReadChanged("qwen2", fields));
    EXPECT_EQ(config.sliding_window, window) << fields;
  }
}

TEST_F(ModelConfigTest, ReadsKvHeadsPerLayerInBothSpellings) {
  ASSERT_OK_AND_ASSIGN(const ModelConfig deci, ReadModelConfig(FixturePath("deci")));
  EXPECT_THAT(deci.kv_heads, ElementsAre(4, 1, 2));
  ASSERT_OK_AND_ASSIGN(const auto list,
                       ReadChanged("llama", R"("num_key_value_heads_list": [1, 4])"));
  EXPECT_THAT(list.kv_heads, ElementsAre(1, 4));
  ASSERT_OK_AND_ASSIGN(const auto none, ReadChanged("llama", R"("num_key_value_heads": null)"));
  EXPECT_THAT(none.kv_heads, ElementsAre(4, 4));
}

TEST_F(ModelConfigTest, EosIdsAreTheUnionOfBothFiles) {
  folder_.Write("generation_config.json", R"({"eos_token_id": [9, 1, 100000]})");
  ASSERT_OK_AND_ASSIGN(const auto config, ReadChanged("llama", R"("eos_token_id": [4, 1])"));
  EXPECT_THAT(config.eos_token_ids, ElementsAre(1, 4, 9));

  folder_.Write("generation_config.json", R"({"eos_token_id": "</s>"})");
  EXPECT_THAT(ReadChanged("llama", ""),
              IsError(kInvalidArgument, "generation_config.json: eos_token_id"));
}

TEST_F(ModelConfigTest, AcceptsSettingsThatChangeNothing) {
  for (const char* fields : {
           R"("dtype": "float32", "eos_token_id": -1, "max_position_embeddings": 2048.0)",
           R"("attention_bias": true, "partial_rotary_factor": 1.0, "quantization_config": null)",
           R"("architectures": null, "torch_dtype": "float16")",
       }) {
    EXPECT_OK(ReadChanged("qwen2", fields)) << fields;
  }
}

TEST_F(ModelConfigTest, RefusesByNameWhatWouldRunWrongly) {
  const std::pair<const char*, std::string> cases[] = {
      {R"("architectures": ["MixtralForCausalLM"])", R"(architectures is "MixtralForCausalLM")"},
      {R"("architectures": null, "model_type": "gpt2")", R"(model_type is "gpt2")"},
      {R"("head_dim": 80)", "head_dim is 80"},
      {R"("head_dim": null)", "hidden_size / num_attention_heads is 32"},
      {R"("hidden_size": 100)", "hidden_size must be a multiple of 32"},
      {R"("intermediate_size": 48)", "intermediate_size must be a multiple of 32"},
      {R"("hidden_act": "gelu")", R"(hidden_act is "gelu")"},
      {R"("attention_bias": true)", "attention_bias"},
      {R"("is_causal": false)", "is_causal"},
      {R"("mlp_bias": true)", "mlp_bias"},
      {R"("rope_scaling": {"rope_type": "longrope"})", R"(rope_scaling.rope_type is "longrope")"},
      {R"("rope_scaling": {"type": "dynamic"})", R"(rope_scaling.type is "dynamic")"},
      {R"("rope_scaling": {"type": "linear", "factor": 0.5})", "rope_scaling.factor must be"},
      {R"("rope_scaling": {"type": "yarn", "attn_factor": 0.8})", "rope_scaling.attn_factor"},
      {R"("rope_scaling": {"factor": 2})", "rope_scaling.rope_type is missing"},
      {R"("rope_scaling": {"rope_type": "llama3"})", "rope_scaling.factor is missing"},
      {R"("rope_scaling": "llama3")", "rope_scaling must be an object"},
      {R"("partial_rotary_factor": 0.5)", "partial_rotary_factor"},
      {R"("layer_types": ["full_attention", "linear_attention"])", "layer_types"},
      {R"("quantization_config": {"quant_method": "awq"})", "quantization_config"},
      {R"("block_configs": [{"ffn": 1}])", "block_configs"},
      {R"("num_key_value_heads": 3)", "num_key_value_heads has 3"},
      {R"("num_key_value_heads_list": [2])", "num_key_value_heads_list has 1 entries"},
      {R"("num_key_value_heads_list": [2, 0])", "num_key_value_heads_list must be"},
      {R"("num_attention_heads": 0)", "num_attention_heads must be"},
      {R"("num_hidden_layers": 4294967298)", "num_hidden_layers must be"},
      {R"("num_hidden_layers": 2.5)", "num_hidden_layers must be"},
      {R"("vocab_size": "499")", "vocab_size must be"},
      {R"("vocab_size": null)", "vocab_size is missing"},
      {R"("rms_norm_eps": -1)", "rms_norm_eps must be"},
      {R"("rope_theta": 1e300)", "rope_theta must be"},
      {R"("tie_word_embeddings": "no")", "tie_word_embeddings must be"},
  };
  for (const auto& [fields, message] : cases) {
    EXPECT_THAT(ReadChanged("llama", fields), IsError(kInvalidArgument, "config.json: " + message));
  }
}

}  // namespace
}  // namespace baton
