#include "tests/saboteur.h"

#include <algorithm>
#include <csignal>

#include "absl/strings/str_cat.h"
#include "base/testing.h"

namespace baton {
namespace {

// Time for a node that is back to get work, without which a harm would show nothing.
constexpr int kSettleMs = 300;

Deadline Now() { return std::chrono::steady_clock::now(); }

}  // namespace

Saboteur::Saboteur(Cluster& cluster, const ClusterOptions& options, uint64_t seed) : random_(seed) {
  for (int i = 0; i < options.prefill_replicas; ++i)
    victims_.push_back({&cluster.prefill(i), false});
  for (int i = 0; i < options.decode_replicas; ++i) victims_.push_back({&cluster.decode(i), true});
}

bool Saboteur::Strike() {
  // By turns, so that the seed decides which role each harm meets.
  const bool decodes = deck_.size() % 2 == 0;
  std::vector<Victim*> open;
  for (Victim& victim : victims_) {
    if (victim.state == State::kWell && victim.decodes == decodes) open.push_back(&victim);
  }
  if (open.empty()) return false;
  if (deck_.empty()) {
    deck_ = {kKill, kKill, kKill, kDrain, kDrain, kShortFreeze, kShortFreeze, kLongFreeze};
    std::ranges::shuffle(deck_, random_);
  }
  const Harm harm = deck_.back();
  deck_.pop_back();
  ++counts_[harm];
  Victim& victim = *open[random_() % open.size()];
  if (harm == kKill) {
    victim.node->Kill();
    victim.state = State::kDead;
    victim.until = After(0, 300);
  } else if (harm == kDrain) {
    victim.node->process().Signal(SIGTERM);
    victim.state = State::kDraining;
    victim.until = Now() + kPatience;
  } else {
    victim.node->process().Signal(SIGSTOP);
    victim.state = State::kFrozen;
    // A long one ends about when its peers give up on it, some before and some after.
    victim.until = harm == kShortFreeze ? After(10, 500) : After(3000, 6000);
  }
  return true;
}

bool Saboteur::Mend() {
  for (Victim& victim : victims_) Mend(victim);
  return std::ranges::all_of(victims_, [](const Victim& v) { return v.state == State::kWell; });
}

void Saboteur::Mend(Victim& victim) {
  TestServer& node = *victim.node;
  const bool due = Now() >= victim.until;
  switch (victim.state) {
    case State::kDraining:
      if (node.running() && !due) return;
      EXPECT_EQ(node.process().Wait({}).value_or(-1), 0) << node.name() << " did not drain";
      victim.state = State::kDead;
      victim.until = After(0, 300);
      return;
    case State::kFrozen:
    case State::kDead:
      if (!due) return;
      if (victim.state == State::kDead) {
        EXPECT_OK(node.Start());
      }
      node.process().Signal(SIGCONT);
      victim.state = State::kReturning;
      victim.until = After(kSettleMs, kSettleMs);
      return;
    case State::kReturning:
      if (node.Probe("/ready") != 200) {
        victim.until = After(kSettleMs, kSettleMs);
      } else if (due) {
        victim.state = State::kWell;
      }
      [[fallthrough]];
    case State::kWell:
      EXPECT_TRUE(node.running()) << node.name() << " ended by itself";
  }
}

Deadline Saboteur::After(int least_ms, int most_ms) {
  return Now() + std::chrono::milliseconds(least_ms + random_() % (most_ms - least_ms + 1));
}

std::string Saboteur::Summary() const {
  return absl::StrCat(counts_[kKill], " kills, ", counts_[kDrain], " drains, ",
                      counts_[kShortFreeze], " short and ", counts_[kLongFreeze], " long freezes");
}

}  // namespace baton
