// The KV pool in device memory. Packing has a stream of its own, so it runs beside a step.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "backend/cuda/kernels/kernels.h"
#include "backend/cuda/runtime.h"
#include "backend/kv_store.h"

namespace baton::gpu {

class Pool final : public KvStore {
 public:
  static absl::StatusOr<std::unique_ptr<Pool>> Create(const KvLayout& layout);

  KvLayer Layer(int layer) const;

  const KvLayout& layout() const override { return layout_; }
  const std::byte* data() const override { return data_.get(); }
  absl::StatusOr<Staging> NewStaging(size_t bytes, Memory memory) override;
  // `staging` must point into the result of NewStaging(), at a multiple of 16 bytes.
  absl::Status PackPart(const KvRegion& region, const KvPart& part, std::byte* staging) override;
  absl::Status UnpackPart(const KvRegion& region, const KvPart& part,
                          const std::byte* staging) override;
  absl::Status Zero(const KvRegion& region) override;
  absl::Status CopyFrom(const PeerPool& peer, const std::vector<BlockId>& sources,
                        const KvRegion& region) override;

 private:
  Pool(KvLayout layout, Buffer data, Stream stream);

  std::byte* LayerData(int layer) const { return data_.get() + layout_.Offset(layer, 0); }
  // Enqueues copies of one layer's blocks between two arrays of them. Zeros if `from` is null.
  void CopyBlocks(int layer, const std::byte* from, std::span<const BlockId> from_blocks,
                  std::byte* to, std::span<const BlockId> to_blocks);
  // Likewise between a part of one layer's blocks and staging.
  void CopyPart(int layer, std::span<const BlockId> blocks, const KvPart& part, std::byte* staging,
                bool unpack);
  absl::Status CopyRegion(const KvRegion& region, const KvPart& part, std::byte* staging,
                          bool unpack);

  KvLayout layout_;
  Buffer data_;
  Stream stream_;
};

}  // namespace baton::gpu
