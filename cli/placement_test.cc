#include "cli/placement.h"

#include "absl/strings/str_join.h"
#include "base/testing.h"

namespace baton {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::EndsWith;
using testing::HasSubstr;
using testing::SizeIs;

constexpr size_t kGiB = size_t{1} << 30;

Machine Cpu(int cores) { return {.cores = cores, .free_memory_bytes = 16 * kGiB}; }

Machine Gpus(int count) {
  Machine machine = Cpu(8);
  for (int i = 0; i < count; ++i) machine.gpus.push_back({"G", absl::StrCat("GPU-", i), 80 * kGiB});
  return machine;
}

// Each node as its name, flags and environment.
std::vector<std::string> Lines(const PlacedNodes& placement) {
  std::vector<std::string> lines;
  for (const PlacedNode& node : placement.nodes) {
    lines.push_back(absl::StrCat(node.name, " ", absl::StrJoin(node.flags, " ")));
    for (const auto& [name, value] : node.environment) {
      absl::StrAppend(&lines.back(), " ", name, "=", value);
    }
  }
  return lines;
}

TEST(Placement, SplitsTheCoresAndUsesThemAll) {
  EXPECT_THAT(Lines(PlaceNodes(Cpu(8), {.decode_replicas = 2})),
              ElementsAre("prefill-0 --device=cpu --threads=3", "decode-0 --device=cpu --threads=3",
                          "decode-1 --device=cpu --threads=2"));
}

TEST(Placement, GivesEveryNodeAThread) {
  EXPECT_THAT(Lines(PlaceNodes(Cpu(1), {})), ElementsAre("prefill-0 --device=cpu --threads=1",
                                                         "decode-0 --device=cpu --threads=1"));
}

TEST(Placement, KeepsAGivenThreadCount) {
  EXPECT_THAT(Lines(PlaceNodes(Cpu(8), {.prefill_replicas = 0, .threads = 3})),
              ElementsAre("decode-0 --device=cpu --threads=3"));
}

TEST(Placement, SplitsOnlyTheMemoryOfASharedGpu) {
  EXPECT_THAT(
      Lines(PlaceNodes(Gpus(2), {.decode_replicas = 2, .gpu_memory_utilization = 0.8})),
      ElementsAre(
          "prefill-0 --device=cuda --gpu-memory-utilization=0.4 CUDA_VISIBLE_DEVICES=GPU-0",
          "decode-0 --device=cuda --gpu-memory-utilization=0.8 CUDA_VISIBLE_DEVICES=GPU-1",
          "decode-1 --device=cuda --gpu-memory-utilization=0.4 CUDA_VISIBLE_DEVICES=GPU-0"));
}

TEST(Placement, PosesAsSeparateHostsOnlyForNcclOnASharedGpu) {
  PlacementRequest request{.gpu_memory_utilization = 0.9, .transport = TransportChoice::kNccl};
  const auto untouched = AllOf(SizeIs(2), testing::Each(testing::Not(HasSubstr("NCCL"))));
  EXPECT_THAT(
      Lines(PlaceNodes(Gpus(1), request)),
      ElementsAre(HasSubstr("NCCL_HOSTID=prefill-0 NCCL_IB_DISABLE=1 NCCL_SOCKET_IFNAME=lo"),
                  HasSubstr("NCCL_HOSTID=decode-0")));
  EXPECT_THAT(Lines(PlaceNodes(Gpus(2), request)), untouched);
  request.transport = TransportChoice::kAuto;
  EXPECT_THAT(Lines(PlaceNodes(Gpus(1), request)), untouched);
}

TEST(Placement, RunsColocatedIfTwoCopiesDoNotFitTheGpu) {
  const PlacementRequest request{.gpu_memory_utilization = 0.9, .weight_bytes = 40 * kGiB};
  const PlacedNodes placement = PlaceNodes(Gpus(1), request);
  EXPECT_THAT(Lines(placement),
              ElementsAre(HasSubstr("decode-0 --device=cuda --gpu-memory-utilization=0.9")));
  EXPECT_THAT(placement.why_colocated, AllOf(HasSubstr("40.0 GiB"), HasSubstr("72.0 GiB")));
  EXPECT_THAT(PlaceNodes(Gpus(2), request).nodes, SizeIs(2));
}

TEST(Placement, SetsMemoryAsideOnlyWhereNcclMayRun) {
  PlacementRequest request{
      .gpu_memory_utilization = 0.9, .weight_bytes = 32 * kGiB, .nccl_bytes = 2 * kGiB};
  const auto grpc = HasSubstr("--kv-transport=grpc");
  const auto ipc = HasSubstr("--kv-transport=ipc");
  EXPECT_THAT(Lines(PlaceNodes(Gpus(1), request)), ElementsAre(ipc, ipc));
  EXPECT_THAT(Lines(PlaceNodes(Gpus(2), request)),
              testing::Each(testing::Not(HasSubstr("--kv-transport"))));
  request.transport = TransportChoice::kNccl;
  EXPECT_THAT(Lines(PlaceNodes(Gpus(1), request)), ElementsAre(grpc));
}

TEST(Placement, KeepsEveryNodeOnOneGpuForIpc) {
  const PlacementRequest request{.gpu_memory_utilization = 0.8, .transport = TransportChoice::kIpc};
  const auto shared = HasSubstr("--gpu-memory-utilization=0.4 CUDA_VISIBLE_DEVICES=GPU-0");
  EXPECT_THAT(Lines(PlaceNodes(Gpus(2), request)), ElementsAre(shared, shared));
}

TEST(Placement, RunsColocatedIfTwoCopiesDoNotFitTheHost) {
  const PlacedNodes placement = PlaceNodes(Cpu(4), {.weight_bytes = 8 * kGiB});
  EXPECT_THAT(Lines(placement), ElementsAre("decode-0 --device=cpu --threads=4"));
  EXPECT_THAT(placement.why_colocated, HasSubstr("16.0 GiB of free memory"));
  EXPECT_THAT(PlaceNodes(Cpu(4), {.weight_bytes = 7 * kGiB}).nodes, SizeIs(2));
}

TEST(Placement, ObeysEitherReplicaFlagWhateverFits) {
  for (PlacementRequest request :
       {PlacementRequest{.prefill_replicas = 1}, {.decode_replicas = 1}}) {
    request.weight_bytes = 8 * kGiB;
    const PlacedNodes placement = PlaceNodes(Cpu(4), request);
    EXPECT_THAT(placement.nodes, SizeIs(2));
    EXPECT_EQ(placement.why_colocated, "");
  }
}

TEST(Placement, SplitsTheCoresByRanks) {
  EXPECT_THAT(
      Lines(PlaceNodes(Cpu(12), {.ranks = {{2, 2}, {2, 1}}})),
      ElementsAre("prefill-0 --device=cpu --threads=8", "decode-0 --device=cpu --threads=4"));
}

TEST(Placement, GivesEachRankAGpuInTurn) {
  const PlacementRequest request{
      .gpu_memory_utilization = 0.8, .ranks = {{2, 1}, {1, 2}}, .ranks_share_gpus = true};
  EXPECT_THAT(Lines(PlaceNodes(Gpus(4), request)),
              ElementsAre(EndsWith("=0.8 CUDA_VISIBLE_DEVICES=GPU-0,GPU-1"),
                          EndsWith("=0.8 CUDA_VISIBLE_DEVICES=GPU-2,GPU-3")));
  // NCCL cannot join two processes on one GPU, and IPC no groups.
  EXPECT_THAT(Lines(PlaceNodes(Gpus(3), request)),
              ElementsAre(EndsWith("=0.4 --kv-transport=grpc CUDA_VISIBLE_DEVICES=GPU-0,GPU-1"),
                          EndsWith("=0.4 --kv-transport=grpc CUDA_VISIBLE_DEVICES=GPU-2,GPU-0")));
  EXPECT_THAT(Lines(PlaceNodes(Gpus(1), request)),
              testing::Each(EndsWith("=0.4 --kv-transport=grpc CUDA_VISIBLE_DEVICES=GPU-0")));
}

TEST(Placement, RunsColocatedBeforeGroupsShareGpus) {
  const PlacementRequest request{.gpu_memory_utilization = 0.8, .ranks = {{2, 1}, {2, 1}}};
  EXPECT_EQ(PlaceNodes(Gpus(2), request).why_colocated, "two nodes would have 4 ranks on 2 GPUs");
  EXPECT_THAT(PlaceNodes(Gpus(4), request).nodes, SizeIs(2));
}

TEST(Placement, CountsOnlyTensorRanksAsDividingTheWeights) {
  PlacementRequest request{.gpu_memory_utilization = 0.9, .weight_bytes = 60 * kGiB};
  request.ranks_share_gpus = true;
  request.ranks = {{.tensor = 2}, {.tensor = 2}};
  EXPECT_THAT(PlaceNodes(Gpus(2), request).nodes, SizeIs(2));
  request.ranks = {{.context = 2}, {.context = 2}};
  EXPECT_THAT(Lines(PlaceNodes(Gpus(2), request)),
              ElementsAre(EndsWith("=0.9 --kv-transport=grpc CUDA_VISIBLE_DEVICES=GPU-0,GPU-1")));
}

}  // namespace
}  // namespace baton
