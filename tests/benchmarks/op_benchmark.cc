// The hot kernels one at a time, through the Backend interface, on a model's shapes. Each comes
// with its share of a ceiling. docs/performance.md gives the method.
#include <benchmark/benchmark.h>

#include <algorithm>
#include <chrono>
#include <functional>
#include <iostream>
#include <memory>
#include <numeric>
#include <random>
#include <string>
#include <vector>

#include "absl/flags/flag.h"
#include "absl/flags/parse.h"
#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "checkpoint/checkpoint.h"
#include "tests/benchmarks/device_under_test.h"

ABSL_FLAG(std::string, model, "HuggingFaceTB/SmolLM2-135M-Instruct", "A folder or a hub name");

namespace baton {
namespace {

constexpr int kBlockSize = 16;
constexpr int kPartitionSize = 256;

// One op, repeated for every layer on data of that layer's own, so that caches help as little as
// they do in a model.
struct Case {
  StepLimits limits;
  int num_blocks = 0;
  Batch batch;
  ForwardPass forward;
  Work work;
};

// `chunks` sequences, each with `rows` rows that end at `length`.
Case Sequences(const ModelConfig& config, int chunks, int rows, int length) {
  Case made{.limits = {.max_rows = chunks * rows,
                       .max_chunks = chunks,
                       .max_samples = chunks,
                       .max_positions = length,
                       .num_heads = config.num_heads,
                       .vocab_size = config.vocab_size,
                       .partition_size = kPartitionSize,
                       .kv = {kBlockSize, config.head_size, config.kv_heads}}};
  made.batch.tokens.resize(made.limits.max_rows);
  for (int i = 0; i < chunks; ++i) {
    std::vector<BlockId> blocks(made.limits.kv.BlocksFor(length));
    std::iota(blocks.begin(), blocks.end(), made.num_blocks);
    made.num_blocks += static_cast<int>(blocks.size());
    made.batch.chunks.push_back({i * rows, rows, length - rows, std::move(blocks)});
  }
  return made;
}

std::vector<float> Noise(size_t count, float deviation) {
  std::mt19937 random(1);
  std::normal_distribution<float> normal(0, deviation);
  std::vector<float> values(count);
  for (float& value : values) value = normal(random);
  return values;
}

absl::StatusOr<Case> Product(const ModelConfig& config, Backend& backend, int rows, bool gated) {
  const int inputs = gated ? config.hidden_size : config.intermediate_size;
  const int outputs = gated ? config.intermediate_size : config.hidden_size;
  std::vector<Bf16> values(static_cast<size_t>(inputs) * outputs);
  std::ranges::transform(Noise(values.size(), 0.02F), values.begin(), ToBf16);
  const HostMatrix host{values.data(), outputs, inputs};
  // At least 256 MiB of weights, which no cache holds.
  const double bytes = 2.0 * values.size() * (gated ? 2 : 1);
  std::vector<Matrix> weights(std::max<int>(config.num_layers, (256 << 20) / bytes + 1));
  for (Matrix& matrix : weights) {
    ASSIGN_OR_RETURN(
        matrix, gated ? backend.UploadGatedMatrix(host, host) : backend.UploadMatrix({{host}}));
  }
  const DType operand = backend.operand_type();
  ASSIGN_OR_RETURN(const Tensor floats,
                   backend.UploadFloats(Noise(static_cast<size_t>(rows) * inputs, 1), inputs));
  ASSIGN_OR_RETURN(const Tensor in, backend.NewTensor(rows, inputs, operand));
  ASSIGN_OR_RETURN(const Tensor out,
                   backend.NewTensor(rows, outputs, gated ? operand : DType::kF32));
  Case made = Sequences(config, 1, rows, rows);
  made.forward = [=, &backend](StepShape shape) {
    backend.CopyRows(floats.FirstRows(shape.rows), in.FirstRows(shape.rows), 0);
    for (const Matrix& matrix : weights) {
      std::invoke(gated ? &Backend::GatedMatMul : &Backend::MatMulAdd, backend,
                  in.FirstRows(shape.rows), matrix, out.FirstRows(shape.rows));
    }
  };
  made.work = {.bytes = bytes * weights.size(), .flops = bytes * weights.size() * rows};
  return made;
}

// Queries, keys and values are zeros.
absl::StatusOr<Case> Attention(const ModelConfig& config, Backend& backend, int chunks, int rows,
                               int length) {
  const int queries = config.num_heads * config.head_size;
  const auto width = [&config, queries](int kv_heads) {
    return queries + 2 * kv_heads * config.head_size;
  };
  Case made = Sequences(config, chunks, rows, length);
  const DType operand = backend.operand_type();
  ASSIGN_OR_RETURN(
      const Tensor qkv,
      backend.NewTensor(chunks * rows, width(std::ranges::max(config.kv_heads)), operand));
  ASSIGN_OR_RETURN(const Tensor out, backend.NewTensor(chunks * rows, queries, operand));
  made.forward = [=, &config, &backend](StepShape shape) {
    for (int layer = 0; layer < config.num_layers; ++layer) {
      backend.Attend(layer, qkv.View(shape.rows, width(config.kv_heads[layer])),
                     out.FirstRows(shape.rows));
    }
  };
  const double mean_keys = length - (rows - 1) / 2.0;
  made.work = {.bytes = 1.0 * made.limits.kv.BlockBytes() * made.num_blocks,
               .flops = 4.0 * queries * config.num_layers * mean_keys * rows * chunks};
  return made;
}

absl::StatusOr<Case> Sampling(const ModelConfig& config, Backend& backend, int rows,
                              const SamplingParams& params) {
  const std::vector<float> values = Noise(static_cast<size_t>(rows) * config.vocab_size, 3);
  ASSIGN_OR_RETURN(const Tensor logits, backend.UploadFloats(values, config.vocab_size));
  Case made = Sequences(config, rows, 1, 1);
  for (int row = 0; row < rows; ++row) made.batch.samples.push_back({row, 1, params});
  made.forward = [=, &backend](StepShape shape) {
    if (shape.samples > 0) backend.SampleTokens(logits.FirstRows(shape.samples));
  };
  made.work = {.bytes = 4.0 * values.size()};
  return made;
}

using MakeCase = std::function<absl::StatusOr<Case>(Backend&)>;

absl::Status Measure(DeviceUnderTest& device, const MakeCase& make, benchmark::State& state) {
  ASSIGN_OR_RETURN(const std::unique_ptr<Backend> backend, device.NewBackend());
  ASSIGN_OR_RETURN(const Case made, make(*backend));
  RETURN_IF_ERROR(backend->ReserveScratch(made.limits));
  RETURN_IF_ERROR(backend->Start(made.num_blocks, made.forward));
  for (const Chunk& chunk : made.batch.chunks) {
    RETURN_IF_ERROR(backend->kv().Zero({0, made.limits.kv.num_layers(), chunk.blocks}));
  }
  const auto step = [&] {
    backend->Launch(made.batch, nullptr);
    return backend->Wait().status();
  };
  RETURN_IF_ERROR(step());
  return device.Time(made.work, step, state);
}

void Register(DeviceUnderTest& device, const std::string& name, const MakeCase& make) {
  benchmark::RegisterBenchmark(name,
                               [&device, make](benchmark::State& state) {
                                 const absl::Status status = Measure(device, make, state);
                                 if (!status.ok()) state.SkipWithError(status.ToString());
                               })
      ->UseRealTime()
      ->Unit(benchmark::kMillisecond);
}

void RegisterAll(DeviceUnderTest& device, const ModelConfig& config) {
  const bool gpu = device.is_gpu();
  for (const bool gated : {true, false}) {
    for (const int rows : {1, 16, gpu ? 2048 : 192}) {
      Register(device, absl::StrCat(gated ? "gate_up" : "down", "/rows:", rows),
               [=, &config](Backend& backend) { return Product(config, backend, rows, gated); });
    }
  }
  const int streams = gpu ? 64 : 16;
  Register(device, absl::StrCat("decode_attention/", streams, "x2048"),
           [=, &config](Backend& backend) { return Attention(config, backend, streams, 1, 2048); });
  const int length = gpu ? 8192 : 2048;
  Register(device, absl::StrCat("prompt_attention/", length), [=, &config](Backend& backend) {
    return Attention(config, backend, 1, length, length);
  });
  for (const bool greedy : {true, false}) {
    const SamplingParams params{.temperature = greedy ? 0.0F : 1.0F, .top_p = 0.9F};
    Register(device, absl::StrCat(greedy ? "greedy" : "top_p", "/rows:", streams),
             [=, &config](Backend& backend) { return Sampling(config, backend, streams, params); });
  }
}

absl::Status Run() {
  ASSIGN_OR_RETURN(DeviceUnderTest device, DeviceUnderTest::FromFlags());
  ASSIGN_OR_RETURN(const Checkpoint checkpoint,
                   Checkpoint::Open({.model = absl::GetFlag(FLAGS_model), .dummy_weights = true}));
  RegisterAll(device, checkpoint.config());
  benchmark::RunSpecifiedBenchmarks();
  benchmark::Shutdown();
  return absl::OkStatus();
}

}  // namespace
}  // namespace baton

int main(int argc, char** argv) {
  benchmark::Initialize(&argc, argv);
  absl::ParseCommandLine(argc, argv);
  const absl::Status status = baton::Run();
  if (!status.ok()) std::cerr << status.message() << "\n";
  return status.ok() ? 0 : 1;
}
