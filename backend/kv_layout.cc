#include "backend/kv_layout.h"

#include <utility>

namespace baton {

KvShape KvShape::WithoutDraftLayers() const {
  KvShape target = *this;
  target.kv_heads.resize(target_layers());
  target.draft_layers = 0;
  target.draft_head_size = 0;
  return target;
}

size_t KvShape::RunBytes(int first_layer, int count) const {
  size_t bytes = 0;
  for (int layer = first_layer; layer < first_layer + count; ++layer) bytes += LayerBytes(layer);
  return bytes;
}

KvLayout::KvLayout(KvShape shape, int num_blocks)
    : shape_(std::move(shape)), num_blocks_(num_blocks), layer_offsets_{0} {
  for (int layer = 0; layer < shape_.num_layers(); ++layer) {
    layer_offsets_.push_back(layer_offsets_.back() + num_blocks * shape_.LayerBytes(layer));
  }
}

}  // namespace baton
