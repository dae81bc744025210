// Layers of projection, rotation and attention over a pool that starts full of NaN.
#pragma once

#include <map>
#include <vector>

#include "backend/suite/rig.h"

namespace baton::suite {

struct AttentionShape {
  int heads = 6;
  KvShape kv = {.block_size = 16, .head_size = 64, .kv_heads = {2}};
  bool bias = false;
  bool norms = false;
  int max_length = 0;  // 0 is AttentionRig::kMaxLength.
  ContextShard shard;
};

// The next rows of one of the rig's sequences, which all have different tokens.
struct Piece {
  int sequence;
  int rows;
};

class AttentionRig : public Rig {
 public:
  static constexpr int kPartitionSize = 128;
  // Into a third partition, and ending in the middle of a tile, a block and a pair of keys.
  static constexpr int kMaxLength = 2 * kPartitionSize + 67;
  static constexpr int kSequences = 4;

  AttentionRig(const Device& device, AttentionShape shape, int threads = 2);

  // Sequences start with their blocks in order, side by side.
  void ShuffleBlocks();
  std::vector<BlockId>& blocks(int sequence) { return sequences_[sequence].blocks; }
  // Takes `count` positions as computed elsewhere.
  void Skip(int sequence, int count) { sequences_[sequence].computed += count; }
  // The same for a sequence's first blocks, which every rig fills alike.
  void SkipOverRandomKv(int sequence, int num_blocks);

  void Run(const std::vector<Piece>& pieces, LayerListener listener = nullptr);
  // Runs `length` rows of one sequence, `chunk` in each step.
  void RunInChunks(int sequence, int length, int chunk);

  // What Attend() gave for each row so far, [rows, layers * heads * head_size]. In a shard,
  // what AttendShard() gave.
  const Rows& attended(int sequence) const { return sequences_[sequence].attended; }
  // The queries that RotateAndStore() left, likewise.
  const Rows& queries(int sequence) const { return sequences_[sequence].queries; }

  // The same two in float64, for a sequence that skipped nothing.
  Rows ExpectedQueries(int sequence) const;
  Rows ExpectedAttended(int sequence) const;

  std::vector<std::byte> Pack(const KvRegion& region, const KvPart& part = {});
  void Unpack(const KvRegion& region, const std::vector<std::byte>& bytes, const KvPart& part = {});

 private:
  struct Layer {
    Matrix weights;
    RotaryParams rotary;
    Row bias, q_norm, k_norm;
    Tensor projected;  // A copy of `qkv` that is not rotated.
    Tensor qkv;
    Tensor out;
  };
  struct Sequence {
    std::vector<BlockId> blocks;
    int computed = 0;
    std::map<int, Rows> projected;  // By layer.
    Rows queries;
    Rows attended;
  };

  Layer NewLayer(int kv_heads, Tensor angles);
  int BlocksFor(int positions) const;
  void Forward(int rows);
  void Collect(const std::vector<Piece>& pieces, const Batch& batch);
  // Head `index` of queries, keys and values together, as attention should see it.
  Rows ExpectedHead(int sequence, int layer, int index) const;

  const AttentionShape shape_;
  const int max_length_;
  const Rows angles_;
  Matrix table_;
  Tensor norm_, residual_, normed_;
  std::vector<Layer> layers_;
  std::vector<Sequence> sequences_;
};

}  // namespace baton::suite
