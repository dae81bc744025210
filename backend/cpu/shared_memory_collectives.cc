#include "backend/cpu/shared_memory_collectives.h"

#include <immintrin.h>
#include <linux/futex.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <climits>
#include <cstring>
#include <span>

#include "absl/log/check.h"

namespace baton {
namespace {

// One round's bytes. Small enough to stay in a core's cache from writer to reader.
constexpr size_t kRoundBytes = size_t{256} << 10;
// A peer with a core of its own is seldom later than these. One without needs this core.
constexpr int kSpins = 200;
constexpr int kYields = 200;

// What one rank offers to the others of one axis. Rounds use the two halves in turn: a rank writes
// round n + 2 only after all have offered round n + 1, and so have read round n.
struct Mailbox {
  struct Half {
    size_t call_bytes;  // With the next, tells that all ranks are in the same call.
    bool all_to_all;
    alignas(64) std::byte data[kRoundBytes];
  };

  alignas(64) std::atomic<uint32_t> rounds;  // Offered so far.
  std::atomic<int> sleepers;
  Half halves[2];

  void Offer(uint32_t round) {
    rounds = round + 1;
    if (sleepers > 0) syscall(SYS_futex, &rounds, FUTEX_WAKE, INT_MAX, nullptr, nullptr, 0);
  }

  // The owner has offered all rounds before `round`.
  void Await(uint32_t round) {
    for (int tries = 0; rounds == round; tries = std::min(tries + 1, kSpins + kYields)) {
      if (tries < kSpins) {
        _mm_pause();
      } else if (tries < kSpins + kYields) {
        sched_yield();
      } else {
        ++sleepers;
        syscall(SYS_futex, &rounds, FUTEX_WAIT, round, nullptr, nullptr, 0);
        --sleepers;
      }
    }
  }
};

// The memory is [axes, ranks] mailboxes, all zeros at first.
size_t NumMailboxes(const RankLayout& layout) { return size_t{2} * layout.size(); }

class SharedMemoryCollectives final : public Collectives {
 public:
  SharedMemoryCollectives(std::span<Mailbox> boxes, const RankLayout& layout, int rank)
      : boxes_(boxes),
        tensor_{&boxes[rank - layout.TensorRank(rank)], 1, layout.tensor, layout.TensorRank(rank)},
        context_{&boxes[layout.size() + layout.TensorRank(rank)], layout.tensor, layout.context,
                 layout.ContextRank(rank)} {}

  ~SharedMemoryCollectives() override { munmap(boxes_.data(), boxes_.size_bytes()); }

  void AllGather(Axis axis, const void* part, void* parts, size_t bytes) override {
    Exchange(axis, /*all_to_all=*/false, static_cast<const std::byte*>(part),
             static_cast<std::byte*>(parts), bytes);
  }

  void AllToAll(Axis axis, const void* from, void* to, size_t bytes) override {
    Exchange(axis, /*all_to_all=*/true, static_cast<const std::byte*>(from),
             static_cast<std::byte*>(to), bytes);
  }

 private:
  struct Group {
    Mailbox* first;
    ptrdiff_t stride;
    int size;
    int own;
    uint32_t round = 0;

    Mailbox& box(int member) const { return first[member * stride]; }
  };

  void Exchange(Axis axis, bool all_to_all, const std::byte* from, std::byte* to, size_t bytes) {
    Group& group = axis == Axis::kTensor ? tensor_ : context_;
    const size_t parts = all_to_all ? group.size : 1;
    const size_t wanted = all_to_all ? group.own : 0;
    const size_t step = kRoundBytes / parts;
    for (size_t done = 0; done < bytes; done += step, ++group.round) {
      const size_t count = std::min(step, bytes - done);
      Mailbox::Half& offer = group.box(group.own).halves[group.round % 2];
      offer.call_bytes = bytes;
      offer.all_to_all = all_to_all;
      for (size_t part = 0; part < parts; ++part) {
        std::memcpy(offer.data + part * count, from + part * bytes + done, count);
      }
      group.box(group.own).Offer(group.round);
      for (int member = 0; member < group.size; ++member) {
        group.box(member).Await(group.round);
        const Mailbox::Half& offered = group.box(member).halves[group.round % 2];
        CHECK(offered.call_bytes == bytes && offered.all_to_all == all_to_all)
            << "the ranks have issued different collectives";
        std::memcpy(to + member * bytes + done, offered.data + wanted * count, count);
      }
    }
  }

  const std::span<Mailbox> boxes_;
  Group tensor_;
  Group context_;
};

}  // namespace

absl::StatusOr<int> NewMeetingMemory(const RankLayout& layout) {
  const auto bytes = static_cast<off_t>(NumMailboxes(layout) * sizeof(Mailbox));
  const int memory = memfd_create("baton-ranks", MFD_CLOEXEC);
  if (memory >= 0 && ftruncate(memory, bytes) == 0) return memory;
  absl::Status error = absl::ErrnoToStatus(errno, "cannot make the ranks' shared memory");
  if (memory >= 0) close(memory);
  return error;
}

absl::StatusOr<std::unique_ptr<Collectives>> JoinSharedMemoryCollectives(int memory,
                                                                         const RankLayout& layout,
                                                                         int rank) {
  const size_t count = NumMailboxes(layout);
  void* start =
      mmap(nullptr, count * sizeof(Mailbox), PROT_READ | PROT_WRITE, MAP_SHARED, memory, 0);
  if (start == MAP_FAILED) return absl::ErrnoToStatus(errno, "cannot map the ranks' shared memory");
  return std::make_unique<SharedMemoryCollectives>(std::span(static_cast<Mailbox*>(start), count),
                                                   layout, rank);
}

}  // namespace baton
