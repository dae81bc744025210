#include "kvtransfer/grpc_transport.h"

#include <algorithm>
#include <condition_variable>
#include <cstring>
#include <optional>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "base/grpc_setup.h"

namespace baton::handoff {
namespace {

// Small enough that the two ends' copies overlap and stay in cache.
constexpr size_t kChunkBytes = size_t{512} << 10;

absl::Status StreamBroke() { return absl::UnavailableError("the bulk stream broke"); }

class ReceivingEnd final : public Transport {
 public:
  explicit ReceivingEnd(const LaneName& name) : address_(name.address), port_(name.rendezvous) {
    request_.set_epoch(name.epoch);
    request_.set_lane(name.lane);
  }

  ~ReceivingEnd() override {
    if (reader_ == nullptr) return;
    context_.TryCancel();
    reader_->Finish();
  }

  Memory memory() const override { return Memory::kHost; }

  absl::Status Connect() override {
    // The peer names only a port, so it cannot send this node to another host.
    if (uint32_t port = 0; absl::SimpleAtoi(port_, &port)) {
      address_ = absl::StrCat(address_.substr(0, address_.rfind(':')), ":", port);
    }
    reader_ = wire::Link::NewStub(Dial(address_))->Bulk(&context_, request_);
    return absl::OkStatus();
  }

  absl::Status Move(std::byte* data, size_t bytes) override {
    for (size_t done = 0; done < bytes; done += chunk_.data().size()) {
      if (!reader_->Read(&chunk_)) return StreamBroke();
      if (chunk_.data().empty() || chunk_.data().size() > bytes - done) {
        return absl::InvalidArgumentError("the bulk stream's bytes do not match the piece's size");
      }
      std::memcpy(data + done, chunk_.data().data(), chunk_.data().size());
    }
    return absl::OkStatus();
  }

  void Interrupt() override { context_.TryCancel(); }

 private:
  std::string address_;
  const std::string port_;
  wire::BulkRequest request_;
  grpc::ClientContext context_;
  std::unique_ptr<grpc::ClientReader<wire::BulkChunk>> reader_;
  wire::BulkChunk chunk_;
};

// The server's side of one call, with a write that blocks. Thread-safe.
class BulkCall final : public grpc::ServerWriteReactor<wire::BulkChunk> {
 public:
  static std::shared_ptr<BulkCall> New(grpc::CallbackServerContext& context) {
    auto call = std::make_shared<BulkCall>();
    call->context_ = &context;
    call->self_ = call;
    return call;
  }

  bool Write(const wire::BulkChunk& chunk) {
    std::unique_lock lock(mutex_);
    if (closed_) return false;
    ++users_;
    write_ok_.reset();
    lock.unlock();
    StartWrite(&chunk);
    lock.lock();
    written_.wait(lock, [this] { return write_ok_.has_value(); });
    return *write_ok_;
  }

  void Close() {
    {
      const std::scoped_lock lock(mutex_);
      if (std::exchange(closed_, true)) return;
      ++users_;
    }
    context_->TryCancel();  // Ends a write that waits for a frozen peer.
    Release();
  }

 private:
  void OnWriteDone(bool ok) override {
    {
      const std::scoped_lock lock(mutex_);
      write_ok_ = ok;
    }
    written_.notify_one();
    Release();
  }
  void OnCancel() override { Close(); }
  void OnDone() override { const auto last = std::move(self_); }

  void Release() {
    {
      const std::scoped_lock lock(mutex_);
      if (--users_ > 0 || !closed_) return;
    }
    Finish(grpc::Status::CANCELLED);
  }

  grpc::CallbackServerContext* context_ = nullptr;
  std::shared_ptr<BulkCall> self_;  // gRPC's share, until OnDone().
  std::mutex mutex_;
  std::condition_variable written_;
  std::optional<bool> write_ok_;
  bool closed_ = false;
  int users_ = 0;  // A write or a cancel in progress. Finish() waits for them.
};

}  // namespace

class GrpcSendingEnds::End final : public Transport {
 public:
  End(GrpcSendingEnds& owner, Key key, int port)
      : owner_(owner), key_(std::move(key)), port_(port) {
    const std::scoped_lock lock(owner_.mutex_);
    owner_.ends_[key_] = this;
  }

  ~End() override {
    Interrupt();
    const std::scoped_lock lock(owner_.mutex_);
    owner_.ends_.erase(key_);
  }

  // With the owner's lock held.
  bool Attach(const std::shared_ptr<BulkCall>& call) {
    if (interrupted_ || call_ != nullptr) return false;
    call_ = call;
    changed_.notify_one();
    return true;
  }

  Memory memory() const override { return Memory::kHost; }

  absl::StatusOr<std::string> Prepare() override { return port_ == 0 ? "" : absl::StrCat(port_); }

  absl::Status Connect() override {
    std::unique_lock lock(owner_.mutex_);
    changed_.wait(lock, [this] { return interrupted_ || call_ != nullptr; });
    return interrupted_ ? StreamBroke() : absl::OkStatus();
  }

  absl::Status Move(std::byte* data, size_t bytes) override {
    for (size_t done = 0; done < bytes; done += kChunkBytes) {
      chunk_.mutable_data()->assign(reinterpret_cast<const char*>(data + done),
                                    std::min(kChunkBytes, bytes - done));
      if (!call_->Write(chunk_)) return StreamBroke();
    }
    return absl::OkStatus();
  }

  void Interrupt() override {
    {
      const std::scoped_lock lock(owner_.mutex_);
      interrupted_ = true;
    }
    changed_.notify_one();
    if (call_ != nullptr) call_->Close();
  }

 private:
  GrpcSendingEnds& owner_;
  const Key key_;
  const int port_;
  std::condition_variable changed_;
  bool interrupted_ = false;
  std::shared_ptr<BulkCall> call_;  // Set at most once, and not after an interrupt.
  wire::BulkChunk chunk_;
};

std::unique_ptr<Transport> NewGrpcReceivingEnd(const LaneName& name) {
  return std::make_unique<ReceivingEnd>(name);
}

std::unique_ptr<Transport> GrpcSendingEnds::New(const LaneName& name, int port) {
  return std::make_unique<End>(*this, Key(name.epoch, name.lane), port);
}

grpc::ServerWriteReactor<wire::BulkChunk>* GrpcSendingEnds::Accept(
    grpc::CallbackServerContext& context, const wire::BulkRequest& request) {
  const std::shared_ptr<BulkCall> call = BulkCall::New(context);
  std::unique_lock lock(mutex_);
  const auto it = ends_.find({request.epoch(), request.lane()});
  const bool attached = it != ends_.end() && it->second->Attach(call);
  lock.unlock();
  if (!attached) call->Close();
  return call.get();
}

}  // namespace baton::handoff
