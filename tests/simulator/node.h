// What a node of either role has: the product's Engine and NodeCore, with the simulator in place of
// the step thread and the status service.
#pragma once

#include <map>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_set.h"
#include "node/node_core.h"
#include "tests/simulator/block_audit.h"
#include "tests/simulator/program.h"
#include "text/grammar/guide_maker.h"

namespace baton::sim {

class Node : public Program {
 public:
  // Steps that start before `until` end after it.
  void HoldSteps(Time until) { step_thread_.NoEarlierThan(until); }

  // Whether its last report said that it backs off from that prefill node.
  bool Avoids(const std::string& address) const { return absl::c_linear_search(avoided_, address); }

  std::string Leftovers() override;

 protected:
  Node(Environment& env, const std::string& address, wire::Role role, const NodeSpec& spec);

  // `calls` are those of the role's service.
  void Serve(Role& role, Port& calls);

  // A handler that passes its arguments to `event`, with the time if it takes that, and settles.
  template <typename Target, typename Event>
  auto Bind(Target& target, Event event) {
    return [this, &target, event]<typename... Args>(Args&&... args) {
      if constexpr (std::is_invocable_v<Event, Target&, Args..., Instant>) {
        (target.*event)(std::forward<Args>(args)..., Now());
      } else {
        (target.*event)(std::forward<Args>(args)...);
      }
      engine_.Settle(Now());
    };
  }

  // For the role's service.
  Port::OnOpen CallOpener() { return Bind(core_, &NodeCore::OnCallOpened); }
  Port::OnEnd CallEnder();
  void FinishCall(StreamId id, const absl::Status& status);

  RoleContext context() { return core_.context(); }
  Runner& runner() { return runner_; }
  BlockAudit& audit() { return audit_; }

 private:
  // Carries out the role's actions.
  virtual void Perform() = 0;
  virtual void TickLinks() = 0;
  // As NodeCore::Options::close_links.
  virtual bool CloseLinks() { return true; }

  void Tick() final;
  void Drain() final { Bind(core_, &NodeCore::Drain)(); }
  bool Drained() const final { return core_.drained(); }
  void Audit() final;

  void Launch(const StepPlan& plan);
  Drafts Draft(const StepPlan& plan, std::span<const Sample> samples);
  void OnEngineEvent(const EngineEvent& event, Instant now);
  void OnSettled();
  void MakeGuide(GuideOrder order);
  void WriteStatus(StreamId watch, wire::NodeStatus status);

  const bool has_draft_head_;
  MetricRegistry registry_;
  NodeMetrics metrics_{registry_};
  Runner runner_;
  Engine engine_;
  BlockAudit audit_;
  NodeCore core_;
  Role* role_ = nullptr;
  Port* calls_ = nullptr;
  Lane step_thread_;
  grammar::GuideMaker guides_;
  int64_t engine_moves_ = 0;  // Steps launched and events given.
  // The cache as each watch has been told of it.
  std::map<StreamId, absl::flat_hash_set<BlockKey>> reported_;
  std::vector<std::string> avoided_;
  Streams<wire::WatchRequest, wire::NodeStatus> watches_;
};

}  // namespace baton::sim
