#include "router/discovery.h"

#include <utility>

#include "absl/strings/str_cat.h"

namespace baton {

Discovery::Discovery(const RoutingOptions& options, RouterActions& actions) : actions_(actions) {
  for (const std::string& name : options.prefill) names_[name].roles.insert(wire::ROLE_PREFILL);
  for (const std::string& name : options.decode) names_[name].roles.insert(wire::ROLE_DECODE);
}

void Discovery::OnTick(Deadline now) {
  for (auto& [text, name] : names_) {
    if (now < name.next_lookup) continue;
    name.next_lookup = Deadline::max();
    actions_.emplace_back(router_action::Resolve{text});
  }
}

bool Discovery::OnResolved(const std::string& name,
                           const absl::StatusOr<std::vector<std::string>>& addresses,
                           Deadline now) {
  const auto it = names_.find(name);
  if (it == names_.end()) return false;
  Name& entry = it->second;
  entry.next_lookup = now + kLookupPeriod;
  const std::string problem(addresses.ok() && addresses->empty() ? "it has no address"
                                                                 : addresses.status().message());
  if (std::exchange(entry.problem, problem) != problem && !problem.empty()) {
    actions_.emplace_back(
        router_action::Notice{absl::StrCat("Cannot resolve ", name, ": ", problem)});
  }
  if (!addresses.ok()) return false;
  const std::set<std::string> found(addresses->begin(), addresses->end());
  return std::exchange(entry.addresses, found) != found;
}

std::set<Listing> Discovery::Listed() const {
  std::set<Listing> listed;
  for (const auto& [text, name] : names_) {
    for (const wire::Role role : name.roles) {
      for (const std::string& address : name.addresses) listed.insert({role, address});
    }
  }
  return listed;
}

std::map<Listing, std::string> Discovery::Unresolved() const {
  std::map<Listing, std::string> unresolved;
  for (const auto& [text, name] : names_) {
    if (!name.addresses.empty()) continue;
    for (const wire::Role role : name.roles) unresolved[{role, text}] = name.problem;
  }
  return unresolved;
}

}  // namespace baton
