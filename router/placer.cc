#include "router/placer.h"

#include <algorithm>
#include <functional>
#include <map>
#include <utility>

#include "absl/hash/hash.h"
#include "baton/internal/v1/node.pb.h"
#include "router/sent_jobs.h"

namespace baton {
namespace {

// A sum, because the order of a map's fields is arbitrary.
uint64_t Digest(const google::protobuf::Map<std::string, std::string>& fields) {
  uint64_t sum = 0;
  for (const auto& [name, value] : fields) sum += absl::HashOf(name, value);
  return sum;
}

void ReadStatus(const wire::NodeStatus& status, NodeSnapshot& node) {
  const wire::Load& load = status.load();
  node.fingerprint = {Digest(status.fingerprint().model()),
                      Digest(status.fingerprint().numerics())};
  node.allows_unlike_numerics = status.fingerprint().allows_unlike_numerics();
  node.max_model_len = status.max_model_len();
  // Unreported jobs do not count here: they may well be running, and the node can refuse for
  // itself.
  node.full = load.max_waiting() > 0 && load.waiting() >= load.max_waiting();
  node.sequences = load.running() + load.waiting();
  node.queued_tokens = load.queued_tokens();
  node.pool_tokens = int64_t{load.total_blocks()} * status.block_size();
  node.free_tokens =
      (int64_t{load.available_blocks()} - load.queued_blocks()) * status.block_size();
  node.step_seconds = status.costs().step_seconds();
  node.row_seconds = status.costs().row_seconds();
  node.handoff_seconds = status.costs().handoff_seconds();
}

void ApplyCacheChanges(const wire::NodeStatus& status, PrefixIndex& index) {
  const wire::CacheChanges& changes = status.cache();
  if (changes.reset()) index.clear();
  for (const BlockKey key : changes.removed()) index.erase(key);
  index.insert(changes.added().begin(), changes.added().end());
  // Only a faulty node lists more than its pool. Forgetting costs hits, and keeps memory bounded.
  if (index.size() > status.load().total_blocks()) index = {};
}

int CachedTokens(const std::vector<NodeSnapshot>& nodes, NodeId id) {
  return std::ranges::find(nodes, id, &NodeSnapshot::id)->cached_tokens;
}

}  // namespace

struct Placer::Node {
  bool takes_requests = false;
  int block_size = 0;
  NodeSnapshot reported;
  PrefixIndex index;
  SentJobs sent;
  std::string address;
  std::vector<std::string> unreachable_addresses;
  std::vector<NodeId> unreachable;  // Those of them that are in `prefill_`.
};

Placer::Placer(PlacementOptions options) : options_(options) {}
Placer::~Placer() = default;

Placer::Node* Placer::Find(NodeId id) {
  for (Nodes* nodes : {&prefill_, &decode_}) {
    if (const auto it = nodes->find(id); it != nodes->end()) return it->second.get();
  }
  return nullptr;
}

void Placer::OnStatus(NodeId id, std::string_view address, const wire::NodeStatus& status) {
  const bool is_prefill = status.role() == wire::ROLE_PREFILL;
  const auto [it, is_new] = (is_prefill ? prefill_ : decode_).try_emplace(id);
  if (is_new) it->second = std::make_unique<Node>(Node{.reported = {.id = id}});
  Node& node = *it->second;
  node.address = address;
  node.takes_requests = !status.draining() && !status.stalled();
  node.block_size = status.block_size();
  ReadStatus(status, node.reported);
  if (options_.routing_policy == RoutingPolicy::kCacheAware) ApplyCacheChanges(status, node.index);
  for (const std::string& job_id : status.arrived_jobs()) {
    node.sent.OnArrived(job_id);
    node.reported.foreign = !jobs_.contains(job_id);
  }
  node.sent.OnReport();

  node.unreachable_addresses.assign(status.unreachable_prefill().begin(),
                                    status.unreachable_prefill().end());
  ResolveUnreachable(node);
  if (is_new && is_prefill) {
    for (const auto& [decode_id, decode] : decode_) ResolveUnreachable(*decode);
  }
}

void Placer::ResolveUnreachable(Node& decode) const {
  decode.unreachable.clear();
  for (const std::string& address : decode.unreachable_addresses) {
    for (const auto& [id, prefill] : prefill_) {
      if (prefill->address == address) decode.unreachable.push_back(id);
    }
  }
  decode.reported.unreachable = decode.unreachable;
}

void Placer::OnNodeDown(NodeId id) {
  prefill_.erase(id);
  decode_.erase(id);
}

std::vector<NodeSnapshot> Placer::Snapshot(const Nodes& nodes, const PromptKeys* prompt) {
  const auto can_match = [prompt](const Node& node) {
    return prompt != nullptr && prompt->block_size == node.block_size;
  };
  std::vector<const PrefixIndex*> indexes;
  indexes.reserve(nodes.size());
  for (const auto& [id, node] : nodes) {
    if (node->takes_requests && can_match(*node)) indexes.push_back(&node->index);
  }
  const std::vector<int> matched =
      indexes.empty() ? std::vector<int>() : MatchPrefix(indexes, prompt->keys);

  std::vector<NodeSnapshot> snapshot;
  snapshot.reserve(nodes.size());
  auto blocks = matched.begin();
  for (const auto& [id, node] : nodes) {
    if (!node->takes_requests) continue;
    NodeSnapshot& view = snapshot.emplace_back(node->reported);
    const SentJobs::Load& unreported = node->sent.unreported();
    view.sequences += unreported.sequences;
    // Twice, because what drew this router to the node may have drawn another.
    view.queued_tokens += 2 * unreported.queued_tokens;
    view.free_tokens -= unreported.held_tokens;
    if (can_match(*node)) {
      view.cached_tokens = node->sent.ExpectedBlocks(*prompt, *blocks++) * node->block_size;
    }
  }
  return snapshot;
}

PlacementResult Placer::Place(const std::string& job_id, const Demand& demand,
                              std::shared_ptr<const PromptKeys> prompt) {
  OnJobEnd(job_id);
  if (options_.routing_policy != RoutingPolicy::kCacheAware) prompt = nullptr;
  const ClusterSnapshot cluster{Snapshot(prefill_, prompt.get()), Snapshot(decode_, prompt.get())};
  const PlacementResult result =
      baton::Place(cluster, demand, options_, std::hash<std::string>()(job_id));
  const auto* placement = std::get_if<Placement>(&result);
  if (placement == nullptr) return result;

  ++turn_;
  const auto charge = [&](NodeId id, int queued_tokens) {
    Node& node = *Find(id);
    node.reported.last_turn = turn_;
    // A decode node keeps KV of unlike numerics apart, where a job that it computes finds nothing.
    const bool apart = placement->unlike_numerics && id == placement->decode;
    node.sent.Add(job_id, {1, queued_tokens, demand.known_tokens}, apart ? nullptr : prompt);
  };
  const std::optional<NodeId> prefill = placement->prefill;
  if (prefill) charge(*prefill, demand.known_tokens - CachedTokens(cluster.prefill, *prefill));
  charge(placement->decode,
         prefill ? 0 : demand.known_tokens - CachedTokens(cluster.decode, placement->decode));
  jobs_[job_id] = {.placement = *placement};
  return result;
}

void Placer::OnFirstToken(const std::string& job_id) {
  const auto it = jobs_.find(job_id);
  if (it == jobs_.end() || std::exchange(it->second.computed, true)) return;
  const Placement& placement = it->second.placement;
  if (Node* decode = Find(placement.decode)) decode->sent.OnComputed(job_id);
  if (Node* prefill = placement.prefill ? Find(*placement.prefill) : nullptr) {
    prefill->sent.OnComputed(job_id);
    prefill->sent.OnEnd(job_id);
  }
}

void Placer::OnJobEnd(const std::string& job_id) {
  const auto job = jobs_.extract(job_id);
  if (job.empty()) return;
  const Placement& placement = job.mapped().placement;
  for (const std::optional<NodeId> id : {std::optional(placement.decode), placement.prefill}) {
    if (Node* node = id ? Find(*id) : nullptr) node->sent.OnEnd(job_id);
  }
}

int Placer::MaxModelLen() const {
  int longest = 0;
  for (const auto& [id, node] : decode_) {
    if (node->takes_requests) longest = std::max(longest, node->reported.max_model_len);
  }
  return longest;
}

int Placer::SharedModelLen() const {
  const int longest = MaxModelLen();
  int shared = longest;
  for (const auto& [id, node] : decode_) {
    const int length = node->reported.max_model_len;
    if (node->takes_requests && length >= longest - longest / 8) shared = std::min(shared, length);
  }
  return shared;
}

int Placer::BlockSize() const {
  // With one node of each role there is no choice for keys to inform, but that of `auto`.
  const bool has_choice =
      decode_.size() > 1 || prefill_.size() > 1 || options_.disaggregate == Disaggregate::kAuto;
  if (options_.routing_policy != RoutingPolicy::kCacheAware || !has_choice) return 0;
  std::map<int, int> nodes_by_size;
  int commonest = 0;
  for (const auto& [id, node] : decode_) {
    if (!node->takes_requests) continue;
    const int count = ++nodes_by_size[node->block_size];
    if (count > nodes_by_size[commonest]) commonest = node->block_size;
  }
  return commonest;
}

}  // namespace baton
