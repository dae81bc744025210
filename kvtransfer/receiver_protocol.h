// All of a decode node's links, as events in and actions out. It has no thread, socket or clock.
// Meet(), Expect(), Cancel() and Links() mean what they do in kv_receiver.h.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <random>
#include <string>
#include <vector>

#include "kvtransfer/link_actions.h"
#include "kvtransfer/link_terms.h"
#include "kvtransfer/receiver_link.h"

namespace baton::handoff {

class ReceiverProtocol {
 public:
  // `terms` outlives the protocol. Epochs are drawn from `seed`.
  ReceiverProtocol(const LinkTerms& terms, uint64_t seed) : terms_(terms), random_(seed) {}

  Actions Meet(const std::string& address, Deadline now);
  Actions Expect(TransferId id, const std::string& address, std::vector<BlockId> blocks,
                 Deadline now);
  Actions Cancel(TransferId id, Deadline now);
  std::vector<LinkStats> Links() const;

  Actions OnMessage(StreamId stream, const wire::LinkMessage& message, Deadline now);
  Actions OnStreamEnd(StreamId stream, const absl::Status& status, Deadline now);
  Actions OnWire(LinkEpoch epoch, const WireEvent& event, Deadline now);
  // Deadlines are as exact as this is frequent.
  Actions Tick(Deadline now);

 private:
  // One address, across the lives of its links.
  struct Peer {
    std::optional<LinkEpoch> link;                       // Never an aborted one between events.
    std::map<TransferId, std::vector<BlockId>> waiting;  // For that link to come up.
    absl::Status last_error;                             // Since a link was last up.
    Deadline failed_at;
    bool up = false;
  };

  void Connect(const std::string& address, Peer& peer, bool offer_gpu, Turn& turn);
  void Fail(const std::string& address, Peer& peer, const absl::Status& error, Turn& turn);
  // Acts on the peer's link having come up or been aborted.
  void Review(const std::string& address, Peer& peer, Turn& turn);
  // Reviews every peer, forgets the links that are gone, and returns the turn's actions.
  Actions Conclude(Turn& turn);

  const LinkTerms& terms_;
  std::mt19937_64 random_;
  std::map<std::string, Peer> peers_;
  std::map<LinkEpoch, ReceiverLink> links_;
};

}  // namespace baton::handoff
