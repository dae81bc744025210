#include "kvtransfer/transfer_plan.h"

#include <algorithm>
#include <bit>
#include <map>
#include <optional>
#include <utility>

#include "absl/strings/str_cat.h"

namespace baton::handoff {
namespace {

// Far above any host's devices. It bounds the work that a peer's message can cause.
constexpr int kMaxRanks = 256;

bool IsPowerOfTwo(int value, int most) {
  return value > 0 && value <= most && std::has_single_bit(static_cast<unsigned>(value));
}

// Which of its own slots `own` has in common with `other`, if any.
//
// With powers of two, a shard is the positions that have its rank in one field of their bits, and a
// slot is a position with that field cut out. What is left of the other's field is again one field.
std::optional<ContextShard> CommonSlots(const ContextShard& own, const ContextShard& other) {
  const int field = (other.ranks - 1) * other.interleave;
  const int value = other.rank * other.interleave;
  const int overlap = field & (own.ranks - 1) * own.interleave;
  if ((value & overlap) != (own.rank * own.interleave & overlap)) return std::nullopt;
  const auto cut = [&](int bits) {
    return bits % own.interleave + bits / (own.interleave * own.ranks) * own.interleave;
  };
  if (cut(field) == 0) return ContextShard();
  const int run = cut(field) & -cut(field);
  return ContextShard{cut(field) / run + 1, cut(value) / run, run};
}

// Whether the sender's copy of a layer's heads is the one that the receiver gets. The copies of a
// head are dealt out to the receivers that need it, and those of one receiver take turns.
bool Serves(const RankLayout& from, int sender, const RankLayout& to, int receiver, int heads,
            int turn) {
  const int copies = std::max(1, from.tensor / heads);
  const int takers = std::max(1, to.tensor / heads);
  const int taker = to.TensorRank(receiver) % takers;
  const int first = taker * copies / takers;
  const int count = std::max(1, (taker + 1) * copies / takers - first);
  return from.TensorRank(sender) % copies == first + turn % count;
}

std::optional<Lane> LaneBetween(const KvShape& whole, const RankLayout& from, int sender,
                                const RankLayout& to, int receiver) {
  const auto sent = CommonSlots(from.Positions(sender), to.Positions(receiver));
  const auto received = CommonSlots(to.Positions(receiver), from.Positions(sender));
  if (!sent || !received) return std::nullopt;
  Lane lane{{sender, {.slots = *sent}}, {receiver, {.slots = *received}}};
  bool empty = true;
  std::map<int, int> turns;  // By the number of heads, so that no pattern of layers skews them.
  for (const int heads : whole.kv_heads) {
    const IndexRange held = from.Heads(sender, heads);
    const IndexRange needed = to.Heads(receiver, heads);
    const int first = std::max(held.first, needed.first);
    const int count = std::min(held.first + held.count, needed.first + needed.count) - first;
    const bool sends = Serves(from, sender, to, receiver, heads, turns[heads]) && count > 0;
    ++turns[heads];
    lane.from.part.heads.push_back(sends ? IndexRange{first - held.first, count} : IndexRange());
    lane.to.part.heads.push_back(sends ? IndexRange{first - needed.first, count} : IndexRange());
    empty = empty && !sends;
  }
  if (empty) return std::nullopt;
  return lane;
}

}  // namespace

absl::Status CheckLayout(const KvShape& whole, const RankLayout& layout) {
  const auto divides = [&](int heads) { return layout.Divides(layout.tensor, heads); };
  if (IsPowerOfTwo(layout.context, kMaxRanks) &&
      IsPowerOfTwo(layout.interleave, whole.block_size) && layout.tensor > 0 &&
      layout.tensor <= kMaxRanks / layout.context &&
      layout.BlockSize(whole.block_size) == whole.block_size &&
      std::ranges::all_of(whole.kv_heads, divides)) {
    return absl::OkStatus();
  }
  return absl::InvalidArgumentError(
      absl::StrCat("ranks of ", layout.ToString(), " cannot hold this model's KV blocks"));
}

std::vector<Lane> PlanLanes(const KvShape& whole, const RankLayout& from, const RankLayout& to) {
  std::vector<Lane> lanes;
  // No rank has two lanes in one round.
  const int rounds = std::max(from.size(), to.size());
  for (int round = 0; round < rounds; ++round) {
    for (int sender = 0; sender < from.size(); ++sender) {
      const int receiver = (sender + round) % rounds;
      if (receiver >= to.size()) continue;
      if (auto lane = LaneBetween(whole, from, sender, to, receiver)) {
        lanes.push_back(*std::move(lane));
      }
    }
  }
  return lanes;
}

int MostLanes(std::span<const Lane> lanes, Direction direction) {
  std::map<int, int> counts;
  int most = 0;
  for (const Lane& lane : lanes) most = std::max(most, ++counts[lane.end(direction).rank]);
  return most;
}

}  // namespace baton::handoff
