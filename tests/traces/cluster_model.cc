#include "tests/traces/cluster_model.h"

#include <algorithm>
#include <deque>
#include <functional>
#include <memory>
#include <queue>
#include <random>
#include <string>
#include <vector>

#include "router/placer.h"
#include "tests/traces/node_model.h"

namespace baton {
namespace {

double Quantile(std::vector<double> values, double share) {
  std::ranges::sort(values);
  return values[share * (values.size() - 1)];
}

// Prefill nodes come first, and a node's index is its NodeId.
class ClusterModel {
 public:
  ClusterModel(const Trace& requests, const Scenario& scenario)
      : requests_(requests),
        scenario_(scenario),
        jobs_(requests.size()),
        load_balancer_(scenario.seed) {
    for (int i = 0; i < scenario.routers; ++i) routers_.emplace_back(scenario.placement);
    const int nodes = scenario.prefill_nodes + scenario.decode_nodes;
    reports_.resize(nodes);
    for (NodeId id = 0; id < nodes; ++id) {
      nodes_.emplace_back(IsPrefill(id) ? wire::ROLE_PREFILL : wire::ROLE_DECODE,
                          scenario.pool_tokens, requests);
      reports_[id] = nodes_[id].Report();
      OnReportDue(id, scenario.report_seconds * (id + 1) / nodes);
    }
  }

  Outcome Run() {
    for (int job = 0; finished_ < jobs_.size();) {
      if (job < jobs_.size() && requests_[job].seconds < events_.top().seconds) {
        now_ = requests_[job].seconds;
        OnRequest(job++);
        continue;
      }
      const Event event = events_.top();
      events_.pop();
      now_ = event.seconds;
      switch (event.kind) {
        case Kind::kReportDue:
          OnReportDue(event.subject, scenario_.report_seconds);
          break;
        case Kind::kStepDone:
          OnStepDone(event.subject);
          break;
        case Kind::kKvArrived:
          OnKvArrived(event.subject);
          break;
      }
    }
    return Summarize();
  }

 private:
  enum class Kind { kReportDue, kStepDone, kKvArrived };
  struct Event {
    double seconds;
    Kind kind;
    int subject;  // A node, or for kKvArrived a job.

    auto operator<=>(const Event&) const = default;
  };
  struct Job {
    Placer* router = nullptr;
    Placement placement;
    int computed_tokens = 0;
    double transfer_end_seconds = 0;  // If the KV were there to be sent from the start.
    double first_token_seconds = 0;
    double end_seconds = 0;
  };

  bool IsPrefill(NodeId id) const { return id < scenario_.prefill_nodes; }

  void OnReportDue(NodeId id, double seconds_to_next) {
    if (reports_[id]) {
      for (Placer& router : routers_) router.OnStatus(id, "", *reports_[id]);
    }
    reports_[id] = nodes_[id].Report();
    events_.push({now_ + seconds_to_next, Kind::kReportDue, id});
  }

  void OnRequest(int id) {
    const TraceRequest& request = requests_[id];
    Job& job = jobs_[id];
    job.router = &routers_[load_balancer_() % routers_.size()];
    const Demand demand{.known_tokens = request.prompt_tokens,
                        .total_tokens = request.prompt_tokens + request.output_tokens};
    job.placement = std::get<Placement>(job.router->Place(
        std::to_string(id), demand, std::make_shared<PromptKeys>(kTraceBlockSize, request.keys)));
    nodes_[job.placement.decode].Add(id, /*computes=*/!job.placement.prefill);
    Advance(job.placement.decode);
  }

  void Advance(NodeId node) {
    for (const NodeModel::Admission& admission : nodes_[node].Admit()) {
      Job& job = jobs_[admission.job];
      if (admission.computes) {
        job.computed_tokens = admission.uncached_tokens;
        continue;
      }
      job.transfer_end_seconds = now_ + admission.uncached_tokens * h100::kTransferSecondsPerToken;
      nodes_[*job.placement.prefill].Add(admission.job, /*computes=*/true);
      Advance(*job.placement.prefill);
    }
    const std::optional<double> seconds = nodes_[node].StartStep();
    if (!seconds) return;
    events_.push({now_ + *seconds, Kind::kStepDone, node});
    if (IsPrefill(node)) {
      prefill_busy_seconds_ += std::max(0.0, std::min(now_ + *seconds, requests_.back().seconds) -
                                                 std::max(now_, scenario_.warm_up_seconds));
    }
  }

  void OnStepDone(NodeId node) {
    const NodeModel::StepResult result = nodes_[node].FinishStep();
    for (const int id : result.first_tokens) {
      Job& job = jobs_[id];
      job.first_token_seconds = now_;
      job.router->OnFirstToken(std::to_string(id));
      if (!IsPrefill(node)) continue;
      events_.push(
          {std::max(now_, job.transfer_end_seconds) + h100::kHandoffSeconds, Kind::kKvArrived, id});
    }
    for (const int id : result.finished) OnEnd(id);
    Advance(node);
  }

  void OnKvArrived(int id) {
    const Placement& placement = jobs_[id].placement;
    nodes_[*placement.prefill].Release(id);
    if (requests_[id].output_tokens > 1) {
      nodes_[placement.decode].OnKvArrived(id);
    } else {
      nodes_[placement.decode].Release(id);
      OnEnd(id);
    }
    Advance(*placement.prefill);
    Advance(placement.decode);
  }

  void OnEnd(int id) {
    jobs_[id].end_seconds = now_;
    jobs_[id].router->OnJobEnd(std::to_string(id));
    ++finished_;
  }

  Outcome Summarize() const {
    std::vector<double> first_tokens;
    std::vector<double> gaps;
    double prompt_tokens = 0;
    double computed_tokens = 0;
    double good = 0;
    for (int id = 0; id < jobs_.size(); ++id) {
      const TraceRequest& request = requests_[id];
      if (request.seconds < scenario_.warm_up_seconds) continue;
      const Job& job = jobs_[id];
      prompt_tokens += request.prompt_tokens;
      computed_tokens += job.computed_tokens;
      first_tokens.push_back(job.first_token_seconds - request.seconds);
      const int count = request.output_tokens - 1;
      gaps.push_back(count == 0 ? 0 : (job.end_seconds - job.first_token_seconds) / count);
      good += first_tokens.back() <= scenario_.first_token_limit_seconds &&
              gaps.back() <= scenario_.token_gap_limit_seconds;
    }
    if (gaps.empty()) return {};
    const double prefill_seconds =
        scenario_.prefill_nodes * (requests_.back().seconds - scenario_.warm_up_seconds);
    return {.requests = static_cast<int>(gaps.size()),
            .hit_rate = 1 - computed_tokens / prompt_tokens,
            .goodput = good / gaps.size(),
            .median_first_token_seconds = Quantile(first_tokens, 0.5),
            .p99_first_token_seconds = Quantile(first_tokens, 0.99),
            .p99_token_gap_seconds = Quantile(gaps, 0.99),
            .prefill_busy = prefill_seconds > 0 ? prefill_busy_seconds_ / prefill_seconds : 0};
  }

  const Trace& requests_;
  const Scenario& scenario_;
  std::vector<Job> jobs_;
  std::deque<Placer> routers_;
  std::deque<NodeModel> nodes_;
  std::vector<std::optional<wire::NodeStatus>> reports_;  // [nodes], on their way.
  std::priority_queue<Event, std::vector<Event>, std::greater<>> events_;
  std::mt19937 load_balancer_;
  double now_ = 0;
  int finished_ = 0;
  double prefill_busy_seconds_ = 0;
};

}  // namespace

Outcome Simulate(const Trace& requests, const Scenario& scenario) {
  return ClusterModel(requests, scenario).Run();
}

double IdealHitRate(const Trace& requests, int64_t pool_tokens, double warm_up_seconds) {
  BlockPool pool(pool_tokens / kTraceBlockSize);
  double prompt_tokens = 0;
  double hit_tokens = 0;
  for (const TraceRequest& request : requests) {
    const std::vector<BlockHash> hashes = request.Hashes();
    const BlockLease lease = AcquirePrompt(pool, request, hashes.size()).value();
    for (int i = lease.num_cached(); i < lease.size(); ++i) {
      pool.Publish(lease.blocks()[i], hashes[i]);
    }
    if (request.seconds < warm_up_seconds) continue;
    prompt_tokens += request.prompt_tokens;
    hit_tokens += lease.num_cached() * kTraceBlockSize;
  }
  return prompt_tokens > 0 ? hit_tokens / prompt_tokens : 0;
}

}  // namespace baton
