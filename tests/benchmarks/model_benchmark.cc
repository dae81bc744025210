// Tokens per second of whole steps, from Launch() to Wait(). Each figure comes with its share of a
// ceiling. docs/performance.md gives the method.
#include <benchmark/benchmark.h>

#include <algorithm>
#include <iostream>
#include <memory>
#include <numeric>
#include <span>
#include <string>

#include "absl/flags/flag.h"
#include "absl/flags/parse.h"
#include "base/status.h"
#include "checkpoint/checkpoint.h"
#include "engine/model_runner.h"
#include "tests/benchmarks/device_under_test.h"

ABSL_FLAG(std::string, model, "HuggingFaceTB/SmolLM2-135M-Instruct", "A folder or a hub name");
ABSL_FLAG(bool, dummy_weights, false, "Random weights, from the model's config alone");
ABSL_FLAG(bool, fp8_weights, false, "As baton's --quantization fp8");
ABSL_FLAG(bool, fp8_kv_cache, false, "As baton's --kv-cache-dtype fp8");

namespace baton {
namespace {

constexpr int kMaxStreams = 16;
constexpr int kLongContext = 32768;
constexpr int kMaxPrompt = 2048;
// Each stream decodes kDecodeSteps tokens after a prompt of kDecodePrompt.
constexpr int kDecodePrompt = 128;
constexpr int kDecodeSteps = 64;
constexpr int kPoolTokens = kMaxStreams * (kDecodePrompt + kDecodeSteps);
static_assert(kPoolTokens > kMaxPrompt);

// The least that some steps must do: read each weight and each visible key and value once a step,
// and do the products of the layers, of causal attention and of the sampled rows' logits.
void AddWork(const ModelConfig& config, const EngineOptions& options, const Batch& batch,
             Work& work) {
  const double hidden = config.hidden_size;
  const double queries = config.num_heads * config.head_size;
  const double kv =
      2.0 * config.head_size * std::reduce(config.kv_heads.begin(), config.kv_heads.end());
  const double layers = config.LayerMatrixCount();
  const double head = hidden * config.vocab_size;
  work.tokens += batch.tokens.size();
  work.bytes += (options.fp8_weights ? 1 : 2) * layers + (batch.samples.empty() ? 0 : 2 * head);
  work.flops += 2 * (layers * batch.tokens.size() + head * batch.samples.size());
  for (const Chunk& chunk : batch.chunks) {
    const double mean_keys = chunk.first_position + (chunk.num_rows + 1) / 2.0;
    work.bytes += (options.fp8_kv_cache ? 1 : 2) * kv * (chunk.first_position + chunk.num_rows);
    work.flops += 4 * queries * config.num_layers * mean_keys * chunk.num_rows;
  }
}

class ModelBenchmark {
 public:
  static absl::StatusOr<ModelBenchmark> Load() {
    ModelBenchmark self;
    ASSIGN_OR_RETURN(self.device_, DeviceUnderTest::FromFlags());
    ASSIGN_OR_RETURN(std::unique_ptr<Backend> backend, self.device_.NewBackend());
    ASSIGN_OR_RETURN(const Checkpoint checkpoint,
                     Checkpoint::Open({.model = absl::GetFlag(FLAGS_model),
                                       .dummy_weights = absl::GetFlag(FLAGS_dummy_weights)}));
    self.config_ = checkpoint.config();
    const int length = std::min(kLongContext + 16, self.config_.max_position_embeddings);
    EngineOptions options{.max_model_len = length,
                          .max_num_seqs = kMaxStreams,
                          .fp8_weights = absl::GetFlag(FLAGS_fp8_weights),
                          .fp8_kv_cache = absl::GetFlag(FLAGS_fp8_kv_cache)};
    options.num_kv_blocks = std::max(kPoolTokens, length) / options.block_size;
    ASSIGN_OR_RETURN(self.runner_, ModelRunner::Load(checkpoint, options,
                                                     {std::move(backend), self.device_.is_gpu(),
                                                      self.device_.threads()}));
    return self;
  }

  void Decode(benchmark::State& state) {
    const int streams = static_cast<int>(state.range(0));
    for (int stream = 0; stream < streams; ++stream) {
      // In halves, which fit the step of even one thread.
      for (const int first : {0, kDecodePrompt / 2}) {
        Batch prompt;
        Append(stream, first, kDecodePrompt / 2, /*sample=*/false, prompt);
        if (!Step(prompt, state)) return;
      }
    }
    std::vector<Batch> steps(kDecodeSteps);
    for (int step = 0; step < kDecodeSteps; ++step) {
      for (int stream = 0; stream < streams; ++stream) {
        Append(stream, kDecodePrompt + step, 1, /*sample=*/true, steps[step]);
      }
    }
    Measure(steps, state);
  }

  void Prompt(benchmark::State& state) {
    const int length = static_cast<int>(state.range(0));
    const int chunk = runner_->options().max_num_batched_tokens;
    std::vector<Batch> steps;
    for (int first = 0; first < length; first += chunk) {
      Append(0, first, std::min(chunk, length - first), /*sample=*/first + chunk >= length,
             steps.emplace_back());
    }
    if (Step(steps.front(), state)) Measure(steps, state);
  }

  // One stream's step at a long context. Attention takes as long whatever the keys are, so the
  // context is zeros.
  void Verify(benchmark::State& state) {
    const int rows = 1 + static_cast<int>(state.range(0));
    const int context = runner_->options().max_model_len - 16;
    Batch batch;
    Append(0, context, rows, /*sample=*/false, batch);
    for (int row = 0; row < rows; ++row) {
      batch.samples.push_back({row, context + row + 1, {.temperature = 0}});
    }
    const KvRegion region{0, config_.num_layers, batch.chunks[0].blocks};
    if (const absl::Status status = runner_->backend().kv().Zero(region); !status.ok()) {
      return state.SkipWithError(status.ToString());
    }
    state.counters["context"] = context;
    if (Step(batch, state)) Measure({batch}, state);
  }

 private:
  // Adds a chunk of arbitrary tokens. Streams own equal runs of blocks, but one alone may use all.
  void Append(int stream, int position, int rows, bool sample, Batch& batch) const {
    const EngineOptions& options = runner_->options();
    Chunk chunk{static_cast<int>(batch.tokens.size()), rows, position};
    chunk.blocks.resize(KvShape{options.block_size}.BlocksFor(position + rows));
    std::iota(chunk.blocks.begin(), chunk.blocks.end(),
              stream * options.num_kv_blocks / kMaxStreams);
    for (int row = 0; row < rows; ++row) {
      batch.tokens.push_back((stream * 1009 + (position + row) * 7919) % config_.vocab_size);
    }
    if (sample) {
      batch.samples.push_back({chunk.first_row + rows - 1, position + rows, {.temperature = 0}});
    }
    batch.chunks.push_back(std::move(chunk));
  }

  absl::Status Run(std::span<const Batch> steps) {
    for (const Batch& batch : steps) {
      runner_->Launch(batch, nullptr);
      RETURN_IF_ERROR(runner_->Wait().status());
    }
    return absl::OkStatus();
  }

  bool Step(const Batch& batch, benchmark::State& state) {
    const absl::Status status = Run({&batch, 1});
    if (!status.ok()) state.SkipWithError(status.ToString());
    return status.ok();
  }

  void Measure(const std::vector<Batch>& steps, benchmark::State& state) {
    Work work;
    for (const Batch& batch : steps) AddWork(config_, runner_->options(), batch, work);
    const absl::Status status = device_.Time(work, [&] { return Run(steps); }, state);
    if (!status.ok()) state.SkipWithError(status.ToString());
  }

  DeviceUnderTest device_;
  ModelConfig config_;
  std::unique_ptr<ModelRunner> runner_;
};

}  // namespace
}  // namespace baton

int main(int argc, char** argv) {
  benchmark::Initialize(&argc, argv);
  absl::ParseCommandLine(argc, argv);
  absl::StatusOr<baton::ModelBenchmark> model = baton::ModelBenchmark::Load();
  if (!model.ok()) {
    std::cerr << model.status().message() << "\n";
    return 1;
  }
  auto* decode = benchmark::RegisterBenchmark(
      "decode", [&](benchmark::State& state) { model->Decode(state); });
  auto* prompt = benchmark::RegisterBenchmark(
      "prompt", [&](benchmark::State& state) { model->Prompt(state); });
  auto* verify = benchmark::RegisterBenchmark(
      "verify", [&](benchmark::State& state) { model->Verify(state); });
  verify->ArgName("drafts")->Arg(0)->Arg(4);
  decode->ArgName("streams")->Arg(1)->Arg(baton::kMaxStreams);
  prompt->ArgName("tokens")->Arg(512)->Arg(baton::kMaxPrompt);
  for (auto* family : {decode, prompt, verify})
    family->UseRealTime()->Unit(benchmark::kMillisecond);
  benchmark::RunSpecifiedBenchmarks();
  benchmark::Shutdown();
}
