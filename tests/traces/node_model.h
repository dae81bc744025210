// A node as far as placement can tell: the real block pool, and steps that take an H100's time and
// compute nothing. A sequence takes all its blocks when it is admitted, so none is preempted.
#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "baton/internal/v1/node.pb.h"
#include "engine/block_pool.h"
#include "proto/fingerprint.h"
#include "tests/traces/trace.h"

namespace baton {

// Leases `count` blocks for a prompt, beginning with what is cached of all but its last token.
std::optional<BlockLease> AcquirePrompt(BlockPool& pool, const TraceRequest& request, int count);

// A job is named by its request's index, in decimal on the wire.
class NodeModel {
 public:
  struct Admission {
    int job;
    int uncached_tokens;
    bool computes;
  };
  struct StepResult {
    std::vector<int> first_tokens;
    std::vector<int> finished;
  };

  NodeModel(wire::Role role, int pool_tokens, const Trace& requests);

  // Unless the node `computes` the prompt, OnKvArrived() must follow the job's admission.
  void Add(int job, bool computes);
  // Gives blocks to waiting jobs, in order.
  std::vector<Admission> Admit();
  void OnKvArrived(int job);
  // For a prefill node, once the KV has been sent.
  void Release(int job);

  // The length of the step, unless one is running or there is no work.
  std::optional<double> StartStep();
  StepResult FinishStep();

  // Nothing if nothing has changed since the last one.
  std::optional<wire::NodeStatus> Report();

 private:
  struct Waiting {
    int job;
    bool computes;
  };
  struct Prompt {
    int job;
    int computed;
    int rows = 0;  // In the running step.
  };

  int BlocksFor(int job) const;
  void Publish(int job, int from_token, int to_token);
  void StartStream(int job);

  const wire::Role role_;
  const int pool_blocks_;
  const Trace& requests_;
  BlockPool pool_;
  absl::flat_hash_map<int, BlockLease> leases_;
  std::deque<Waiting> waiting_;
  std::deque<Prompt> prompts_;
  std::vector<int> joining_;             // Streams that begin with the next step.
  std::multimap<int64_t, int> streams_;  // By the step that ends them.
  int64_t stream_keys_ = 0;              // The lengths of `streams_`, summed.
  int64_t steps_ = 0;
  bool stepping_ = false;

  bool changed_ = true;
  std::vector<int> arrived_;
  absl::flat_hash_map<BlockKey, bool> cache_changes_;
};

}  // namespace baton
