// What one router knows for placement: each node's last report, its cached prefixes, and the jobs
// that this router has sent and that no report shows yet.
//
// It has no thread or clock, and equal calls give equal results. Calls about a node or a job that
// it does not know do nothing.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/btree_map.h"
#include "absl/container/flat_hash_map.h"
#include "proto/fingerprint.h"
#include "router/placement_policy.h"
#include "router/prefix_index.h"

namespace baton {

namespace internal::v1 {
class NodeStatus;
}

class Placer {
 public:
  explicit Placer(PlacementOptions options = {});
  ~Placer();

  // Every status of a node that the router may use, in order. The first one adds the node.
  // `address` is what decode nodes call it in `unreachable_prefill`.
  void OnStatus(NodeId id, std::string_view address, const wire::NodeStatus& status);
  // Forgets the node and its cache.
  void OnNodeDown(NodeId id);

  // Chooses nodes, and counts the job against them until OnJobEnd(). `job_id` is wire::Job's, and
  // also the source of chance. `prompt` may be null.
  PlacementResult Place(const std::string& job_id, const Demand& demand,
                        std::shared_ptr<const PromptKeys> prompt);
  // The job has produced a token, so its prompt is computed. Repeats do nothing.
  void OnFirstToken(const std::string& job_id);
  // The attempt is over, for whatever reason.
  void OnJobEnd(const std::string& job_id);

  // The longest context of any decode node that takes requests, or 0 if none does.
  int MaxModelLen() const;
  // The shortest that is within an eighth of that. Nodes that size their context by their free
  // memory differ a little, and a request without a limit should fit all of them.
  int SharedModelLen() const;
  // What to give HashPrompt(): the block size of most decode nodes, or 0 if keys are of no use.
  int BlockSize() const;

 private:
  struct Node;
  using Nodes = absl::btree_map<NodeId, std::unique_ptr<Node>>;
  struct Job {
    Placement placement;
    bool computed = false;
  };

  static std::vector<NodeSnapshot> Snapshot(const Nodes& nodes, const PromptKeys* prompt);
  Node* Find(NodeId id);
  void ResolveUnreachable(Node& decode) const;

  const PlacementOptions options_;
  Nodes prefill_;
  Nodes decode_;
  absl::flat_hash_map<std::string, Job> jobs_;
  uint64_t turn_ = 0;
};

}  // namespace baton
