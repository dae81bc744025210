// The life of a request on a prefill node: compute the prompt, offer its blocks as their layers
// finish, and answer with the first token. It never decodes.
//
// A plain state machine: events come in with the time, and actions go out. A request's stream id is
// also its sequence id and its transfer id.
#pragma once

#include <map>
#include <optional>
#include <utility>
#include <variant>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/log/log.h"
#include "absl/status/status.h"
#include "base/clock.h"
#include "base/stream_id.h"
#include "kvtransfer/transfer.h"
#include "node/job.h"
#include "node/job_summary.h"
#include "node/role.h"

namespace baton {

class PrefillRole final : public Role {
 public:
  struct Reply {
    StreamId id;
    wire::PrefillReply message;
  };
  struct EndStream {
    StreamId id;
    absl::Status status;
    std::optional<JobSummary> job;  // Empty if the stream never carried one.
  };
  // These three are KvSender's calls.
  struct BeginKv {
    StreamId id;
    LinkEpoch link;
    TransferId peer_id;
    std::vector<BlockId> blocks;
  };
  struct MarkKvReady {
    StreamId id;
    int blocks;
    int layers;
  };
  struct CancelKv {
    StreamId id;
  };
  using Action = std::variant<Reply, EndStream, BeginKv, MarkKvReady, CancelKv>;

  explicit PrefillRole(RoleContext node);

  void OnRequest(StreamId id, wire::PrefillRequest message, Instant now);
  void OnKvDone(StreamId id, const TransferResult& result);

  void OnEngineEvent(const EngineEvent& event, Instant now) override;
  bool Serves(StreamId id) const override { return requests_.contains(id); }
  void OnHangUp(StreamId id) override;
  void End(StreamId id, absl::Status status) override;
  int EndAll(const absl::Status& status) override;

  std::vector<Action> TakeActions() { return std::exchange(actions_, {}); }

 private:
  struct Request {
    LinkEpoch link;
    TransferId peer_id;
    int first_block;
    int length;
    JobSummary summary;
    Instant started;
    bool sent = false;

    bool answered() const { return summary.completion_tokens > 0; }
  };

  void Handle(const Admitted& event, Request& request, Instant now);
  void Handle(const LayersComputed& event, Request& request, Instant now);
  void Handle(const Scored& event, Request& request, Instant now);
  void Handle(const Produced& event, Request& request, Instant now);
  // A prompt is admitted with all its blocks and gets one token, so it meets no other event.
  void Handle(const auto& /*event*/, Request& /*request*/, Instant /*now*/) {
    LOG(FATAL) << "a prefill node preempted or speculated";
  }

  const RoleContext node_;
  PrefillSeries series_;
  std::map<StreamId, Request> requests_;
  // The blocks of each transfer, until its fence. That can be after the request has ended.
  absl::flat_hash_map<StreamId, BlockPin> transfers_;
  std::vector<Action> actions_;
};

}  // namespace baton
