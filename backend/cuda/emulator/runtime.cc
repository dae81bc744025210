// runtime.h on the host. Memory starts as NaN and ends at a page that may not be touched.
#include "backend/cuda/runtime.h"

#include <sys/mman.h>

#include <atomic>
#include <cstring>
#include <deque>
#include <functional>
#include <map>
#include <mutex>
#include <span>

#include "absl/log/check.h"
#include "backend/cuda/cuda_backend.h"
#include "backend/cuda/emulator/controls.h"
#include "backend/cuda/emulator/primitives.h"

struct CUgraphExec_st {
  std::vector<std::function<void()>> work;
};

struct CUstream_st {
  void RunNext() {
    queue.front()();
    queue.pop_front();
  }

  std::deque<std::function<void()>> queue;
  CUgraphExec_st* recording = nullptr;
  float milliseconds = 0;
};

struct CUevent_st {
  CUstream_st* stream = nullptr;
  int pending_records = 0;  // The event is reached when its last record is.
  float milliseconds = 0;
};

namespace baton {
namespace {

constexpr size_t kTotalBytes = size_t{2} << 30;
constexpr size_t kPageBytes = 4096;

std::mutex mutex;
std::map<const std::byte*, std::span<std::byte>, std::greater<>> mappings;  // By their data.
std::map<const void*, int> loaded_kernels;
std::atomic<size_t> used_bytes;
std::atomic<int64_t> allocations;
std::atomic<int64_t> replays;

size_t RoundUp(size_t bytes, size_t unit) { return (bytes + unit - 1) / unit * unit; }

void Free(std::byte* data) {
  const std::scoped_lock lock(mutex);
  const std::span<std::byte> mapping = mappings.extract(data).mapped();
  used_bytes -= mapping.size();
  munmap(mapping.data(), mapping.size());
}

}  // namespace

absl::StatusOr<std::vector<Gpu>> ListGpus() {
  return std::vector<Gpu>{{"Emulator", "GPU-emulator", kTotalBytes}};
}

namespace gpu {
namespace emulator {

void MarkLoaded(const void* kernel, int shared_bytes) {
  const std::scoped_lock lock(mutex);
  CHECK_LE(shared_bytes, 99 << 10) << "more than a thread block gets on sm_86";
  loaded_kernels[kernel] = shared_bytes;
}

void CheckLoaded(const void* kernel, int shared_bytes) {
  const std::scoped_lock lock(mutex);
  CHECK(loaded_kernels.contains(kernel)) << "this kernel would be loaded lazily";
  CHECK_LE(shared_bytes, loaded_kernels[kernel]);
}

void Enqueue(StreamRef stream, std::function<void()> work) {
  if (stream->recording != nullptr) {
    stream->recording->work.push_back(std::move(work));
  } else {
    stream->queue.push_back(std::move(work));
  }
}

Counts CountCalls() { return {allocations, replays}; }

void SpendTime(float milliseconds, StreamRef stream) {
  Enqueue(stream, [=] { stream->milliseconds += milliseconds; });
}

}  // namespace emulator

void Destroy::operator()(CUstream_st* stream) const { delete stream; }
void Destroy::operator()(CUevent_st* event) const { delete event; }
void Destroy::operator()(CUgraphExec_st* graph) const { delete graph; }

absl::StatusOr<DeviceInfo> OpenDevice() {
  return DeviceInfo{.multiprocessors = emulator::kMultiprocessors};
}

DeviceMemory QueryMemory() { return {kTotalBytes, kTotalBytes - used_bytes}; }

absl::StatusOr<Buffer> Allocate(size_t bytes, Memory /*memory*/) {
  // No kernel needs more than this alignment, and it keeps the guard page close.
  bytes = RoundUp(bytes, 16);
  const size_t usable = RoundUp(bytes, kPageBytes);
  const size_t mapped = usable + kPageBytes;
  const std::scoped_lock lock(mutex);
  if (used_bytes + mapped > kTotalBytes) return absl::ResourceExhaustedError("out of memory");
  auto* start = static_cast<std::byte*>(
      mmap(nullptr, mapped, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  PCHECK(start != MAP_FAILED && mprotect(start + usable, kPageBytes, PROT_NONE) == 0);
  std::memset(start, 0xff, usable);
  std::byte* data = start + usable - bytes;
  mappings[data] = {start, mapped};
  used_bytes += mapped;
  ++allocations;
  return Buffer(data, Free);
}

bool KernelsCanReach(const void* pointer) {
  const std::scoped_lock lock(mutex);
  const auto below = mappings.lower_bound(static_cast<const std::byte*>(pointer));
  return below != mappings.end() && pointer < &below->second.back();
}

absl::StatusOr<Stream> NewStream(Priority /*priority*/) { return Stream(new CUstream_st); }

void Copy(void* to, const void* from, size_t bytes, StreamRef stream) {
  emulator::Enqueue(stream, [=] { std::memcpy(to, from, bytes); });
}

void Zero(void* device, size_t bytes, StreamRef stream) {
  emulator::Enqueue(stream, [=] { std::memset(device, 0, bytes); });
}

absl::Status TakeError() { return absl::OkStatus(); }

absl::Status Synchronize(StreamRef stream) {
  CHECK(stream->recording == nullptr);
  while (!stream->queue.empty()) stream->RunNext();
  return absl::OkStatus();
}

absl::StatusOr<Event> NewEvent() { return Event(new CUevent_st); }

void Record(const Event& event, StreamRef stream) {
  CHECK(stream->recording == nullptr);
  event->stream = stream;
  ++event->pending_records;
  emulator::Enqueue(stream, [reached = event.get(), stream] {
    --reached->pending_records;
    reached->milliseconds = stream->milliseconds;
  });
}

absl::Status Synchronize(const Event& event) {
  while (event->pending_records > 0) event->stream->RunNext();
  return absl::OkStatus();
}

absl::StatusOr<float> MillisecondsBetween(const Event& start, const Event& end) {
  CHECK_OK(Synchronize(end));
  return end->milliseconds - start->milliseconds;
}

absl::StatusOr<Graph> Capture(StreamRef stream, absl::FunctionRef<void()> enqueue) {
  Graph graph(new CUgraphExec_st);
  stream->recording = graph.get();
  enqueue();
  stream->recording = nullptr;
  return graph;
}

void Replay(const Graph& graph, StreamRef stream) {
  ++replays;
  for (const std::function<void()>& work : graph->work) emulator::Enqueue(stream, work);
}

}  // namespace gpu
}  // namespace baton
