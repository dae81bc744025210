// Kills, freezes and drains a cluster's nodes at random, and brings each back.
#pragma once

#include <array>
#include <cstdint>
#include <random>
#include <string>
#include <vector>

#include "tests/harness/cluster.h"

namespace baton {

// Any number of nodes may be down at once. Fails the test if a node ends by itself, or drains with
// a status other than 0. For the thread that started the cluster.
class Saboteur {
 public:
  // `options` are those of `cluster`.
  Saboteur(Cluster& cluster, const ClusterOptions& options, uint64_t seed);

  // Does one harm. False if no node can take it yet.
  bool Strike();
  // Thaws and restarts the nodes that are due. Returns whether all are well. Call it often.
  bool Mend();

  // Such as "3 kills, 2 short freezes, ...".
  std::string Summary() const;

 private:
  // Dealt like cards, so that even a short run has some of each.
  enum Harm : uint8_t { kKill, kDrain, kShortFreeze, kLongFreeze, kHarms };
  enum class State : uint8_t { kWell, kFrozen, kDraining, kDead, kReturning };
  struct Victim {
    TestServer* node;
    bool decodes;
    State state = State::kWell;
    Deadline until;
  };

  void Mend(Victim& victim);
  Deadline After(int least_ms, int most_ms);

  std::mt19937_64 random_;
  std::vector<Victim> victims_;
  std::vector<Harm> deck_;
  std::array<int, kHarms> counts_{};
};

}  // namespace baton
