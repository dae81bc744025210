// Both collectives are direct sends and receives. That takes one hop, and unlike NCCL's own
// collectives it has no choice of algorithm by size, each of which would connect on first use.
#include "backend/cuda/nccl_collectives.h"

#include <unistd.h>

#include <array>
#include <cstdlib>
#include <utility>
#include <vector>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "backend/cuda/communicator.h"
#include "backend/cuda/runtime.h"
#include "backend/cuda/step_stream.h"
#include "base/status.h"

namespace baton {
namespace gpu {
namespace {

// NCCL moves small and large messages by different protocols.
constexpr size_t kTrialBytes[] = {256, size_t{1} << 20};

// The ranks that differ from one only along an axis.
struct Group {
  int size = 1;
  int member = 0;
  int id = 0;                                  // Its place in the rendezvous.
  std::unique_ptr<Communicator> communicator;  // Null for a group of one.
};

// A rendezvous names the groups along the tensor axis, then those along the context axis.
int TensorGroups(const RankLayout& layout) { return layout.tensor > 1 ? layout.context : 0; }
int AllGroups(const RankLayout& layout) {
  return TensorGroups(layout) + (layout.context > 1 ? layout.tensor : 0);
}

// Member i is sent the part at from + i * stride, and its own lands at to + i * bytes.
absl::Status Exchange(const Group& group, const void* from, size_t stride, void* to, size_t bytes,
                      StreamRef stream) {
  std::vector<Swap> swaps;
  for (int member = 0; member < group.size && bytes > 0; ++member) {
    const Swap swap{member, static_cast<const std::byte*>(from) + member * stride,
                    static_cast<std::byte*>(to) + member * bytes};
    if (member != group.member || swap.from != swap.to) swaps.push_back(swap);
  }
  if (swaps.empty()) return absl::OkStatus();
  if (group.communicator) return group.communicator->Exchange(swaps, bytes, stream);
  Copy(to, from, bytes, stream);
  return absl::OkStatus();
}

// Makes every connection, and checks what it carries: a host's IOMMU can spoil copies between GPUs
// without any error.
absl::Status Try(const Group& group, size_t bytes, StreamRef stream) {
  const auto mark = [&](int from, int to) { return static_cast<std::byte>(1 + 16 * from + to); };
  std::vector<std::byte> parts;
  std::vector<std::byte> expected;
  for (int member = 0; member < group.size; ++member) {
    parts.insert(parts.end(), bytes, mark(group.member, member));
    expected.insert(expected.end(), bytes, mark(member, group.member));
  }
  ASSIGN_OR_RETURN(const Buffer from, Allocate(parts.size(), Memory::kDevice));
  ASSIGN_OR_RETURN(const Buffer to, Allocate(parts.size(), Memory::kDevice));
  Copy(from.get(), parts.data(), parts.size(), stream);
  Zero(to.get(), parts.size(), stream);
  absl::Status status = Exchange(group, from.get(), bytes, to.get(), bytes, stream);
  Copy(parts.data(), to.get(), parts.size(), stream);
  status.Update(Synchronize(stream));
  status.Update(group.communicator->Health());
  if (!status.ok() || parts == expected) return status;
  return absl::DataLossError(
      "NCCL delivered wrong bytes between the ranks' GPUs; NCCL_P2P_DISABLE=1 avoids direct "
      "copies");
}

class NcclCollectives final : public Collectives {
 public:
  NcclCollectives(const RankLayout& layout, int rank, StepStream& steps)
      : groups_{Group{layout.tensor, layout.TensorRank(rank), layout.ContextRank(rank)},
                Group{layout.context, layout.ContextRank(rank),
                      TensorGroups(layout) + layout.TensorRank(rank)}},
        steps_(steps) {}

  // All ranks take the axes in the same order, so no two wait for each other in different groups.
  absl::Status Connect(std::string_view ids) {
    for (Group& group : groups_) {
      if (group.size == 1) continue;
      const std::string_view id =
          ids.substr(group.id * Communicator::kIdBytes, Communicator::kIdBytes);
      ASSIGN_OR_RETURN(group.communicator, Communicator::Join(id, group.size, group.member));
      for (const size_t bytes : kTrialBytes) RETURN_IF_ERROR(Try(group, bytes, steps_.stream()));
    }
    steps_.CheckAfterSteps([this] { return Health(); });
    return absl::OkStatus();
  }

  void AllGather(Axis axis, const void* part, void* parts, size_t bytes) override {
    Enqueue(axis, part, /*stride=*/0, parts, bytes);
  }

  void AllToAll(Axis axis, const void* from, void* to, size_t bytes) override {
    Enqueue(axis, from, /*stride=*/bytes, to, bytes);
  }

 private:
  void Enqueue(Axis axis, const void* from, size_t stride, void* to, size_t bytes) {
    const Group& group = groups_[axis == Axis::kTensor ? 0 : 1];
    steps_.EnqueueInPass(
        [&](StreamRef stream) { return Exchange(group, from, stride, to, bytes, stream); });
  }

  absl::Status Health() const {
    for (const Group& group : groups_) {
      if (group.communicator) RETURN_IF_ERROR(group.communicator->Health());
    }
    return absl::OkStatus();
  }

  std::array<Group, 2> groups_;
  StepStream& steps_;
};

}  // namespace
}  // namespace gpu

void SetUpNcclEnvironment(bool shares_gpu) {
  // Streams beyond this number share hardware queues, where a KV link's kernel would wait behind a
  // collective that waits for another rank. The default is 8.
  setenv("CUDA_DEVICE_MAX_CONNECTIONS", "32", /*overwrite=*/0);
  // Or recording a graph would map its buffers into the other ranks, and so wait for them.
  setenv("NCCL_GRAPH_REGISTER", "0", /*overwrite=*/0);
  if (!shares_gpu) return;
  // NCCL refuses two ranks on one GPU unless it takes them for two hosts.
  setenv("NCCL_HOSTID", absl::StrCat("baton-rank-", getpid()).c_str(), /*overwrite=*/1);
  setenv("NCCL_SOCKET_IFNAME", "lo", /*overwrite=*/0);
  setenv("NCCL_IB_DISABLE", "1", /*overwrite=*/0);
}

absl::StatusOr<std::string> NewNcclRendezvous(const RankLayout& layout) {
  std::string ids;
  for (int group = 0; group < gpu::AllGroups(layout); ++group) {
    ASSIGN_OR_RETURN(const std::string id, gpu::Communicator::NewId());
    ids += id;
  }
  return absl::BytesToHexString(ids);
}

absl::StatusOr<std::unique_ptr<Collectives>> JoinNcclCollectives(std::string_view rendezvous,
                                                                 const RankLayout& layout, int rank,
                                                                 Backend& backend) {
  std::string ids;
  if (!absl::HexStringToBytes(rendezvous, &ids) ||
      ids.size() != gpu::AllGroups(layout) * gpu::Communicator::kIdBytes || rank < 0 ||
      rank >= layout.size()) {
    return absl::InvalidArgumentError(
        absl::StrCat("the rendezvous has no place for rank ", rank, " of ", layout.ToString()));
  }
  auto* const steps = dynamic_cast<gpu::StepStream*>(&backend);
  if (steps == nullptr) return absl::InvalidArgumentError("NCCL needs the CUDA back end");
  auto collectives = std::make_unique<gpu::NcclCollectives>(layout, rank, *steps);
  RETURN_IF_ERROR(collectives->Connect(ids));
  return collectives;
}

}  // namespace baton
