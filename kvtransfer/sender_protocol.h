// All of a prefill node's links, as events in and actions out. It has no thread, socket or clock.
// Begin(), MarkReady(), Cancel(), Close() and closed() mean what they do in kv_sender.h.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "kvtransfer/link_actions.h"
#include "kvtransfer/link_terms.h"
#include "kvtransfer/sender_link.h"

namespace baton::handoff {

class SenderProtocol {
 public:
  // `terms` outlives the protocol.
  explicit SenderProtocol(const LinkTerms& terms) : terms_(terms) {}

  Actions Begin(TransferId id, LinkEpoch epoch, TransferId peer_id, std::vector<BlockId> blocks,
                Deadline now);
  Actions MarkReady(TransferId id, int blocks, int layers, Deadline now);
  Actions Cancel(TransferId id, Deadline now);
  Actions Close(Deadline now);
  bool closed() const { return closing_ && links_.empty(); }

  Actions OnMessage(StreamId stream, const wire::LinkMessage& message, Deadline now);
  Actions OnStreamEnd(StreamId stream, Deadline now);
  Actions OnWire(LinkEpoch epoch, const WireEvent& event, Deadline now);
  // Deadlines are as exact as this is frequent.
  Actions Tick(Deadline now);

 private:
  SenderLink* FindByStream(StreamId stream);
  absl::Status Admit(StreamId stream, const wire::LinkMessage& message, Turn& turn);
  // Forgets the links that are gone, and returns the turn's actions.
  Actions Conclude(Turn& turn);
  void WarnOnce(const absl::Status& status, Turn& turn);

  const LinkTerms& terms_;
  std::map<LinkEpoch, SenderLink> links_;
  bool closing_ = false;
  std::set<std::string> warned_;  // Peers retry, and would fill the log with one complaint.
};

}  // namespace baton::handoff
