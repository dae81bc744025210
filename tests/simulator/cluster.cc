#include "tests/simulator/cluster.h"

#include <algorithm>
#include <utility>

#include "tests/simulator/roles.h"

namespace baton::sim {
namespace {

constexpr char kPrefillName[] = "prefill:1";
constexpr char kDecodeName[] = "decode:1";

}  // namespace

Cluster::Cluster(Environment& env) : env_(env) {
  Add(wire::ROLE_UNSPECIFIED, 'r', env.scenario.num_routers);
  Add(wire::ROLE_PREFILL, 'p', env.scenario.num_prefill);
  Add(wire::ROLE_DECODE, 'd', env.scenario.num_decode);
}

void Cluster::Add(wire::Role role, char prefix, int count) {
  for (int i = 0; i < count; ++i) {
    Member& member = members_.emplace_back(role, std::string{prefix, static_cast<char>('0' + i)});
    if (role != wire::ROLE_UNSPECIFIED) {
      member.spec = env_.scenario.DrawNode(role == wire::ROLE_PREFILL, env_.random());
    }
    // Under DNS a node that starts after its routers waits seconds to be found.
    const bool after_nodes = role == wire::ROLE_UNSPECIFIED && env_.scenario.uses_dns;
    const Time start = env_.random().Between(0s, 100ms) + (after_nodes ? 80ms : 0ms);
    env_.world.At(start, nullptr, [this, &member] { Start(member); });
  }
}

void Cluster::Start(Member& member) {
  const Scenario& scenario = env_.scenario;
  env_.world.Trace(member.address(), "starts");
  if (member.role == wire::ROLE_UNSPECIFIED) {
    RoutingOptions options = scenario.routing;
    if (scenario.uses_dns) {
      options.prefill = {kPrefillName};
      options.decode = {kDecodeName};
    } else {
      options.prefill = Addresses(wire::ROLE_PREFILL, /*ready_only=*/false);
      options.decode = Addresses(wire::ROLE_DECODE, /*ready_only=*/false);
    }
    auto router = std::make_unique<Router>(env_, member.address(), options,
                                           std::bind_front(&Cluster::Resolve, this));
    member.router = router.get();
    lives_.push_back(std::move(router));
  } else {
    const auto new_node = member.role == wire::ROLE_PREFILL ? NewPrefillNode : NewDecodeNode;
    std::unique_ptr<Node> node = new_node(env_, member.address(), member.spec);
    member.node = node.get();
    lives_.push_back(std::move(node));
  }
  member.program()->set_on_exit([this, &member] { OnExit(member); });
}

void Cluster::OnExit(Member& member) {
  const Scenario& scenario = env_.scenario;
  Random& random = env_.random();
  if (member.router != nullptr) member.router->AbandonClients();
  member.router = nullptr;
  member.node = nullptr;
  member.terminated = false;
  if (scenario.uses_dns && random.OneIn(2)) ++member.port;
  // A rolling update. Streams must not be left to wait long for weights that are gone for good.
  if (scenario.mixed_variants && scenario.routing.failover_timeout < Scenario::kAmpleWait) {
    member.spec.variant = random.Pick({kUsual, kOtherNumerics, kOtherWeights});
  }
  const Duration outage = random.Between(0s, random.Pick<Duration>({10ms, 300ms, 2s}));
  env_.world.At(env_.world.now() + outage, nullptr, [this, &member] { Start(member); });
}

std::vector<std::string> Cluster::Addresses(wire::Role role, bool ready_only) const {
  std::vector<std::string> addresses;
  for (const Member& member : members_) {
    const bool ready = member.node != nullptr && !member.node->draining();
    if (member.role == role && (ready || !ready_only)) addresses.push_back(member.address());
  }
  return addresses;
}

absl::StatusOr<std::vector<std::string>> Cluster::Resolve(const std::string& name) {
  if (!env_.scenario.uses_dns) return std::vector{name};
  if (env_.had_failure && env_.random().OneIn(10)) return absl::UnavailableError("no answer");
  return Addresses(name == kPrefillName ? wire::ROLE_PREFILL : wire::ROLE_DECODE,
                   /*ready_only=*/true);
}

bool Cluster::AllUp() const {
  return std::ranges::all_of(members_, [](const Member& member) {
    return member.program() != nullptr && !member.terminated;
  });
}

std::string Cluster::CheckDiscovered() const {
  const int nodes = env_.scenario.num_prefill + env_.scenario.num_decode;
  for (const Member& member : members_) {
    if (member.router == nullptr || member.router->NodesUp() == nodes) continue;
    return absl::StrCat(member.address(), " uses ", member.router->NodesUp(), " of ", nodes,
                        " nodes");
  }
  for (const Member& decode : members_) {
    for (const Member& prefill : members_) {
      if (decode.node == nullptr || decode.spec.variant != prefill.spec.variant) continue;
      if (!decode.node->Avoids(prefill.address())) continue;
      return absl::StrCat(decode.address(), " still backs off from ", prefill.address());
    }
  }
  return "";
}

std::string Cluster::CheckClean() const {
  for (const Member& member : members_) {
    const std::string leftovers = member.program()->Leftovers();
    if (!leftovers.empty()) return absl::StrCat(member.address(), " still has ", leftovers);
  }
  return "";
}

}  // namespace baton::sim
