#include "kvtransfer/wire.h"

#include <utility>

#include "absl/log/log.h"
#include "base/status.h"

namespace baton::handoff {

Wire::Wire(const WireSite& site, std::unique_ptr<Carrier> carrier,
           std::function<void(WireEvent)> report)
    : site_(site), report_(std::move(report)), carrier_(std::move(carrier)) {
  Run([this] { return SetUp(); });
}

Wire::~Wire() {
  Close();
  if (!closed_.WaitForNotificationWithTimeout(absl::FromChrono(site_.terms.limits().close))) {
    LOG(QFATAL) << "a KV link's copy or transport is stuck at shutdown";
  }
}

absl::Status Wire::SetUp() {
  ASSIGN_OR_RETURN(std::string rendezvous, carrier_->Prepare());
  report_(WirePrepared{std::move(rendezvous)});
  ASSIGN_OR_RETURN(const double bytes_per_second, carrier_->Connect());
  report_(WireUp{bytes_per_second});
  return absl::OkStatus();
}

void Wire::Copy(CopyPiece piece) {
  site_.copy_thread.Post([this, piece = std::move(piece)] {
    absl::Status status = carrier_->Copy(piece);
    if (status.ok() && !piece.zeroed.blocks.empty()) status = site_.store.Zero(piece.zeroed);
    report_(PieceCopied{piece.sequence, std::move(status)});
  });
}

void Wire::Move(const MovePiece& piece) {
  Run([this, piece] {
    RETURN_IF_ERROR(carrier_->Move(piece));
    report_(PieceMoved{piece.sequence});
    return absl::OkStatus();
  });
}

void Wire::Close() {
  if (std::exchange(closing_, true)) return;
  carrier_->Interrupt();
  thread_.Post([this] {
    carrier_->Disconnect();
    site_.copy_thread.RunAndWait([] {});  // The copies that use the carrier are ahead of this.
    carrier_.reset();
    closed_.Notify();
    report_(WireClosed{});
  });
}

void Wire::Run(std::function<absl::Status()> step) {
  thread_.Post([this, step = std::move(step)] {
    if (failed_) return;
    absl::Status status = step();
    failed_ = !status.ok();
    if (failed_) report_(WireFailed{std::move(status)});
  });
}

}  // namespace baton::handoff
