#include "node/loaded_model.h"

#include <utility>

#include "absl/log/log.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "backend/cpu/resources.h"
#include "backend/cuda/nccl_collectives.h"
#include "base/status.h"
#include "checkpoint/digest.h"
#include "ranks/group_runner.h"

namespace baton {
namespace {

std::string DescribeKv(Backend& backend) {
  const KvShape& shape = backend.kv().layout().shape();
  if (!shape.fp8) return backend.kv_format();
  std::string scales;
  for (const auto& [key, value] : shape.scales)
    absl::StrAppendFormat(&scales, "%a %a ", key, value);
  return absl::StrCat(backend.kv_format(), " scales ", HexDigest(scales));
}

wire::Fingerprint MakeFingerprint(const Checkpoint& checkpoint, ModelRunner& runner,
                                  std::vector<std::string> tensor_digests) {
  wire::Fingerprint fingerprint;
  auto& model = *fingerprint.mutable_model();
  model["protocol"] = kProtocolVersion;
  model["config"] = checkpoint.ConfigDigest();
  model["weights"] = JoinTensorDigests(std::move(tensor_digests));
  model["tokenizer"] = checkpoint.TokenizerDigest();
  model["kv_format"] = DescribeKv(runner.backend());
  model["block_size"] = absl::StrCat(runner.options().block_size);
  auto& numerics = *fingerprint.mutable_numerics();
  numerics["kernels"] = runner.backend().numerics();
  numerics["partition_size"] = absl::StrCat(runner.options().max_partition_size);
  if (runner.options().fp8_weights) numerics["quantization"] = "fp8";
  if (const RankLayout& ranks = runner.options().ranks; ranks.size() > 1) {
    numerics["parallelism"] = ranks.ToString();
  }
  return fingerprint;
}

}  // namespace

absl::StatusOr<std::optional<Gpu>> ChooseGpu(DeviceChoice choice) {
  if (choice == DeviceChoice::kCpu) return std::nullopt;
  const absl::StatusOr<std::vector<Gpu>> gpus = ListGpus();
  if (gpus.ok()) return gpus->front();
  if (choice == DeviceChoice::kCuda) return Annotate(gpus.status(), "--device cuda");
  LOG(INFO) << "running on CPU: " << gpus.status().message();
  return std::nullopt;
}

absl::StatusOr<std::optional<Gpu>> ChooseGpu(const NodeOptions& options) {
  if (options.engine.ranks.size() > 1) SetUpNcclEnvironment(options.ranks_share_gpus);
  ASSIGN_OR_RETURN(std::optional<Gpu> gpu, ChooseGpu(options.device));
  if (!gpu) return gpu;
  ASSIGN_OR_RETURN(const std::vector<Gpu> gpus, ListGpus());
  RETURN_IF_ERROR(CheckEnoughGpus(options.engine.ranks, static_cast<int>(gpus.size()),
                                  options.ranks_share_gpus));
  return gpu;
}

absl::StatusOr<LoadedModel> LoadModel(const NodeOptions& options, const std::optional<Gpu>& gpu,
                                      const RoleNeeds& role) {
  ASSIGN_OR_RETURN(const Checkpoint checkpoint, Checkpoint::Open(options.checkpoint));
  const RankSetup setup{
      .engine = options.engine,
      .speculation = role.speculation,
      .device = {.is_gpu = gpu.has_value(),
                 .cpu_threads = options.threads > 0 ? options.threads : cpu::UsableCores(),
                 .set_aside_bytes = role.set_aside_bytes,
                 .shares_gpu = options.ranks_share_gpus},
      .sends_kv = role.sends_kv,
      .host = options.host};
  const RankLayout& layout = options.engine.ranks;
  const std::string what =
      absl::StrCat(checkpoint.config().architecture, " on ", gpu ? gpu->name : "CPU");
  LoadedModel model{.checkpoint = checkpoint};
  std::vector<std::string> tensor_digests;
  if (layout.size() == 1) {
    ASSIGN_OR_RETURN(ModelRunner::Device device, OpenDevice(setup.device, layout, /*rank=*/0));
    LOG(INFO) << "loading " << what << " (" << device.backend->numerics() << ")";
    ASSIGN_OR_RETURN(auto runner, ModelRunner::Load(checkpoint, options.engine, std::move(device),
                                                    role.speculation));
    model.own = runner.get();
    tensor_digests = runner->tensor_digests();
    model.runner = std::move(runner);
  } else {
    LOG(INFO) << "loading " << what << " as " << layout.size() << " ranks (" << layout.ToString()
              << ")";
    const Command command{
        .program = kThisProgram, .arguments = options.rank_arguments, .name = "baton"};
    ASSIGN_OR_RETURN(auto group,
                     GroupRunner::Load(checkpoint, {setup, command, options.stall_timeout}));
    model.own = &group->own();
    tensor_digests = group->tensor_digests();
    model.rank_sockets = group->handoff_sockets();
    model.runner = std::move(group);
  }
  model.fingerprint = MakeFingerprint(checkpoint, *model.own, std::move(tensor_digests));
  model.fingerprint.set_allows_unlike_numerics(options.allow_unlike_numerics);
  return model;
}

}  // namespace baton
