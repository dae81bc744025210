#include "kvtransfer/receiver_protocol.h"

#include <chrono>
#include <utility>

#include "absl/log/check.h"
#include "absl/strings/str_cat.h"

namespace baton::handoff {
namespace {

// An address that has failed, and that nobody has named for this long, has left the cluster.
constexpr Duration kForgetAfter = std::chrono::minutes(1);

}  // namespace

Actions ReceiverProtocol::Meet(const std::string& address, Deadline now) {
  Turn turn{now};
  Peer& peer = peers_[address];
  const bool backing_off = !peer.last_error.ok() && now - peer.failed_at < terms_.limits().retry;
  if (!peer.link && !backing_off) Connect(address, peer, /*offer_gpu=*/true, turn);
  return Conclude(turn);
}

Actions ReceiverProtocol::Expect(TransferId id, const std::string& address,
                                 std::vector<BlockId> blocks, Deadline now) {
  Turn turn{now};
  Peer& peer = peers_[address];
  CHECK(peer.waiting.emplace(id, std::move(blocks)).second);
  // No back-off here: the router has just chosen this node, so it may well be back.
  if (!peer.link) Connect(address, peer, /*offer_gpu=*/true, turn);
  return Conclude(turn);
}

Actions ReceiverProtocol::Cancel(TransferId id, Deadline now) {
  for (auto& [address, peer] : peers_) {
    if (peer.waiting.erase(id) != 0) return {Done{id, {TransferCancelled()}}};
  }
  Turn turn{now};
  for (auto& [epoch, link] : links_) link.Cancel(id, turn);
  return Conclude(turn);
}

std::vector<LinkStats> ReceiverProtocol::Links() const {
  std::vector<LinkStats> all;
  for (const auto& [address, peer] : peers_) {
    if (peer.up) all.emplace_back(links_.at(*peer.link).stats()).peer = address;
  }
  return all;
}

Actions ReceiverProtocol::OnMessage(StreamId stream, const wire::LinkMessage& message,
                                    Deadline now) {
  Turn turn{now};
  if (const auto it = links_.find(stream); it != links_.end()) {
    if (message.has_welcome()) {
      int room = terms_.limits().max_nccl_links;
      for (const auto& [epoch, link] : links_) room -= link.nccl_lanes();
      it->second.set_nccl_room(room);
    }
    it->second.OnMessage(message, turn);
  }
  return Conclude(turn);
}

Actions ReceiverProtocol::OnStreamEnd(StreamId stream, const absl::Status& status, Deadline now) {
  Turn turn{now};
  if (const auto it = links_.find(stream); it != links_.end()) it->second.OnStreamEnd(status, turn);
  return Conclude(turn);
}

Actions ReceiverProtocol::OnWire(LinkEpoch epoch, const WireEvent& event, Deadline now) {
  Turn turn{now};
  if (const auto it = links_.find(epoch); it != links_.end()) it->second.OnWire(event, turn);
  return Conclude(turn);
}

Actions ReceiverProtocol::Tick(Deadline now) {
  Turn turn{now};
  for (auto& [epoch, link] : links_) link.Tick(turn);
  std::erase_if(peers_, [&](const auto& entry) {
    return !entry.second.link && now - entry.second.failed_at >= kForgetAfter;
  });
  return Conclude(turn);
}

void ReceiverProtocol::Connect(const std::string& address, Peer& peer, bool offer_gpu, Turn& turn) {
  if (links_.size() >= terms_.limits().max_links) {
    return Fail(
        address, peer,
        absl::ResourceExhaustedError(absl::StrCat(
            "no KV link to ", address, ": the decode node has ", links_.size(), " already")),
        turn);
  }
  int nccl_lanes = 0;
  for (const auto& [epoch, link] : links_) nccl_lanes += link.claimed_nccl_lanes();
  wire::Hello hello = terms_.Offer(links_.size(), nccl_lanes);
  if (!offer_gpu) {
    hello.set_offers_nccl(false);
    hello.set_offers_ipc(false);
  }
  hello.set_epoch(random_());
  peer.link = hello.epoch();
  links_.try_emplace(hello.epoch(), terms_, address, hello, turn);
}

void ReceiverProtocol::Fail(const std::string& address, Peer& peer, const absl::Status& error,
                            Turn& turn) {
  if (error != peer.last_error) {
    turn.actions.emplace_back(Log{absl::LogSeverity::kWarning, std::string(error.message())});
  }
  turn.actions.emplace_back(LinkChanged{address, error});
  for (const auto& [id, blocks] : peer.waiting) turn.actions.emplace_back(Done{id, {error}});
  peer = {.last_error = error, .failed_at = turn.now};
}

void ReceiverProtocol::Review(const std::string& address, Peer& peer, Turn& turn) {
  if (!peer.link) return;
  ReceiverLink& link = links_.at(*peer.link);
  // Whether a pool can be mapped depends on containers and drivers, so even `ipc` falls back.
  if (link.lacked_nccl_room() ||
      (link.gpu_set_up_failed() && terms_.options.transport != TransportChoice::kNccl)) {
    turn.actions.emplace_back(Log{absl::LogSeverity::kWarning,
                                  absl::StrCat(link.error().message(), "; trying grpc instead")});
    Connect(address, peer, /*offer_gpu=*/false, turn);
  } else if (!link.error().ok()) {
    Fail(address, peer, link.error(), turn);
  } else if (link.came_up()) {
    if (!std::exchange(peer.up, true)) turn.actions.emplace_back(LinkChanged{address});
    peer.last_error = absl::OkStatus();
    for (auto& [id, blocks] : peer.waiting) link.Expect(id, std::move(blocks), turn);
    peer.waiting.clear();
  }
}

Actions ReceiverProtocol::Conclude(Turn& turn) {
  for (auto& [address, peer] : peers_) Review(address, peer, turn);
  std::erase_if(links_, [](const auto& entry) { return entry.second.gone(); });
  return std::move(turn.actions);
}

}  // namespace baton::handoff
