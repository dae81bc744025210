#include "kvtransfer/nccl_transport.h"

#include <atomic>
#include <chrono>
#include <thread>
#include <utility>

#include "absl/log/log.h"
#include "base/status.h"
#include "base/units.h"

namespace baton::handoff {
namespace {

// Over NVLink a piece takes less than the shortest sleep, so a wait begins without sleeping.
constexpr int kEagerPolls = 200;
constexpr auto kPollPeriod = std::chrono::microseconds(100);

// An estimate of a link's buffers. A container has 64 MiB unless it asks for more.
constexpr size_t kSharedBytesPerLink = size_t{128} << 20;

// Empty if there is room. No error, since a peer on another host needs none.
std::string SharedMemoryAdvice(size_t free_bytes) {
  if (free_bytes >= kSharedBytesPerLink) return "";
  return absl::StrCat("/dev/shm has only ", FormatBytes(free_bytes),
                      " free, and NCCL needs more between GPUs of one host: give Docker "
                      "--shm-size=1g, or mount an emptyDir with medium: Memory there");
}

class NcclTransport final : public Transport {
 public:
  NcclTransport(Nccl& nccl, Direction direction, std::string unique_id)
      : nccl_(nccl), sends_(direction == Direction::kSend), unique_id_(std::move(unique_id)) {}

  Memory memory() const override { return Memory::kDevice; }

  absl::StatusOr<std::string> Prepare() override {
    advice_ = SharedMemoryAdvice(nccl_.FreeSharedMemory());
    if (!advice_.empty()) LOG_EVERY_N_SEC(WARNING, 60) << advice_;
    if (sends_) {
      ASSIGN_OR_RETURN(unique_id_, nccl_.NewUniqueId());
    }
    return unique_id_;
  }

  absl::Status Connect() override {
    ASSIGN_OR_RETURN(comm_, nccl_.Join(unique_id_, sends_ ? 0 : 1));
    return AwaitIdle();
  }

  absl::Status Move(std::byte* data, size_t bytes) override {
    RETURN_IF_ERROR(sends_ ? comm_->Send(data, bytes) : comm_->Receive(data, bytes));
    return AwaitIdle();
  }

  void Interrupt() override { interrupted_ = true; }

 private:
  absl::Status Advise(const absl::Status& error) const {
    if (advice_.empty()) return error;
    return {error.code(), absl::StrCat(error.message(), " (", advice_, ")")};
  }

  absl::StatusOr<bool> IsIdle() {
    // Until the call has settled its kernel may not be in the stream, which would then look idle.
    ASSIGN_OR_RETURN(const bool settled, comm_->Settled());
    if (!settled) return false;
    ASSIGN_OR_RETURN(const bool idle, comm_->StreamIdle());
    if (!idle) return false;
    // A kernel also leaves the stream when the communicator fails.
    return comm_->Settled();
  }

  // Never a blocking call: a dead peer may cause no error at all.
  absl::Status AwaitIdle() {
    for (int polls = 0; !interrupted_; ++polls) {
      const absl::StatusOr<bool> idle = IsIdle();
      if (!idle.ok()) return Advise(idle.status());
      if (*idle) return absl::OkStatus();
      if (polls < kEagerPolls) {
        std::this_thread::yield();
      } else {
        std::this_thread::sleep_for(kPollPeriod);
      }
    }
    return absl::CancelledError("interrupted");
  }

  Nccl& nccl_;
  const bool sends_;
  std::string unique_id_;
  std::string advice_;
  std::unique_ptr<NcclComm> comm_;
  std::atomic<bool> interrupted_ = false;
};

}  // namespace

std::unique_ptr<Transport> NewNcclTransport(Nccl& nccl, Direction direction,
                                            std::string rendezvous) {
  return std::make_unique<NcclTransport>(nccl, direction, std::move(rendezvous));
}

}  // namespace baton::handoff
