#include "kvtransfer/sender_protocol.h"

#include <utility>

#include "base/status.h"

namespace baton::handoff {
namespace {

constexpr size_t kMaxWarnings = 64;

}  // namespace

Actions SenderProtocol::Begin(TransferId id, LinkEpoch epoch, TransferId peer_id,
                              std::vector<BlockId> blocks, Deadline now) {
  const auto it = links_.find(epoch);
  if (it == links_.end() || !it->second.error().ok()) {
    return {Done{id, {absl::UnavailableError("the prefill node has lost the KV link")}}};
  }
  Turn turn{now};
  it->second.Begin(id, peer_id, std::move(blocks), turn);
  return Conclude(turn);
}

Actions SenderProtocol::MarkReady(TransferId id, int blocks, int layers, Deadline now) {
  Turn turn{now};
  for (auto& [epoch, link] : links_) link.MarkReady(id, blocks, layers, turn);
  return Conclude(turn);
}

Actions SenderProtocol::Cancel(TransferId id, Deadline now) {
  Turn turn{now};
  for (auto& [epoch, link] : links_) link.Cancel(id, turn);
  return Conclude(turn);
}

Actions SenderProtocol::Close(Deadline now) {
  if (std::exchange(closing_, true)) return {};
  Turn turn{now};
  for (auto& [epoch, link] : links_) link.SayGoodbye(turn);
  return Conclude(turn);
}

Actions SenderProtocol::OnMessage(StreamId stream, const wire::LinkMessage& message, Deadline now) {
  Turn turn{now};
  if (SenderLink* link = FindByStream(stream)) {
    link->OnMessage(message, turn);
  } else if (const absl::Status status = Admit(stream, message, turn); !status.ok()) {
    turn.actions.emplace_back(HangUp{stream, status});
    WarnOnce(Annotate(status, "refused a KV link"), turn);
  }
  return Conclude(turn);
}

Actions SenderProtocol::OnStreamEnd(StreamId stream, Deadline now) {
  Turn turn{now};
  if (SenderLink* link = FindByStream(stream)) {
    link->Abort(absl::UnavailableError("the decode node closed it or is gone"), turn);
  }
  return Conclude(turn);
}

Actions SenderProtocol::OnWire(LinkEpoch epoch, const WireEvent& event, Deadline now) {
  Turn turn{now};
  if (const auto it = links_.find(epoch); it != links_.end()) it->second.OnWire(event, turn);
  return Conclude(turn);
}

Actions SenderProtocol::Tick(Deadline now) {
  Turn turn{now};
  for (auto& [epoch, link] : links_) link.Tick(turn);
  return Conclude(turn);
}

SenderLink* SenderProtocol::FindByStream(StreamId stream) {
  for (auto& [epoch, link] : links_) {
    if (link.stream() == stream) return &link;
  }
  return nullptr;
}

absl::Status SenderProtocol::Admit(StreamId stream, const wire::LinkMessage& message, Turn& turn) {
  if (!message.has_hello()) return absl::InvalidArgumentError("a link must begin with a hello");
  if (closing_) return absl::UnavailableError("the prefill node is shutting down");
  const LinkEpoch epoch = message.hello().epoch();
  if (links_.contains(epoch)) return absl::InvalidArgumentError("the hello's epoch is in use");
  if (links_.size() >= terms_.limits().max_links) {
    return absl::ResourceExhaustedError(absl::StrCat("it has ", links_.size(), " links already"));
  }
  int nccl_lanes = 0;
  for (const auto& entry : links_) nccl_lanes += entry.second.nccl_lanes();
  ASSIGN_OR_RETURN(const wire::Welcome welcome,
                   terms_.Agree(terms_.Offer(links_.size(), nccl_lanes), message.hello()));
  links_.try_emplace(epoch, terms_, message.hello(), stream, welcome, turn);
  return absl::OkStatus();
}

Actions SenderProtocol::Conclude(Turn& turn) {
  std::erase_if(links_, [&](const auto& entry) {
    const SenderLink& link = entry.second;
    if (!link.gone()) return false;
    if (closing_) return true;
    if (link.came_up()) {
      turn.actions.emplace_back(
          Log{absl::LogSeverity::kWarning, std::string(link.error().message())});
    } else {
      WarnOnce(link.error(), turn);
    }
    return true;
  });
  return std::move(turn.actions);
}

void SenderProtocol::WarnOnce(const absl::Status& status, Turn& turn) {
  if (warned_.size() > kMaxWarnings) warned_.clear();
  if (const auto [text, is_new] = warned_.emplace(status.message()); is_new) {
    turn.actions.emplace_back(Log{absl::LogSeverity::kWarning, *text});
  }
}

}  // namespace baton::handoff
