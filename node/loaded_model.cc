#include "node/loaded_model.h"

#include <utility>

#include "absl/log/log.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "backend/cpu/cpu_backend.h"
#include "backend/cpu/resources.h"
#include "base/status.h"
#include "checkpoint/digest.h"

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

wire::Fingerprint MakeFingerprint(const Checkpoint& checkpoint, ModelRunner& runner) {
  wire::Fingerprint fingerprint;
  auto& model = *fingerprint.mutable_model();
  model["protocol"] = kProtocolVersion;
  model["config"] = checkpoint.ConfigDigest();
  model["weights"] = JoinTensorDigests(runner.tensor_digests());
  model["tokenizer"] = checkpoint.TokenizerDigest();
  model["kv_format"] = DescribeKv(runner.backend());
  model["block_size"] = absl::StrCat(runner.options().block_size);
  auto& numerics = *fingerprint.mutable_numerics();
  numerics["kernels"] = runner.backend().numerics();
  numerics["partition_size"] = absl::StrCat(runner.options().max_partition_size);
  if (runner.options().fp8_weights) numerics["quantization"] = "fp8";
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

absl::StatusOr<LoadedModel> LoadModel(const NodeOptions& options,
                                      const SpeculativeConfig& speculation,
                                      const std::optional<Gpu>& gpu, size_t set_aside_bytes) {
  ASSIGN_OR_RETURN(const Checkpoint checkpoint, Checkpoint::Open(options.checkpoint));
  ModelRunner::Device device{.is_gpu = gpu.has_value(), .set_aside_bytes = set_aside_bytes};
  if (gpu) {
    ASSIGN_OR_RETURN(device.backend, NewCudaBackend());
  } else {
    device.cpu_threads = options.threads > 0 ? options.threads : cpu::UsableCores();
    device.backend = NewCpuBackend(device.cpu_threads);
  }
  LOG(INFO) << "loading " << checkpoint.config().architecture << " on " << (gpu ? gpu->name : "CPU")
            << " (" << device.backend->numerics() << ")";
  LoadedModel model{.checkpoint = checkpoint};
  ASSIGN_OR_RETURN(model.runner,
                   ModelRunner::Load(checkpoint, options.engine, std::move(device), speculation));
  model.fingerprint = MakeFingerprint(checkpoint, *model.runner);
  return model;
}

}  // namespace baton
