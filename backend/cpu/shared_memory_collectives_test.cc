#include "backend/cpu/shared_memory_collectives.h"

#include <unistd.h>

#include <chrono>
#include <functional>
#include <thread>
#include <vector>

#include "base/testing.h"

namespace baton {
namespace {

void OnEveryRank(const RankLayout& layout, const std::function<void(int, Collectives&)>& body) {
  const int memory = NewMeetingMemory(layout).value();
  {
    std::vector<std::jthread> threads(layout.size());
    for (int rank = 0; rank < layout.size(); ++rank) {
      threads[rank] = std::jthread(
          [&, rank] { body(rank, *JoinSharedMemoryCollectives(memory, layout, rank).value()); });
    }
  }
  close(memory);
}

int Value(int rank, int index) { return index * 8 + rank; }

void CheckAxis(const RankLayout& layout, Axis axis, int count, int rank, Collectives& collectives) {
  const bool tensor = axis == Axis::kTensor;
  const int size = tensor ? layout.tensor : layout.context;
  const int own = tensor ? layout.TensorRank(rank) : layout.ContextRank(rank);
  const auto peer = [&](int member) {
    return rank + (member - own) * (tensor ? 1 : layout.tensor);
  };
  const size_t all = size_t{1} * size * count;
  std::vector<int> from(all);
  std::vector<int> to(all);
  std::vector<int> expected(all);
  for (int i = 0; i < all; ++i) from[i] = Value(rank, i);
  for (int i = 0; i < all; ++i) expected[i] = Value(peer(i / count), own * count + i % count);
  collectives.AllToAll(axis, from.data(), to.data(), count * sizeof(int));
  EXPECT_TRUE(to == expected);

  for (int i = 0; i < all; ++i) expected[i] = Value(peer(i / count), i);
  collectives.AllGather(axis, &from[size_t{1} * own * count], from.data(), count * sizeof(int));
  EXPECT_TRUE(from == expected);
}

TEST(SharedMemoryCollectivesTest, DeliversPartsOfAnySizeAlongEachAxis) {
  const RankLayout layout{.tensor = 3, .context = 2};
  OnEveryRank(layout, [&](int rank, Collectives& collectives) {
    for (const int count : {1, 200'003, 5, 65'536}) {
      // Long enough for the others to fall asleep.
      if (rank == count % 6) std::this_thread::sleep_for(std::chrono::milliseconds(30));
      CheckAxis(layout, Axis::kTensor, count, rank, collectives);
      CheckAxis(layout, Axis::kContext, count, rank, collectives);
    }
  });
}

TEST(SharedMemoryCollectivesDeathTest, UnlikeCallsEndTheProcess) {
  const auto body = [](int rank, Collectives& collectives) {
    char parts[4] = {};
    collectives.AllGather(Axis::kTensor, "ab", parts, rank + 1);
  };
  EXPECT_DEATH(OnEveryRank({.tensor = 2}, body), "different collectives");
}

}  // namespace
}  // namespace baton
