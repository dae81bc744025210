// communicator.h between the threads of one process. Where NCCL would hang or spoil memory, it
// fails.
#include "backend/cuda/communicator.h"

#include <chrono>
#include <condition_variable>
#include <cstring>
#include <deque>
#include <map>
#include <mutex>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/log/check.h"
#include "backend/cuda/emulator/controls.h"
#include "backend/cuda/emulator/primitives.h"
#include "backend/cuda/runtime.h"
#include "base/status.h"

namespace baton::gpu {
namespace {

constexpr auto kPatience = std::chrono::minutes(4);

using Route = std::tuple<std::string, int, int>;  // A group, a sender and a receiver.

std::mutex mutex;
std::condition_variable arrived;
std::map<Route, std::deque<std::vector<std::byte>>> messages;
int num_groups = 0;

void Send(const Route& route, const void* from, size_t bytes) {
  const std::scoped_lock lock(mutex);
  const auto* data = static_cast<const std::byte*>(from);
  messages[route].emplace_back(data, data + bytes);
  arrived.notify_all();
}

void Receive(const Route& route, void* to, size_t bytes) {
  std::unique_lock lock(mutex);
  auto& queue = messages[route];
  CHECK(arrived.wait_for(lock, kPatience, [&] { return !queue.empty(); }))
      << "another rank has not made this call";
  CHECK_EQ(queue.front().size(), bytes) << "the ranks' calls differ in size";
  if (emulator::nccl_fault == emulator::NcclFault::kNone) {
    std::memcpy(to, queue.front().data(), bytes);
  }
  queue.pop_front();
}

}  // namespace

struct Communicator::State {
  std::string id;
  int size;
  int member;
  std::map<int, Buffer> connections;  // By member. They are here to be counted as allocations.
};

absl::StatusOr<std::string> Communicator::NewId() {
  const std::scoped_lock lock(mutex);
  std::string id = std::to_string(++num_groups);
  id.resize(kIdBytes);
  return id;
}

absl::StatusOr<std::unique_ptr<Communicator>> Communicator::Join(std::string_view id, int size,
                                                                 int member) {
  return std::unique_ptr<Communicator>(
      new Communicator(std::make_unique<State>(std::string(id), size, member)));
}

Communicator::Communicator(std::unique_ptr<State> state) : state_(std::move(state)) {}

Communicator::~Communicator() = default;

absl::Status Communicator::Exchange(std::span<const Swap> swaps, size_t bytes, StreamRef stream) {
  for (const Swap& swap : swaps) {
    CHECK(swap.member < state_->size && KernelsCanReach(swap.from) && KernelsCanReach(swap.to));
    if (state_->connections.contains(swap.member)) continue;
    ASSIGN_OR_RETURN(Buffer buffer, Allocate(1, Memory::kDevice));
    state_->connections.emplace(swap.member, std::move(buffer));
  }
  emulator::Enqueue(stream,
                    [&self = *state_, all = std::vector(swaps.begin(), swaps.end()), bytes] {
                      for (const Swap& swap : all)
                        Send({self.id, self.member, swap.member}, swap.from, bytes);
                      for (const Swap& swap : all)
                        Receive({self.id, swap.member, self.member}, swap.to, bytes);
                    });
  return absl::OkStatus();
}

absl::Status Communicator::Health() const {
  if (emulator::nccl_fault != emulator::NcclFault::kReported) return absl::OkStatus();
  return absl::InternalError("NCCL failed between the ranks");
}

}  // namespace baton::gpu
