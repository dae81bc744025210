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

void LogCapacity(size_t weight_bytes, const KvShape& kv, const PoolPlan& pool,
                 int wanted_model_len) {
  LOG(INFO) << absl::StrFormat("weights %s; KV cache %s: %d blocks, %d tokens",
                               FormatBytes(weight_bytes),
                               FormatBytes(kv.BlockBytes() * pool.num_blocks), pool.num_blocks,
                               pool.num_blocks * kv.block_size);
  LOG_IF(WARNING, pool.max_model_len < wanted_model_len)
      << "the KV cache cannot hold the model's context of " << wanted_model_len
      << " tokens, so this node runs with --max-model-len " << pool.max_model_len;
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
  runner->backend_ = std::move(device.backend);
  Backend& backend = *runner->backend_;
  EngineOptions& resolved = runner->options_ = options;
  if (resolved.max_num_batched_tokens == 0) {
    resolved.max_num_batched_tokens = DefaultStepRows(device);
  }
  // A CPU's step takes the very cores that would plan beside it.
  resolved.async_scheduling = options.async_scheduling.value_or(device.is_gpu);
  resolved.fp8_weights = options.fp8_weights || config.fp8_weights;
  ASSIGN_OR_RETURN(const int wanted_model_len, WantedModelLen(config, options));
  const int64_t asked_tokens = int64_t{options.num_kv_blocks} * options.block_size;
  const int max_positions =
      asked_tokens > 0 ? std::min<int64_t>(asked_tokens, wanted_model_len) : wanted_model_len;
  const int max_rows = resolved.max_num_batched_tokens;
  StepLimits limits{.max_rows = max_rows,
                    .max_chunks = std::min(max_rows, options.max_num_seqs),
                    .max_samples = MaxSamples(resolved),
                    .max_positions = max_positions,
                    .num_heads = config.num_heads,
                    .vocab_size = config.vocab_size,
                    .partition_size = options.max_partition_size,
                    .kv = {.block_size = options.block_size,
                           .head_size = config.head_size,
                           .kv_heads = config.kv_heads,
                           .fp8 = options.fp8_kv_cache}};

  auto drafter = OpenDraftNetwork(speculation, checkpoint);
  if (!drafter.ok()) return Annotate(drafter.status(), kDrafterFlag);
  runner->drafter_ = *std::move(drafter);
  if (runner->drafter_ != nullptr)
    MakeRoomFor(*runner->drafter_, speculation.num_model_steps, limits);

  RETURN_IF_ERROR(runner->LoadWeights(checkpoint, limits));
  RETURN_IF_ERROR(backend.ReserveScratch(limits));

  const ForwardPass forward = std::bind_front(&ModelRunner::Forward, runner.get());
  const auto start = [&]() -> absl::StatusOr<PoolPlan> {
    const DeviceMemory memory = backend.memory();
    ASSIGN_OR_RETURN(const PoolPlan plan, PlanPool(options, wanted_model_len, limits.kv,
                                                   {.on_gpu = device.is_gpu,
                                                    .total_bytes = memory.total_bytes,
                                                    .free_bytes = memory.free_bytes,
                                                    .own_bytes = memory.own_bytes,
                                                    .set_aside_bytes = device.set_aside_bytes}));
    RETURN_IF_ERROR(backend.Start(plan.num_blocks, forward));
    return plan;
  };
  absl::StatusOr<PoolPlan> pool = start();
  // Another node on the device may have counted on the same free memory, and taken it first.
  if (absl::IsResourceExhausted(pool.status())) pool = start();
  RETURN_IF_ERROR(pool.status());
  resolved.num_kv_blocks = pool->num_blocks;
  resolved.max_model_len = pool->max_model_len;
  LogCapacity(WeightBytes(config, options), limits.kv, *pool, wanted_model_len);
  return runner;
}

absl::Status ModelRunner::LoadWeights(const Checkpoint& checkpoint, StepLimits& limits) {
  const ModelConfig& config = checkpoint.config();
  RETURN_IF_ERROR(CheckWeightsFit(WeightBytes(config, options_), backend_->memory()));
  ASSIGN_OR_RETURN(const std::unique_ptr<Weights> weights, checkpoint.OpenWeights());
  if (limits.kv.fp8) {
    ASSIGN_OR_RETURN(limits.kv.scales, ReadKvScales(*weights, config.num_layers));
  }
  // What an FP8 checkpoint has left in BF16 stays so.
  const bool quantized = config.fp8_weights && !checkpoint.dummy_weights();
  Uploader upload(config, *weights, *backend_,
                  options_.fp8_weights && !quantized ? MatrixType::kFp8 : MatrixType::kAsStored);
  ASSIGN_OR_RETURN(DeviceWeights uploaded, upload.Model(limits.max_positions, limits.vocab_size));
  ASSIGN_OR_RETURN(model_, Transformer::Create(config, std::move(uploaded), limits, *backend_));
  weights_digest_ = weights->Digest();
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

absl::StatusOr<Drafts> ModelRunner::Draft(const Batch& step, std::span<const Sample> samples,
                                          const DraftOrder& order, LayerListener listener) {
  if (order.passes == 0) return Drafts();
  const DraftPasses passes(step, samples, order, drafter_->is_head());
  for (const Batch& batch : passes.batches()) Launch(batch, std::exchange(listener, nullptr));
  ASSIGN_OR_RETURN(const std::vector<Sample> guesses, Wait());
  return passes.Collect(guesses);
}

}  // namespace baton
