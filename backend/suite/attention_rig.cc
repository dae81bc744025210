#include "backend/suite/attention_rig.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "base/testing.h"

namespace baton::suite {
namespace {

constexpr int kHidden = 32;
constexpr int kVocab = 509;
constexpr int kMaxRows = 384;
constexpr float kEps = 0.01F;

// Puts `more` to the right of the last rows of `rows`.
void Widen(Rows& rows, const Rows& more) {
  rows.resize(std::max(rows.size(), more.size()));
  auto row = rows.end() - more.size();
  for (const Row& part : more) {
    row->insert(row->end(), part.begin(), part.end());
    ++row;
  }
}

}  // namespace

AttentionRig::AttentionRig(const Device& device, AttentionShape shape, int threads)
    : Rig(device, threads),
      shape_(std::move(shape)),
      max_length_(shape_.max_length > 0 ? shape_.max_length : kMaxLength),
      angles_(reference::Angles(max_length_, shape_.kv.head_size, 10000)),
      sequences_(kSequences) {
  table_ = UploadMatrix({Random(kVocab, kHidden, 1)});
  norm_ = UploadFloats({Row(kHidden, 1)});
  residual_ = NewFloats(kMaxRows, kHidden);
  normed_ = NewOperand(kMaxRows, kHidden);
  const Tensor angles = UploadFloats(angles_);
  for (const int kv_heads : shape_.kv.kv_heads) layers_.push_back(NewLayer(kv_heads, angles));

  KvRegion all{.num_layers = shape_.kv.num_layers()};
  for (Sequence& sequence : sequences_) {
    sequence.blocks.resize(BlocksFor(max_length_));
    std::iota(sequence.blocks.begin(), sequence.blocks.end(), all.blocks.size());
    all.blocks.insert(all.blocks.end(), sequence.blocks.begin(), sequence.blocks.end());
  }
  Start({.max_rows = kMaxRows,
         .max_chunks = kSequences,
         .max_samples = kSequences,
         .max_positions = max_length_,
         .num_heads = shape_.heads,
         .vocab_size = kVocab,
         .partition_size = kPartitionSize,
         .kv = shape_.kv,
         .shard = shape_.shard},
        static_cast<int>(all.blocks.size()), [this](StepShape step) { Forward(step.rows); });
  Unpack(all, std::vector(all.blocks.size() * shape_.kv.BlockBytes(), std::byte{0xff}));
}

AttentionRig::Layer AttentionRig::NewLayer(int kv_heads, Tensor angles) {
  const int size = shape_.kv.head_size;
  const int width = (shape_.heads + 2 * kv_heads) * size;
  // Scores then spread by about 2, so that a few keys matter and a wrong one shows.
  Layer layer{.weights = UploadMatrix({Random(width, kHidden, 0.43)}),
              .rotary = {.norm_eps = kEps, .angles = angles},
              .bias = Row(width),
              .projected = NewOperand(kMaxRows, width),
              .qkv = NewOperand(kMaxRows, width),
              .out = shape_.shard.ranks > 1 ? NewFloats(kMaxRows, shape_.heads * StateFloats(size))
                                            : NewOperand(kMaxRows, shape_.heads * size)};
  if (shape_.bias) {
    layer.bias = Random(1, width, 1)[0];
    layer.rotary.bias = UploadFloats({layer.bias});
  }
  if (shape_.norms) {
    layer.q_norm = Random(1, size, 2.5)[0];
    layer.k_norm = Random(1, size, 2.5)[0];
    layer.rotary.q_norm = UploadFloats({layer.q_norm});
    layer.rotary.k_norm = UploadFloats({layer.k_norm});
  }
  return layer;
}

int AttentionRig::BlocksFor(int positions) const {
  return KvShape{shape_.kv.block_size * shape_.shard.ranks}.BlocksFor(positions);
}

void AttentionRig::Forward(int rows) {
  const Tensor normed = normed_.FirstRows(rows);
  backend().Embed(table_, residual_.FirstRows(rows));
  backend().RmsNorm(residual_.FirstRows(rows), norm_, kEps, normed);
  for (int index = 0; index < shape_.kv.num_layers(); ++index) {
    const Layer& layer = layers_[index];
    const Tensor qkv = layer.qkv.FirstRows(rows);
    backend().MatMul(normed, layer.weights, layer.projected.FirstRows(rows));
    backend().MatMul(normed, layer.weights, qkv);
    backend().RotateAndStore(index, layer.rotary, qkv);
    const auto attend = shape_.shard.ranks > 1 ? &Backend::AttendShard : &Backend::Attend;
    (backend().*attend)(index, qkv, layer.out.FirstRows(rows));
  }
}

void AttentionRig::ShuffleBlocks() {
  std::vector<BlockId> all(backend().kv().layout().num_blocks());
  std::iota(all.begin(), all.end(), 0);
  std::ranges::shuffle(all, std::mt19937());
  auto next = all.begin();
  for (Sequence& sequence : sequences_) {
    for (BlockId& block : sequence.blocks) block = *next++;
  }
}

void AttentionRig::SkipOverRandomKv(int sequence, int num_blocks) {
  if (num_blocks == 0) return;
  std::vector<Bf16> values(num_blocks * shape_.kv.BlockBytes() / sizeof(Bf16));
  std::minstd_rand random;
  for (Bf16& value : values) value = ToBf16(static_cast<float>(random() % 512) / 128 - 2);
  const auto bytes = std::as_bytes(std::span(values));
  const auto first = blocks(sequence).begin();
  Unpack({0, shape_.kv.num_layers(), {first, first + num_blocks}}, {bytes.begin(), bytes.end()});
  Skip(sequence, num_blocks * shape_.kv.block_size);
}

void AttentionRig::Run(const std::vector<Piece>& pieces, LayerListener listener) {
  Batch batch;
  for (const auto& [index, rows] : pieces) {
    Sequence& sequence = sequences_[index];
    const auto first_block = sequence.blocks.begin();
    batch.chunks.push_back({static_cast<int>(batch.tokens.size()),
                            rows,
                            sequence.computed,
                            {first_block, first_block + BlocksFor(sequence.computed + rows)}});
    for (int row = 0; row < rows; ++row) {
      batch.tokens.push_back((index * 101 + sequence.computed++ * (index + 2)) % kVocab);
    }
  }
  Step(batch, std::move(listener));
  Collect(pieces, batch);
}

void AttentionRig::Collect(const std::vector<Piece>& pieces, const Batch& batch) {
  const int rows = static_cast<int>(batch.tokens.size());
  Rows queries;
  Rows attended;
  std::vector<Rows> projected;
  for (const Layer& layer : layers_) {
    Widen(queries,
          Columns(Download(layer.qkv.FirstRows(rows)), 0, shape_.heads * shape_.kv.head_size));
    Widen(attended, Download(layer.out.FirstRows(rows)));
    projected.push_back(Download(layer.projected.FirstRows(rows)));
  }
  int row = 0;
  for (const Piece& piece : pieces) {
    Sequence& sequence = sequences_[piece.sequence];
    for (const int end = row + piece.rows; row < end; ++row) {
      sequence.queries.push_back(std::move(queries[row]));
      sequence.attended.push_back(std::move(attended[row]));
      for (int layer = 0; layer < shape_.kv.num_layers(); ++layer) {
        sequence.projected[layer].push_back(std::move(projected[layer][row]));
      }
    }
  }
}

void AttentionRig::RunInChunks(int sequence, int length, int chunk) {
  for (; length > 0; length -= chunk) Run({{sequence, std::min(chunk, length)}});
}

Rows AttentionRig::ExpectedHead(int sequence, int layer, int index) const {
  const int size = shape_.kv.head_size;
  const Layer& params = layers_[layer];
  Rows head = Columns(sequences_[sequence].projected.at(layer), index * size, size);
  head = reference::Add(head, Rows(head.size(), Columns({params.bias}, index * size, size)[0]));
  if (index >= shape_.heads + shape_.kv.kv_heads[layer]) return head;
  if (shape_.norms) {
    head = reference::RmsNorm(head, index < shape_.heads ? params.q_norm : params.k_norm, kEps);
  }
  return reference::Rotate(head, angles_);
}

Rows AttentionRig::ExpectedQueries(int sequence) const {
  Rows all;
  for (int layer = 0; layer < shape_.kv.num_layers(); ++layer) {
    for (int head = 0; head < shape_.heads; ++head) Widen(all, ExpectedHead(sequence, layer, head));
  }
  return all;
}

Rows AttentionRig::ExpectedAttended(int sequence) const {
  const int size = shape_.kv.head_size;
  Rows all;
  for (int layer = 0; layer < shape_.kv.num_layers(); ++layer) {
    const int kv_heads = shape_.kv.kv_heads[layer];
    const auto scales = shape_.kv.fp8 ? std::optional(shape_.kv.Scales(layer)) : std::nullopt;
    for (int head = 0; head < shape_.heads; ++head) {
      const int key = shape_.heads + head / (shape_.heads / kv_heads);
      Widen(all, reference::Attend(
                     Columns(queries(sequence), (layer * shape_.heads + head) * size, size),
                     ExpectedHead(sequence, layer, key),
                     ExpectedHead(sequence, layer, key + kv_heads), scales));
    }
  }
  return all;
}

std::vector<std::byte> AttentionRig::Pack(const KvRegion& region, const KvPart& part) {
  const size_t bytes =
      region.blocks.size() * part.RunBytes(shape_.kv, region.first_layer, region.num_layers);
  const Staging staging = backend().kv().NewStaging(bytes, Memory::kHost).value();
  EXPECT_OK(backend().kv().PackPart(region, part, staging.get()));
  return {staging.get(), staging.get() + bytes};
}

void AttentionRig::Unpack(const KvRegion& region, const std::vector<std::byte>& bytes,
                          const KvPart& part) {
  const Staging staging = backend().kv().NewStaging(bytes.size(), Memory::kHost).value();
  std::ranges::copy(bytes, staging.get());
  EXPECT_OK(backend().kv().UnpackPart(region, part, staging.get()));
}

}  // namespace baton::suite
