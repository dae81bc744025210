#include "kvtransfer/staged_carrier.h"

#include <cstring>
#include <utility>
#include <vector>

namespace baton::handoff {
namespace {

class StagedCarrier final : public Carrier {
 public:
  StagedCarrier(KvStore& store, Direction direction, int slots, size_t slot_bytes,
                std::unique_ptr<Transport> transport)
      : store_(store),
        sends_(direction == Direction::kSend),
        num_slots_(slots),
        slot_bytes_(slot_bytes),
        transport_(std::move(transport)) {}

  absl::StatusOr<std::string> Prepare() override {
    for (int slot = 0; slot < num_slots_; ++slot) {
      ASSIGN_OR_RETURN(Staging staging, store_.NewStaging(slot_bytes_, transport_->memory()));
      slots_.push_back(std::move(staging));
    }
    return transport_->Prepare();
  }

  absl::StatusOr<double> Connect() override {
    RETURN_IF_ERROR(transport_->Connect());
    std::byte* slot = slots_.front().get();
    // Fresh host memory may hold what the process has freed.
    if (transport_->memory() == Memory::kHost) std::memset(slot, 0, slot_bytes_);
    return RunTrial(slot_bytes_, [&] { return transport_->Move(slot, slot_bytes_); });
  }

  absl::Status Copy(const CopyPiece& piece) override {
    std::byte* slot = slots_[piece.slot].get();
    return sends_ ? store_.Pack(piece.region, slot) : store_.Unpack(piece.region, slot);
  }

  absl::Status Move(const MovePiece& piece) override {
    return transport_->Move(slots_[piece.slot].get(), piece.bytes);
  }

  void Interrupt() override { transport_->Interrupt(); }
  void Disconnect() override { transport_.reset(); }

 private:
  KvStore& store_;
  const bool sends_;
  const int num_slots_;
  const size_t slot_bytes_;
  std::vector<Staging> slots_;
  std::unique_ptr<Transport> transport_;
};

}  // namespace

std::unique_ptr<Carrier> NewStagedCarrier(KvStore& store, Direction direction, int slots,
                                          size_t slot_bytes, std::unique_ptr<Transport> transport) {
  return std::make_unique<StagedCarrier>(store, direction, slots, slot_bytes, std::move(transport));
}

}  // namespace baton::handoff
