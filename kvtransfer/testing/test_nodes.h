// A KvSender and a KvReceiver, each with the loop, ranks and server that its role would give it.
// Methods are for the test's thread. A wait that runs out ends the test program.
#pragma once

#include <atomic>
#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/log/check.h"
#include "absl/synchronization/mutex.h"
#include "base/grpc_setup.h"
#include "kvtransfer/kv_receiver.h"
#include "kvtransfer/kv_sender.h"
#include "kvtransfer/testing/test_ranks.h"

namespace baton::handoff {

// Slots of 1 MiB hold several gRPC chunks, and the whole pool fills several slots. Without a
// `gpu_uuid` the node is on the CPU.
LinkOptions TestOptions(TransportChoice transport, std::string gpu_uuid = "",
                        Nccl* nccl = SystemNccl(), Ipc* ipc = SystemIpc());

// Polls until `condition` holds.
void AwaitTrue(absl::FunctionRef<bool()> condition);

// One value for each transfer, which a handler puts and the test waits for.
template <typename T>
class Mailbox {
 public:
  void Put(TransferId id, T value) {
    const absl::MutexLock lock(mutex_);
    CHECK(values_.emplace(id, std::move(value)).second) << "a second event for transfer " << id;
  }

  bool Has(TransferId id) const {
    const absl::MutexLock lock(mutex_);
    return values_.contains(id);
  }

  T Await(TransferId id) const {
    const absl::MutexLock lock(mutex_);
    const auto arrived = [&] { return values_.contains(id); };
    CHECK(mutex_.AwaitWithTimeout(absl::Condition(&arrived), absl::Seconds(50)))
        << "no event for transfer " << id;
    return values_.at(id);
  }

 private:
  mutable absl::Mutex mutex_;
  std::map<TransferId, T> values_;
};

class SendingNode {
 public:
  // Port 0 takes a free one.
  explicit SendingNode(const LinkOptions& options, int port = 0);
  ~SendingNode();

  // Ids here differ from the receiver's, which the methods take. The contents are seeded by `id`.
  void Begin(TransferId id, LinkEpoch link, const std::vector<BlockId>& blocks);
  // Writes that part of the contents only now, so that a piece packed too early is wrong.
  void Compute(TransferId id, int blocks, int layers);
  void Cancel(TransferId id);
  // KvSender::Close(), and the wait until closed().
  void Close();
  bool IsDone(TransferId id) const { return done_.Has(~id); }
  TransferResult AwaitDone(TransferId id) const { return done_.Await(~id); }

  int port() const { return server_->port(); }
  std::string address() const { return JoinHostPort("127.0.0.1", port()); }
  EventLoop& loop() { return loop_; }
  TestRanks& ranks() { return ranks_; }
  TestStore& store(int rank = 0) { return ranks_.stores().at(rank); }

 private:
  TestRanks ranks_;
  std::map<TransferId, std::vector<BlockId>> blocks_;
  Mailbox<TransferResult> done_;
  EventLoop loop_{"prefill"};
  KvSender sender_;
  std::unique_ptr<GrpcServer> server_;
};

class ReceivingNode {
 public:
  explicit ReceivingNode(const LinkOptions& options);
  ~ReceivingNode() { loop_.Stop(); }

  void Expect(TransferId id, const std::string& address, const std::vector<BlockId>& blocks);
  // Expect(), and the wait for the link.
  LinkEpoch ExpectLinked(TransferId id, const std::string& address,
                         const std::vector<BlockId>& blocks);
  void Cancel(TransferId id);

  EventLoop& loop() { return loop_; }
  KvReceiver& receiver() { return receiver_; }
  TestRanks& ranks() { return ranks_; }
  TestStore& store(int rank = 0) { return ranks_.stores().at(rank); }

  Mailbox<LinkEpoch> linked;
  Mailbox<TransferResult> done;
  std::atomic<int64_t> bytes_crossed = 0;

 private:
  LinkOptions CountingBytes(LinkOptions options);

  TestRanks ranks_;
  EventLoop loop_{"decode"};
  KvReceiver receiver_;
};

}  // namespace baton::handoff
