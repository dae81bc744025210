// Which addresses the names of the options stand for, as of the latest answer for each.
#pragma once

#include <chrono>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "base/clock.h"
#include "router/router_actions.h"
#include "router/routing_options.h"

namespace baton {

struct Listing {
  wire::Role role;
  std::string address;

  auto operator<=>(const Listing&) const = default;
};

class Discovery {
 public:
  // From an answer to the next question.
  static constexpr Duration kLookupPeriod = std::chrono::seconds(2);

  // Appends to `actions`, which must outlive it.
  Discovery(const RoutingOptions& options, RouterActions& actions);

  void OnTick(Deadline now);
  // As in RouterCore. Returns whether the name's addresses have changed.
  bool OnResolved(const std::string& name,
                  const absl::StatusOr<std::vector<std::string>>& addresses, Deadline now);

  std::set<Listing> Listed() const;
  // The names that have no address, each with the reason.
  std::map<Listing, std::string> Unresolved() const;

 private:
  struct Name {
    std::set<wire::Role> roles;
    std::set<std::string> addresses;
    Deadline next_lookup = Deadline::min();  // max() while one is under way.
    std::string problem;                     // With the latest answer.
  };

  RouterActions& actions_;
  std::map<std::string, Name> names_;
};

}  // namespace baton
