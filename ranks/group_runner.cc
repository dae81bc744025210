#include "ranks/group_runner.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "backend/cpu/shared_memory_collectives.h"
#include "backend/cuda/nccl_collectives.h"
#include "base/status.h"
#include "engine/speculative/drafter_files.h"
#include "model/rank.h"

namespace baton {
namespace {

// The ranks get folders, so that they ask no hub and all read one commit.
absl::Status Download(const Checkpoint& checkpoint, RankSetup& setup) {
  RETURN_IF_ERROR(checkpoint.OpenWeights().status());
  setup.checkpoint = {.model = checkpoint.folder(), .dummy_weights = checkpoint.dummy_weights()};
  ASSIGN_OR_RETURN(setup.speculation, FetchDrafter(setup.speculation, checkpoint.dummy_weights()));
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::unique_ptr<GroupRunner>> GroupRunner::Load(const Checkpoint& checkpoint,
                                                               Options options) {
  RankSetup& setup = options.setup;
  RETURN_IF_ERROR(CheckDivides(setup.engine.ranks, checkpoint.config()));
  RETURN_IF_ERROR(WantedModelLen(checkpoint.config(), setup.engine).status());
  RETURN_IF_ERROR(Download(checkpoint, setup));
  std::unique_ptr<GroupRunner> group(new GroupRunner());
  group->vocab_size_ = checkpoint.config().vocab_size;
  RETURN_IF_ERROR(group->StartOthers(options));
  BoardEntry& entry = group->others_->own_entry();
  auto own = LoadRank(checkpoint, setup, /*rank=*/0, entry,
                      std::bind_front(&GroupRunner::AgreeOnPool, group.get()));
  if (!own.ok()) return Annotate(own.status(), "rank 0");
  group->own_ = *std::move(own);
  group->steps_.emplace(*group->own_, entry);
  RETURN_IF_ERROR(group->HearReports());
  return group;
}

absl::Status GroupRunner::StartOthers(Options& options) {
  RankSetup& setup = options.setup;
  DeviceSetup& device = setup.device;
  const RankLayout layout = setup.engine.ranks;
  RankProcesses::Options processes{.stall_timeout = options.stall_timeout};
  std::vector<GpuShare> shares;
  if (device.is_gpu) {
    ASSIGN_OR_RETURN(const std::vector<Gpu> gpus, ListGpus());
    shares = ShareOutGpus(layout.size(), gpus, setup.engine.gpu_memory_utilization);
    ASSIGN_OR_RETURN(device.rendezvous, NewNcclRendezvous(layout));
  } else {
    device.cpu_threads = std::max(1, device.cpu_threads / layout.size());
    ASSIGN_OR_RETURN(device.meeting_memory, NewMeetingMemory(layout));
    meeting_memory_ = Descriptor(device.meeting_memory);
    processes.inherited = {device.meeting_memory};
  }
  for (int rank = 1; rank < layout.size(); ++rank) {
    Command& command = processes.commands.emplace_back(options.command);
    command.arguments.push_back(absl::StrCat(rank));
    if (device.is_gpu) command.environment["CUDA_VISIBLE_DEVICES"] = shares[rank].uuid;
  }
  ASSIGN_OR_RETURN(others_, RankProcesses::Start(processes));
  for (int rank = layout.size() - 1; rank >= 0; --rank) {
    if (device.is_gpu) setup.engine.gpu_memory_utilization = shares[rank].utilization;
    if (rank > 0) others_->Send(rank, Encode(setup));
  }
  return absl::OkStatus();
}

PoolPlan GroupRunner::AgreeOnPool(PoolPlan smallest) {
  for (int rank = 1; rank < others_->size(); ++rank) {
    const auto plan = Decode<PoolPlan>(others_->Receive(rank));
    if (plan.num_blocks < smallest.num_blocks) smallest = plan;
  }
  others_->Broadcast(Encode(smallest));
  return smallest;
}

absl::Status GroupRunner::HearReports() {
  tensor_digests_ = own_->tensor_digests();
  const std::string numerics = own_->backend().numerics();
  for (int rank = 1; rank < others_->size(); ++rank) {
    const auto report = Decode<RankReport>(others_->Receive(rank));
    if (report.numerics != numerics) {
      return absl::FailedPreconditionError(
          absl::StrCat("a node's devices must be alike, but rank 0 has \"", numerics,
                       "\" and rank ", rank, " has \"", report.numerics, "\""));
    }
    tensor_digests_.insert(tensor_digests_.end(), report.tensor_digests.begin(),
                           report.tensor_digests.end());
  }
  return absl::OkStatus();
}

void GroupRunner::Launch(const Batch& batch, LayerListener listener) {
  const std::string message = LaunchMessage(batch, listener != nullptr, vocab_size_);
  others_->set_in_step(true);
  // They come first, because a launch on a GPU may wait for theirs.
  others_->Broadcast(message);
  // Collectives that join all ranks lie between two layers, so one shows that all have the last.
  steps_->Launch(message, [this, listener = std::move(listener)](int layer) {
    ReportHeldLayer();
    held_layer_ = std::bind_front(listener, layer);
  });
  others_->set_in_step(false);
}

absl::StatusOr<std::vector<Sample>> GroupRunner::Wait() {
  others_->set_in_step(true);
  others_->Broadcast(kWaitMessage);
  absl::StatusOr<std::vector<Sample>> samples = steps_->Wait();
  if (!samples.ok()) others_->EndAfter(0, Annotate(samples.status(), "the device failed"));
  const std::string expected = SamplesMessage(*samples);
  for (int rank = 1; rank < others_->size(); ++rank) {
    if (others_->Receive(rank) != expected) {
      others_->EndAfter(rank, absl::InternalError("its samples differ from those of rank 0"));
    }
  }
  others_->set_in_step(false);
  ReportHeldLayer();
  return samples;
}

void GroupRunner::ReportHeldLayer() {
  if (held_layer_) std::exchange(held_layer_, nullptr)();
}

}  // namespace baton
