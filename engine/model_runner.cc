#include "engine/model_runner.h"

#include <algorithm>
#include <functional>
#include <string_view>

#include "absl/log/log.h"
#include "absl/strings/str_format.h"
#include "base/status.h"
#include "base/units.h"
#include "engine/memory_plan.h"
#include "model/kv_scales.h"

namespace baton {
namespace {

// Long enough to keep the device busy. Running streams and a cancelled request's blocks both wait
// for a step's end, so it is no longer than that.
int DefaultStepRows(const ModelRunner::Device& device) {
  return device.is_gpu ? 8192 : std::min(96 * device.cpu_threads, 2048);
}

absl::Status CheckWeightsFit(size_t weight_bytes, const DeviceMemory& memory) {
  if (weight_bytes <= memory.free_bytes) return absl::OkStatus();
  return absl::ResourceExhaustedError(
      absl::StrFormat("the weights need %s, and the device has %s free", FormatBytes(weight_bytes),
                      FormatBytes(memory.free_bytes)));
}

void LogCapacity(size_t weight_bytes, const KvShape& kv, const EngineOptions& resolved,
                 int wanted_model_len) {
  const int blocks = resolved.num_kv_blocks;
  LOG(INFO) << absl::StrFormat("%sweights %s; KV cache %s: %d blocks, %d tokens",
                               resolved.ranks.size() > 1 ? "on each rank: " : "",
                               FormatBytes(weight_bytes), FormatBytes(kv.BlockBytes() * blocks),
                               blocks, blocks * resolved.block_size);
  LOG_IF(WARNING, resolved.max_model_len < wanted_model_len)
      << "the KV cache cannot hold the model's context of " << wanted_model_len
      << " tokens, so this node runs with --max-model-len " << resolved.max_model_len;
}

constexpr std::string_view kDrafterFlag = "--speculative-config";

absl::StatusOr<std::unique_ptr<DraftNetwork>> OpenDraftNetwork(const SpeculativeConfig& config,
                                                               const Checkpoint& target) {
  const CheckpointSpec spec{config.model, config.revision, target.dummy_weights()};
  switch (config.method) {
    case SpeculativeMethod::kMtp:
      return OpenMtpHead(target);
    case SpeculativeMethod::kEagle3:
      return OpenEagle3Head(spec, target);
    case SpeculativeMethod::kDraftModel:
      return OpenDraftModel(spec, target);
    default:
      return nullptr;
  }
}

void MakeRoomFor(const DraftNetwork& drafter, int passes, StepLimits& limits) {
  const ModelConfig& config = drafter.config();
  // Each chunk may gain a row, for the token that the model has just sampled.
  if (!drafter.is_head()) limits.max_rows += limits.max_chunks;
  limits.draft_heads = config.num_heads;
  limits.max_draft_passes = passes;
  limits.kv.kv_heads.insert(limits.kv.kv_heads.end(), config.kv_heads.begin(),
                            config.kv_heads.end());
  limits.kv.draft_layers = config.num_layers;
  limits.kv.draft_head_size = config.head_size;
}

}  // namespace

absl::StatusOr<std::unique_ptr<ModelRunner>> ModelRunner::Load(
    const Checkpoint& checkpoint, const EngineOptions& options, Device device,
    const SpeculativeConfig& speculation) {
  const ModelConfig& config = checkpoint.config();
  std::unique_ptr<ModelRunner> runner(new ModelRunner());
  runner->on_gpu_ = device.is_gpu;
  runner->rank_ = device.rank;
  runner->collectives_ = std::move(device.collectives);
  runner->backend_ = std::move(device.backend);
  EngineOptions& resolved = runner->options_ = options;
  resolved.block_size = options.ranks.BlockSize(options.block_size);
  if (resolved.max_num_batched_tokens == 0) {
    resolved.max_num_batched_tokens = DefaultStepRows(device);
  }
  // A CPU's step takes the very cores that would plan beside it.
  resolved.async_scheduling = options.async_scheduling.value_or(device.is_gpu);
  resolved.fp8_weights = options.fp8_weights || config.fp8_weights;
  ASSIGN_OR_RETURN(const int wanted_model_len, WantedModelLen(config, options));

  auto drafter = OpenDraftNetwork(speculation, checkpoint);
  if (!drafter.ok()) return Annotate(drafter.status(), kDrafterFlag);
  runner->drafter_ = *std::move(drafter);

  ASSIGN_OR_RETURN(StepLimits limits,
                   runner->PlanSteps(config, wanted_model_len, speculation.num_model_steps));
  RETURN_IF_ERROR(runner->LoadWeights(checkpoint, limits));
  RETURN_IF_ERROR(runner->backend_->ReserveScratch(limits));
  absl::Status started = runner->StartPool(device, wanted_model_len, limits.kv);
  // Another node on the device may have counted on the same free memory, and taken it first. One
  // rank cannot start again without the others.
  if (absl::IsResourceExhausted(started) && options.ranks.size() == 1) {
    started = runner->StartPool(device, wanted_model_len, limits.kv);
  }
  RETURN_IF_ERROR(started);
  if (device.rank == 0) {
    LogCapacity(WeightBytes(config, options), limits.kv, resolved, wanted_model_len);
  }
  return runner;
}

absl::StatusOr<StepLimits> ModelRunner::PlanSteps(const ModelConfig& config, int wanted_model_len,
                                                  int draft_passes) {
  const RankLayout& ranks = options_.ranks;
  const int64_t asked_tokens = int64_t{options_.num_kv_blocks} * options_.block_size;
  const int max_positions =
      asked_tokens > 0 ? std::min<int64_t>(asked_tokens, wanted_model_len) : wanted_model_len;
  const int max_rows = options_.max_num_batched_tokens;
  StepLimits limits{.max_rows = max_rows,
                    .max_chunks = std::min(max_rows, options_.max_num_seqs),
                    .max_samples = MaxSamples(options_),
                    .max_positions = max_positions,
                    .num_heads = config.num_heads,
                    .vocab_size = config.vocab_size,
                    .partition_size = options_.max_partition_size,
                    .kv = {.block_size = options_.block_size,
                           .head_size = config.head_size,
                           .kv_heads = config.kv_heads,
                           .fp8 = options_.fp8_kv_cache},
                    .shard = ranks.Positions(rank_)};
  RETURN_IF_ERROR(CheckDivides(ranks, config));
  if (drafter_ != nullptr) {
    const absl::Status divides = CheckDivides(ranks, drafter_->config());
    if (!divides.ok()) return Annotate(divides, kDrafterFlag);
    MakeRoomFor(*drafter_, draft_passes, limits);
  }
  whole_kv_ = limits.kv;
  limits.kv = ranks.RankShape(whole_kv_);
  limits.num_heads /= ranks.tensor;
  limits.draft_heads /= ranks.tensor;
  return limits;
}

absl::Status ModelRunner::StartPool(const Device& device, int wanted_model_len, const KvShape& kv) {
  const DeviceMemory memory = backend_->memory();
  // On a CPU, all ranks see the same free memory.
  const size_t free_bytes = memory.free_bytes / (on_gpu_ ? 1 : options_.ranks.size());
  ASSIGN_OR_RETURN(PoolPlan plan, PlanPool(options_, wanted_model_len, kv,
                                           {.on_gpu = on_gpu_,
                                            .total_bytes = memory.total_bytes,
                                            .free_bytes = free_bytes,
                                            .own_bytes = memory.own_bytes,
                                            .set_aside_bytes = device.set_aside_bytes}));
  if (device.agree_on_pool) {
    ASSIGN_OR_RETURN(plan, device.agree_on_pool(plan));
  }
  RETURN_IF_ERROR(backend_->Start(plan.num_blocks, std::bind_front(&ModelRunner::Forward, this)));
  options_.num_kv_blocks = plan.num_blocks;
  options_.max_model_len = plan.max_model_len;
  return absl::OkStatus();
}

absl::Status ModelRunner::LoadWeights(const Checkpoint& checkpoint, StepLimits& limits) {
  const ModelConfig& config = checkpoint.config();
  // A host holds all its ranks' shares, and they have only just begun to load.
  const size_t shares = on_gpu_ || rank_ > 0 ? 1 : options_.ranks.size();
  RETURN_IF_ERROR(CheckWeightsFit(shares * WeightBytes(config, options_), backend_->memory()));
  ASSIGN_OR_RETURN(const std::unique_ptr<Weights> weights, checkpoint.OpenWeights());
  if (limits.kv.fp8) {
    ASSIGN_OR_RETURN(limits.kv.scales, ReadKvScales(*weights, config.num_layers));
    whole_kv_.scales = limits.kv.scales;
  }
  // What an FP8 checkpoint has left in BF16 stays so.
  const bool quantized = config.fp8_weights && !checkpoint.dummy_weights();
  const DeviceRank rank{backend_.get(), options_.ranks, rank_, collectives_.get()};
  Uploader upload(config, *weights, rank,
                  options_.fp8_weights && !quantized ? MatrixType::kFp8 : MatrixType::kAsStored);
  ASSIGN_OR_RETURN(DeviceWeights uploaded, upload.Model(limits.max_positions));
  ASSIGN_OR_RETURN(model_, Transformer::Create(config, std::move(uploaded), limits, rank));
  tensor_digests_ = weights->TensorDigests(rank_, options_.ranks.size());
  if (drafter_ == nullptr) return absl::OkStatus();
  absl::StatusOr<std::string> name = drafter_->Load(*model_, *weights);
  if (!name.ok()) return Annotate(name.status(), kDrafterFlag);
  drafter_name_ = *std::move(name);
  return absl::OkStatus();
}

void ModelRunner::Forward(StepShape shape) const {
  if (shape.pass != Pass::kModel) return drafter_->Forward(shape);
  if (drafter_ == nullptr) return model_->Forward(shape);
  model_->Forward(shape,
                  [this](int layer, Tensor residual) { drafter_->Observe(layer, residual); });
}

}  // namespace baton
