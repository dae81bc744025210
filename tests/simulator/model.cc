#include "tests/simulator/model.h"

#include <cstring>
#include <utility>

#include "absl/log/check.h"
#include "tests/simulator/random.h"

namespace baton::sim {
namespace {

constexpr size_t kWordBytes = sizeof(uint64_t);

Sample Draw(uint64_t hidden, int position, uint64_t seed, uint64_t penalties,
            const Allows& allows) {
  Random random(Mix(Mix(hidden, position), seed + penalties));
  TokenId token = random.Between(0, (random.OneIn(3) ? kVocabSize : kCommonTokens) - 1);
  while (!allows(token)) token = (token + 1) % kVocabSize;
  return {.token = token, .logprob = -static_cast<float>(random.Between(1, 1 << 24))};
}

bool Any(TokenId /*token*/) { return true; }

}  // namespace

KvShape HashShape(int block_size, std::vector<int> kv_heads) {
  return {.block_size = block_size, .head_size = kWordBytes / 4, .kv_heads = std::move(kv_heads)};
}

Runner::Runner(const KvShape& shape, int num_blocks, uint64_t variant)
    : layout_(shape, num_blocks), variant_(variant), pool_(layout_.bytes() / kWordBytes) {}

void Runner::RunLayer(const Batch& batch, int layer) {
  if (layer == 0 || layer == shape().target_layers()) {
    hidden_.clear();
    for (const TokenId token : batch.tokens) {
      hidden_.push_back(Mix(variant_, token < 0 ? last_samples_.at(Carried(token)).token : token));
    }
  }
  const int block_size = layout_.shape().block_size;
  const int heads = layout_.shape().kv_heads[layer];
  for (const Chunk& chunk : batch.chunks) {
    uint64_t attended = 0;
    uint64_t* word = nullptr;
    for (int position = 0; position < chunk.first_position + chunk.num_rows; ++position) {
      if (position % block_size == 0) {
        word = &pool_[Index(layer, chunk.blocks.at(position / block_size))];
      }
      const int row = chunk.first_row + position - chunk.first_position;
      for (int head = 0; head < heads; ++head, ++word) {
        if (row >= chunk.first_row) *word = Mix(attended, hidden_[row]);
        attended = Mix(attended, *word);
      }
      if (row >= chunk.first_row) hidden_[row] = attended;
    }
  }
}

std::vector<Sample> Runner::Samples(const Batch& batch) {
  std::vector<Sample> samples;
  samples.reserve(batch.samples.size());
  for (const SampleRow& row : batch.samples) {
    uint64_t penalties = 0;
    for (const SeenToken& seen : row.seen) penalties += Mix(seen.token, seen.count);
    uint32_t word = 0;
    TokenMask mask(&word, kVocabSize);
    row.write_mask ? row.write_mask(mask) : mask.AllowAll();
    CHECK(!mask.empty());
    Sample sample = Draw(hidden_.at(row.row), row.position, row.params.seed, penalties,
                         [&](TokenId token) { return mask.Allows(token); });
    sample.token = row.given_token.value_or(sample.token);
    samples.push_back(sample);
  }
  last_samples_ = samples;
  return samples;
}

std::string Runner::Pack(const KvRegion& region) const {
  std::string bytes;
  for (int layer = region.first_layer; layer < region.first_layer + region.num_layers; ++layer) {
    for (const BlockId block : region.blocks) {
      bytes.append(reinterpret_cast<const char*>(&pool_[Index(layer, block)]),
                   layout_.shape().LayerBytes(layer));
    }
  }
  return bytes;
}

void Runner::Unpack(const KvRegion& region, std::string_view bytes) {
  for (int layer = region.first_layer; layer < region.first_layer + region.num_layers; ++layer) {
    const size_t size = layout_.shape().LayerBytes(layer);
    for (const BlockId block : region.blocks) {
      CHECK_GE(bytes.size(), size);
      std::memcpy(&pool_[Index(layer, block)], bytes.data(), size);
      bytes.remove_prefix(size);
    }
  }
}

size_t Runner::Index(int layer, BlockId block) const {
  CHECK(block >= 0 && block < layout_.num_blocks());
  return layout_.Offset(layer, block) / kWordBytes;
}

Reference::Reference(const KvShape& shape, uint64_t variant, const SamplingParams& params)
    : kv_heads_(shape.kv_heads), variant_(variant), params_(params), attended_(kv_heads_.size()) {}

void Reference::Append(TokenId token, bool is_output) {
  hidden_ = Mix(variant_, token);
  for (size_t layer = 0; layer < attended_.size(); ++layer) {
    uint64_t& attended = attended_[layer];
    for (int head = 0; head < kv_heads_[layer]; ++head) {
      attended = Mix(attended, Mix(attended, hidden_));
    }
    hidden_ = attended;
  }
  ++length_;
  if (is_output && params_.frequency_penalty != 0) ++output_counts_[token];
}

Sample Reference::Next(const Allows& allows) const {
  uint64_t penalties = 0;
  for (const auto& [token, count] : output_counts_) penalties += Mix(token, count);
  return Draw(hidden_, length_, params_.seed, penalties, allows);
}

float Reference::Score() const { return Draw(hidden_, length_, 0, 0, Any).logprob; }

}  // namespace baton::sim
