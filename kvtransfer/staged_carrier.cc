#include "kvtransfer/staged_carrier.h"

#include <algorithm>
#include <cstring>
#include <utility>

namespace baton::handoff {
namespace {

// A slot holds each lane's part of a piece in turn.
class StagedCarrier final : public Carrier {
 public:
  StagedCarrier(KvStore& store, Direction direction, int slots, const OpenWire& open,
                std::vector<CarriedLane> lanes)
      : store_(store),
        sends_(direction == Direction::kSend),
        whole_(open.carried),
        piece_bytes_(open.piece_bytes),
        num_slots_(slots),
        lanes_(std::move(lanes)) {}

  absl::StatusOr<std::string> Prepare() override {
    if (lanes_.empty()) return "";
    for (int slot = 0; slot < num_slots_; ++slot) {
      ASSIGN_OR_RETURN(Staging staging, store_.NewStaging(SlotBytes(), memory()));
      slots_.push_back(std::move(staging));
    }
    wire::LaneRendezvous rendezvous;
    for (const CarriedLane& lane : lanes_) {
      ASSIGN_OR_RETURN((*rendezvous.mutable_lanes())[lane.number], lane.transport->Prepare());
    }
    return rendezvous.SerializeAsString();
  }

  absl::StatusOr<double> Connect() override {
    if (lanes_.empty()) return 0.0;
    RETURN_IF_ERROR(InOrder([](const CarriedLane& lane) { return lane.transport->Connect(); }));
    // Fresh host memory may hold what the process has freed.
    if (memory() == Memory::kHost) std::memset(slots_.front().get(), 0, SlotBytes());
    return RunTrial(piece_bytes_, [&] {
      return InOrder([&](const CarriedLane& lane) {
        return lane.transport->Move(
            slots_.front().get(),
            ShareOfPiece(Bytes(lane, 0, whole_.num_layers()), whole_.BlockBytes()));
      });
    });
  }

  absl::Status Copy(const CopyPiece& piece) override {
    const KvRegion& region = piece.region;
    if (lanes_.empty()) return absl::OkStatus();
    std::byte* data = slots_[piece.slot].get();
    for (const CarriedLane& lane : lanes_) {
      RETURN_IF_ERROR(sends_ ? store_.PackPart(region, lane.part, data)
                             : store_.UnpackPart(region, lane.part, data));
      data += Bytes(lane, region.first_layer, region.num_layers) * region.blocks.size();
    }
    return absl::OkStatus();
  }

  absl::Status Move(const MovePiece& piece) override {
    if (lanes_.empty()) return absl::OkStatus();
    std::byte* data = slots_[piece.slot].get();
    return InOrder([&](const CarriedLane& lane) {
      const size_t bytes = Bytes(lane, piece.first_layer, piece.num_layers) * piece.num_blocks;
      if (bytes == 0) return absl::OkStatus();
      return lane.transport->Move(std::exchange(data, data + bytes), bytes);
    });
  }

  void Interrupt() override {
    for (const CarriedLane& lane : lanes_) lane.transport->Interrupt();
  }

  void Disconnect() override {
    // Freeing another lane's communicator could wait for the kernel that this one left behind.
    if (failed_ != nullptr) failed_->transport.reset();
    for (CarriedLane& lane : lanes_) lane.transport.reset();
  }

 private:
  Memory memory() const { return lanes_.front().transport->memory(); }

  size_t Bytes(const CarriedLane& lane, int first_layer, int num_layers) const {
    return lane.part.RunBytes(store_.layout().shape(), first_layer, num_layers);
  }

  size_t ShareOfPiece(size_t part, size_t whole) const {
    return (piece_bytes_ * part + whole - 1) / whole;
  }

  // For the largest piece, in the layer of which this rank has the largest share.
  size_t SlotBytes() const {
    size_t most = 0;
    for (int layer = 0; layer < whole_.num_layers(); ++layer) {
      size_t bytes = 0;
      for (const CarriedLane& lane : lanes_) bytes += Bytes(lane, layer, 1);
      most = std::max(most, ShareOfPiece(bytes, whole_.LayerBytes(layer)));
    }
    return most;
  }

  // For a `step` that may wait for the peer.
  absl::Status InOrder(absl::FunctionRef<absl::Status(const CarriedLane&)> step) {
    for (CarriedLane& lane : lanes_) {
      if (absl::Status status = step(lane); !status.ok()) {
        failed_ = &lane;
        return status;
      }
    }
    return absl::OkStatus();
  }

  KvStore& store_;
  const bool sends_;
  const KvShape whole_;
  const size_t piece_bytes_;
  const int num_slots_;
  std::vector<Staging> slots_;
  std::vector<CarriedLane> lanes_;
  CarriedLane* failed_ = nullptr;
};

}  // namespace

std::unique_ptr<Carrier> NewStagedCarrier(KvStore& store, Direction direction, int slots,
                                          const OpenWire& open, std::vector<CarriedLane> lanes) {
  return std::make_unique<StagedCarrier>(store, direction, slots, open, std::move(lanes));
}

}  // namespace baton::handoff
