#include "kvtransfer/ipc_carrier.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "absl/log/log.h"

namespace baton::handoff {
namespace {

class IpcEnd : public Carrier {
 public:
  absl::Status Move(const MovePiece& /*piece*/) final { LOG(FATAL) << "a move over IPC"; }
};

class SendingEnd final : public IpcEnd {
 public:
  SendingEnd(Ipc& ipc, const KvStore& store) : ipc_(ipc), store_(store) {}

  absl::StatusOr<std::string> Prepare() override {
    const absl::StatusOr<std::string> handle = ipc_.Export(store_.data());
    if (!handle.ok()) return Annotate(handle.status(), "cannot share the KV pool");
    wire::SharedPool pool;
    pool.set_ipc_handle(*handle);
    pool.set_num_blocks(store_.layout().num_blocks());
    return pool.SerializeAsString();
  }

  absl::StatusOr<double> Connect() override { return 0.0; }
  absl::Status Copy(const CopyPiece& /*piece*/) override { LOG(FATAL) << "packing for IPC"; }

 private:
  Ipc& ipc_;
  const KvStore& store_;
};

class ReceivingEnd final : public IpcEnd {
 public:
  ReceivingEnd(Ipc& ipc, KvStore& store, OpenWire open, size_t trial_bytes)
      : ipc_(ipc), store_(store), open_(std::move(open)), trial_bytes_(trial_bytes) {}

  absl::StatusOr<std::string> Prepare() override {
    wire::SharedPool pool;
    if (!pool.ParseFromString(open_.rendezvous) || pool.num_blocks() <= 0) {
      return absl::InvalidArgumentError("the peer's rendezvous does not describe a pool");
    }
    absl::StatusOr<std::unique_ptr<IpcMapping>> mapping = ipc_.Map(pool.ipc_handle());
    if (!mapping.ok()) {
      return Annotate(mapping.status(),
                      "cannot map the KV pool of the prefill node (containers must share their "
                      "IPC and PID namespaces)");
    }
    mapping_ = *std::move(mapping);
    // A layer's place depends only on the layers before it, so uncarried ones do not matter.
    peer_.emplace(mapping_->data(), KvLayout(open_.carried, pool.num_blocks()));
    return "";
  }

  absl::StatusOr<double> Connect() override {
    const size_t bytes = std::min(trial_bytes_, peer_->layout.bytes());
    ASSIGN_OR_RETURN(const Staging scratch, store_.NewStaging(bytes, Memory::kDevice));
    return RunTrial(bytes, [&] { return mapping_->Read(scratch.get(), bytes); });
  }

  absl::Status Copy(const CopyPiece& piece) override {
    return store_.CopyFrom(*peer_, piece.sources, piece.region);
  }

 private:
  Ipc& ipc_;
  KvStore& store_;
  const OpenWire open_;
  const size_t trial_bytes_;
  std::unique_ptr<IpcMapping> mapping_;
  std::optional<PeerPool> peer_;
};

}  // namespace

std::unique_ptr<Carrier> NewIpcSendingEnd(Ipc& ipc, const KvStore& store) {
  return std::make_unique<SendingEnd>(ipc, store);
}

std::unique_ptr<Carrier> NewIpcReceivingEnd(Ipc& ipc, KvStore& store, const OpenWire& open,
                                            size_t trial_bytes) {
  return std::make_unique<ReceivingEnd>(ipc, store, open, trial_bytes);
}

}  // namespace baton::handoff
