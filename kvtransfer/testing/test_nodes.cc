#include "kvtransfer/testing/test_nodes.h"

#include <span>
#include <utility>

#include "absl/time/clock.h"

namespace baton::handoff {

LinkOptions TestOptions(TransportChoice transport, std::string gpu_uuid, Nccl* nccl, Ipc* ipc) {
  LinkOptions options{.transport = transport,
                      .gpu_uuid = std::move(gpu_uuid),
                      .limits = {.slots = 2,
                                 .slot_bytes = 1 << 20,
                                 .ipc_piece_bytes = 1 << 20,
                                 .min_piece_bytes = 8 << 10},
                      .nccl = nccl,
                      .ipc = ipc};
  (*options.fingerprint.mutable_model())["weights"] = "ours";
  return options;
}

void AwaitTrue(absl::FunctionRef<bool()> condition) {
  const absl::Time deadline = absl::Now() + absl::Seconds(50);
  while (!condition()) {
    CHECK(absl::Now() < deadline) << "the condition never held";
    absl::SleepFor(absl::Milliseconds(1));
  }
}

SendingNode::SendingNode(const LinkOptions& options, int port)
    : ranks_(options, Direction::kSend),
      sender_(loop_, store(), ranks_.options(),
              {.on_done = [this](TransferId id, TransferResult result) {
                done_.Put(id, std::move(result));
              }}) {
  auto server = GrpcServer::Start("127.0.0.1", port, {sender_.service()});
  CHECK_OK(server.status());
  server_ = *std::move(server);
}

SendingNode::~SendingNode() {
  loop_.Stop();
  server_.reset();
}

void SendingNode::Begin(TransferId id, LinkEpoch link, const std::vector<BlockId>& blocks) {
  blocks_[id] = blocks;
  loop_.RunAndWait([&] { sender_.Begin(~id, link, id, blocks); });
}

void SendingNode::Compute(TransferId id, int blocks, int layers) {
  for (int layer = 0; layer < layers; ++layer) {
    for (TestStore& pool : ranks_.stores()) {
      pool.FillLayer(std::span(blocks_.at(id)).first(blocks), id, layer);
    }
  }
  loop_.RunAndWait([&] { sender_.MarkReady(~id, blocks, layers); });
}

void SendingNode::Cancel(TransferId id) {
  loop_.RunAndWait([&] { sender_.Cancel(~id); });
}

void SendingNode::Close() {
  loop_.RunAndWait([&] { sender_.Close(); });
  AwaitTrue([&] {
    bool closed = false;
    loop_.RunAndWait([&] { closed = sender_.closed(); });
    return closed;
  });
}

ReceivingNode::ReceivingNode(const LinkOptions& options)
    : ranks_(options, Direction::kReceive),
      receiver_(loop_, store(), CountingBytes(ranks_.options()),
                {.on_linked = [this](TransferId id, LinkEpoch link) { linked.Put(id, link); },
                 .on_done = [this](TransferId id,
                                   TransferResult result) { done.Put(id, std::move(result)); }}) {}

LinkOptions ReceivingNode::CountingBytes(LinkOptions options) {
  options.on_bytes = [this](std::string_view, int64_t bytes) { bytes_crossed += bytes; };
  return options;
}

void ReceivingNode::Expect(TransferId id, const std::string& address,
                           const std::vector<BlockId>& blocks) {
  loop_.RunAndWait([&] { receiver_.Expect(id, address, blocks); });
}

LinkEpoch ReceivingNode::ExpectLinked(TransferId id, const std::string& address,
                                      const std::vector<BlockId>& blocks) {
  Expect(id, address, blocks);
  return linked.Await(id);
}

void ReceivingNode::Cancel(TransferId id) {
  loop_.RunAndWait([&] { receiver_.Cancel(id); });
}

}  // namespace baton::handoff
