// Where a (layer, block) lies in the KV pool, for attention and transfer alike.
#pragma once

#include <cstddef>
#include <vector>

#include "base/types.h"

namespace baton {

// An FP8 pool holds a layer's keys and values divided by these constants.
struct KvScales {
  float key = 1;
  float value = 1;
};

// What one block holds: keys and values of `block_size` tokens, for every layer. The order of
// the elements inside one layer of a block is the back end's own.
struct KvShape {
  int block_size = 0;         // A power of two from 8 to 4096.
  int head_size = 0;          // 64 or 128.
  std::vector<int> kv_heads;  // [layers]
  // The last layers are a drafter's, and have a head size of their own.
  int draft_layers = 0;
  int draft_head_size = 0;
  bool fp8 = false;              // Otherwise BF16.
  std::vector<KvScales> scales;  // Of the first layers, and only with `fp8`. The rest have 1.

  int num_layers() const { return static_cast<int>(kv_heads.size()); }
  int target_layers() const { return num_layers() - draft_layers; }
  int HeadSize(int layer) const { return layer < target_layers() ? head_size : draft_head_size; }
  KvScales Scales(size_t layer) const { return layer < scales.size() ? scales[layer] : KvScales(); }
  KvShape WithoutDraftLayers() const;

  // The bytes of one block: in one layer, in a run of layers, and in all of them.
  size_t LayerBytes(int layer) const {
    return size_t{fp8 ? 2U : 4U} * block_size * HeadSize(layer) * kv_heads[layer];
  }
  size_t RunBytes(int first_layer, int count) const;
  size_t BlockBytes() const { return RunBytes(0, num_layers()); }

  int BlocksFor(int tokens) const { return (tokens + block_size - 1) / block_size; }
};

// The pool holds every block of layer 0, then every block of layer 1, and so on.
class KvLayout {
 public:
  KvLayout(KvShape shape, int num_blocks);

  const KvShape& shape() const { return shape_; }
  int num_blocks() const { return num_blocks_; }
  size_t bytes() const { return layer_offsets_.back(); }

  size_t Offset(int layer, BlockId block) const {
    return layer_offsets_[layer] + block * shape_.LayerBytes(layer);
  }

 private:
  KvShape shape_;
  int num_blocks_;
  std::vector<size_t> layer_offsets_;  // [layers + 1]
};

}  // namespace baton
