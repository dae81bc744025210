// --speculative-config, in vLLM's and FastDeploy's key names. Each role resolves its own copy.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace baton {

enum class SpeculativeMethod : uint8_t { kNone, kNgram, kMtp, kEagle3, kDraftModel };

std::string_view MethodName(SpeculativeMethod method);

struct SpeculativeConfig {
  static constexpr int kMaxTokens = 16;
  static constexpr int kMaxNgramSize = 16;

  SpeculativeMethod method = SpeculativeMethod::kNone;
  // The longest draft. As parsed, 0 means not given; as resolved, that this node drafts nothing.
  int num_speculative_tokens = 0;
  // The network's passes for one draft. As parsed, 0 means not given; as resolved, no network.
  int num_model_steps = 0;
  int min_ngram_size = 2;
  int max_ngram_size = 5;
  bool adaptive = true;
  bool with_ngram = false;  // Lookup lengthens the network's drafts.
  std::string model;        // For kEagle3 and kDraftModel: a folder or a hub name.
  std::string revision;

  bool has_network() const {
    return method != SpeculativeMethod::kNone && method != SpeculativeMethod::kNgram;
  }
};

// Empty text gives kNone. An error names the key.
absl::StatusOr<SpeculativeConfig> ParseSpeculativeConfig(std::string_view json);

}  // namespace baton
