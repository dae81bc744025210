// The simulator's runner and its oracle. As in engine/hash_model.h, a KV slot holds a hash of the
// tokens up to it and a sample comes from every slot that its row reads, so a stale, missing or
// misplaced block changes the output. Here the pool has layers, a step computes them at different
// times, and the bytes can be packed for a transfer.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "backend/batch.h"
#include "backend/kv_layout.h"
#include "backend/kv_store.h"

namespace baton::sim {

// Most samples are among the first few tokens, so that drafts are often right. The logprob carries
// enough of the hash to tell a wrong sample from a right one.
inline constexpr int kVocabSize = 10;
inline constexpr int kCommonTokens = 3;

// As Tokenizer::Synthetic() spells it.
inline std::string TextOf(TokenId token) { return {' ', 't', static_cast<char>('0' + token)}; }

// The workload's one grammar, over the tokens' digits, and what it means for the token at `index`.
inline constexpr char kGrammar[] = "([0-2][1-4]){1,5}";
inline constexpr int kGrammarTokens = 10;
inline bool GrammarTakes(int index, TokenId token) {
  return index % 2 == 0 ? token <= 2 : token >= 1 && token <= 4;
}
inline bool GrammarMayEnd(int index) { return index > 0 && index % 2 == 0; }

using Allows = std::function<bool(TokenId)>;

// Each head of a slot is one 64-bit word.
KvShape HashShape(int block_size, std::vector<int> kv_heads);

class Runner {
 public:
  // `variant` stands for the weights and the numerics: with another, every hash differs.
  Runner(const KvShape& shape, int num_blocks, uint64_t variant);

  const KvShape& shape() const { return layout_.shape(); }

  // A pass is each of the model's or of the drafter's layers in turn, then Samples().
  void RunLayer(const Batch& batch, int layer);
  std::vector<Sample> Samples(const Batch& batch);

  std::string Pack(const KvRegion& region) const;
  void Unpack(const KvRegion& region, std::string_view bytes);

 private:
  size_t Index(int layer, BlockId block) const;

  const KvLayout layout_;
  const uint64_t variant_;
  std::vector<uint64_t> pool_;
  std::vector<uint64_t> hidden_;  // [rows]
  std::vector<Sample> last_samples_;
};

// REF: one sequence alone, with no blocks.
class Reference {
 public:
  Reference(const KvShape& shape, uint64_t variant, const SamplingParams& params);

  void Append(TokenId token, bool is_output);
  Sample Next(const Allows& allows) const;
  // The logprob of the next token of a prompt.
  float Score() const;

 private:
  std::vector<int> kv_heads_;
  uint64_t variant_;
  SamplingParams params_;
  std::vector<uint64_t> attended_;  // [layers]
  uint64_t hidden_ = 0;
  int length_ = 0;
  std::map<TokenId, int> output_counts_;
};

}  // namespace baton::sim
