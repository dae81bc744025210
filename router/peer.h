// What a router knows of one address.
#pragma once

#include <optional>
#include <string>

#include "base/clock.h"
#include "base/stream_id.h"
#include "baton/internal/v1/node.pb.h"
#include "baton/v1/cluster.pb.h"
#include "proto/fingerprint.h"
#include "router/placement_policy.h"

namespace baton {

struct Peer {
  v1::NodeState State() const;
  v1::NodeInfo Info() const;
  // As in "decode node 10.0.0.7:9002".
  std::string Describe() const;

  wire::Role role = wire::ROLE_UNSPECIFIED;
  std::string address;
  bool listed = true;

  std::optional<StreamId> watch;
  bool connected = false;                // The node has answered on `watch`.
  Deadline next_step = Deadline::min();  // The next heartbeat or, with no stream, its reopening.
  Deadline silent_at;

  // These three are set while the node is up: connected, and not refused.
  NodeId id = 0;
  std::optional<wire::NodeStatus> status;  // The latest, without its cache changes.
  std::string system_fingerprint;

  std::string failure;     // Why the latest stream ended.
  std::string refusal;     // Why the node was last refused, if it has not been up since.
  bool explained = false;  // The log has said why a stream to it ended.
};

// The fingerprint's public name: "fp_" and 16 hex digits, the same in every process.
std::string SystemFingerprint(const wire::Fingerprint& fingerprint);

}  // namespace baton
