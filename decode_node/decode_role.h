// The life of a request on a decode node: reserve blocks, have a prefill node fill them, relay its
// first token, then decode. If the handoff fails at any point, the engine computes what is missing,
// and the tokens are the same.
//
// A plain state machine: events come in with the time, and actions go out. A request's stream id is
// also its sequence id, its transfer id and the id of its call to the prefill node.
#pragma once

#include <chrono>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/status.h"
#include "base/clock.h"
#include "base/stream_id.h"
#include "decode_node/prefill_backoff.h"
#include "decode_node/request_record.h"
#include "kvtransfer/transfer.h"
#include "node/job.h"
#include "node/job_summary.h"
#include "node/role.h"

namespace baton {

class DecodeRole final : public Role {
 public:
  // A dead or silent prefill node breaks its link within seconds. These bound the wait for one that
  // is alive and does not deliver: for anything at all, and for the KV or the token after the
  // other.
  static constexpr Duration kPrefillTimeout = std::chrono::minutes(10);
  static constexpr Duration kRemainderTimeout = std::chrono::seconds(60);

  struct Reply {
    StreamId id;
    wire::DecodeReply message;
  };
  struct EndStream {
    StreamId id;
    absl::Status status;
    std::optional<JobSummary> job;  // Empty if the stream never carried one.
  };
  struct CallPrefill {
    StreamId id;
    std::string address;
    wire::PrefillRequest message;
  };
  struct ExpectKv {
    StreamId id;
    std::string address;
    std::vector<BlockId> blocks;
  };
  // Cancels both the call and the transfer, as far as they are still open.
  struct CancelHandoff {
    StreamId id;
  };
  // Has a link ready before a request needs it.
  struct MeetPrefill {
    std::string address;
  };
  using Action = std::variant<Reply, EndStream, CallPrefill, ExpectKv, CancelHandoff, MeetPrefill>;

  // A stream's first token is sent at once, and later ones `stream_interval` at a time.
  // Drafts are expected to have up to `draft_tokens`.
  explicit DecodeRole(RoleContext node, int stream_interval = 1, int draft_tokens = 0);

  // From the router.
  void OnRequest(StreamId id, wire::DecodeRequest message, Instant now);
  // From the prefill node and the link to it.
  void OnLinkChanged(const std::string& address, const absl::Status& status, Instant now);
  void OnLinked(StreamId id, LinkEpoch link, Instant now);
  void OnPrefillReply(StreamId id, const wire::PrefillReply& reply, Instant now);
  void OnPrefillEnd(StreamId id, const absl::Status& status, Instant now);
  void OnKvDone(StreamId id, const TransferResult& result, Instant now);

  void OnEngineEvent(const EngineEvent& event, Instant now) override;
  bool Serves(StreamId id) const override { return requests_.contains(id); }
  void OnHangUp(StreamId id) override;
  void End(StreamId id, absl::Status status) override;
  int EndAll(const absl::Status& status) override;
  void OnTick(Instant now) override;
  void OnWatch(const wire::WatchRequest& request) override;
  void Describe(wire::NodeStatus& status, Deadline now) const override;

  std::vector<Action> TakeActions() { return std::exchange(actions_, {}); }

 private:
  // From the reservation until the decoder start or the fallback.
  struct Handoff {
    int first_block = 0;
    Deadline deadline;
    Instant began;
    double prefill_seconds = 0;  // In the prefill node's queue and engine.
    bool has_token = false;
    bool has_kv = false;
    std::string failure;  // If set, only the fence is still awaited.
    Fallback failure_kind{};
  };

  struct Request {
    wire::DecodeRequest::Start start;
    JobSummary summary;
    RequestRecord record;
    bool wants_handoff;
    std::optional<Handoff> handoff;
    // Only a finish flushes these. After any other end the router does not want them, or resumes
    // from what it has.
    wire::DecodeReply unsent;
  };

  void Start(StreamId id, wire::DecodeRequest::Start start, Instant now);
  void Handle(const Admitted& event, Request& request, Instant now);
  void Handle(const Scored& event, Request& request, Instant now);
  void Handle(const Verified& event, Request& request, Instant now);
  void Handle(const Produced& event, Request& request, Instant now);
  void Handle(const Preempted& event, Request& request, Instant now);
  void Handle(const LayersComputed& /*event*/, Request& /*request*/, Instant /*now*/) {}

  // Each fails if the reply is not what the request awaits.
  absl::Status TakeScores(StreamId id, const Request& request, const wire::PrefillReply& reply);
  absl::Status TakeToken(StreamId id, Request& request, const wire::PrefillReply& reply,
                         Instant now);
  // Null unless the request is in a handoff that has not failed.
  Request* FindLiveHandoff(StreamId id);
  void FailHandoff(StreamId id, Request& request, Fallback kind, std::string reason, Instant now);
  // Backs off from the prefill node if `error` shows that the handoff did not get through.
  void JudgePeer(const Request& request, const absl::Status& error, Instant now);
  void ObserveCompletion(const Request& request, Instant now);
  // Ends the handoff, one way or the other, if nothing more is to come.
  void AdvanceHandoff(StreamId id, Request& request, Instant now);

  void Conclude(StreamId id, wire::DecodeReply reply, v1::FinishReason reason, Instant now);

  const RoleContext node_;
  const int stream_interval_;
  DecodeSeries series_;
  PrefillBackoff backoff_;
  std::optional<double> handoff_seconds_;  // A running mean.
  std::map<StreamId, Request> requests_;
  // The blocks of each transfer, until its fence. That can be after the request has ended.
  absl::flat_hash_map<StreamId, BlockPin> transfers_;
  std::vector<Action> actions_;
};

}  // namespace baton
