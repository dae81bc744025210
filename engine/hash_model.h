// A stand-in for the model in tests. Each KV slot holds a hash of the tokens up to it, and a row's
// token comes from every slot that it would attend to, so a stale or misplaced block changes the
// output.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "absl/log/check.h"
#include "backend/batch.h"
#include "engine/engine_options.h"

namespace baton {

class HashModel {
 public:
  static constexpr int kVocabSize = 1000;

  explicit HashModel(const EngineOptions& options)
      : block_size_(options.block_size), slots_(options.num_kv_blocks * options.block_size) {}

  std::vector<Sample> Run(const Batch& batch) {
    std::vector<uint64_t> states;
    for (const Chunk& chunk : batch.chunks) {
      uint64_t state = 0;
      for (int position = 0; position < chunk.first_position + chunk.num_rows; ++position) {
        uint64_t& slot = block(chunk.blocks.at(position / block_size_))[position % block_size_];
        const int row = chunk.first_row + position - chunk.first_position;
        if (row >= chunk.first_row) slot = Mix(state, Resolve(batch.tokens[row]));
        state = Mix(state, slot);
        if (row >= chunk.first_row) states.push_back(state);
      }
    }
    std::vector<Sample> samples;
    for (const SampleRow& row : batch.samples) {
      uint64_t penalties = 0;
      for (const SeenToken& seen : row.seen) penalties += Mix(seen.token, seen.count);
      const uint64_t hash = Mix(Mix(states.at(row.row), row.position), row.params.seed + penalties);
      samples.push_back({row.given_token ? *row.given_token : Choose(row, hash % kVocabSize),
                         row.params.logprobs ? -static_cast<float>(hash >> 40) : 0});
    }
    last_samples_ = samples;
    return samples;
  }

  std::span<uint64_t> block(BlockId id) {
    return std::span(slots_).subspan(id * block_size_, block_size_);
  }

 private:
  TokenId Resolve(TokenId token) const {
    return token < 0 ? last_samples_.at(Carried(token)).token : token;
  }

  // The first token that the row allows, from `token` on.
  static TokenId Choose(const SampleRow& row, TokenId token) {
    if (!row.write_mask) return token;
    std::vector<uint32_t> words(TokenMask::WordsFor(kVocabSize));
    const TokenMask mask(words.data(), kVocabSize);
    row.write_mask(mask);
    CHECK(!mask.empty());
    while (!mask.Allows(token)) token = (token + 1) % kVocabSize;
    return token;
  }

  static uint64_t Mix(uint64_t a, uint64_t b) {
    const uint64_t product = (a * 31 + b + 1) * 0x9e3779b97f4a7c15;
    return product ^ (product >> 29);
  }

  int block_size_;
  std::vector<uint64_t> slots_;
  std::vector<Sample> last_samples_;
};

}  // namespace baton
