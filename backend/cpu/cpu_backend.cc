#include "backend/cpu/cpu_backend.h"

#include <algorithm>
#include <cstring>
#include <deque>
#include <functional>
#include <limits>
#include <map>
#include <tuple>
#include <utility>

#include "absl/log/check.h"
#include "absl/strings/str_cat.h"
#include "backend/cpu/attention.h"
#include "backend/cpu/kernels.h"
#include "backend/cpu/kv_pool.h"
#include "backend/cpu/matmul.h"
#include "backend/cpu/pages.h"
#include "backend/cpu/resources.h"
#include "backend/cpu/sampler.h"
#include "backend/cpu/thread_pool.h"
#include "base/status.h"

namespace baton {
namespace cpu {
namespace {

// Raise this with any change that can alter a bit of any result.
constexpr int kKernelRevision = 1;

// `from` is one row, and `to` is at least as wide.
void Convert(Tensor from, Tensor to) {
  if (from.dtype == to.dtype) {
    std::memcpy(to.data, from.data, from.cols * SizeOf(from.dtype));
  } else if (to.dtype == DType::kF32) {
    std::ranges::transform(std::span(static_cast<const Bf16*>(from.data), from.cols),
                           FloatsAt(to, 0), ToFloat);
  } else {
    std::ranges::transform(std::span(FloatsAt(from, 0), from.cols), static_cast<Bf16*>(to.data),
                           ToBf16);
  }
}

Tensor RowOf(Tensor tensor, int row, int first_col = 0) {
  return {At(tensor, row, first_col), tensor.dtype, 1, tensor.cols - first_col};
}

void SumRow(Tensor parts, bool add, Tensor to, int row) {
  constexpr int kRun = 4;
  for (int col = 0; col < to.cols; col += kRun) {
    float sums[kRun];
    std::copy_n(FloatsAt(parts, row, col), kRun, sums);
    for (int next = row + to.rows; next < parts.rows; next += to.rows) {
      std::transform(sums, sums + kRun, FloatsAt(parts, next, col), sums, std::plus());
    }
    float* result = FloatsAt(to, row, col);
    for (int i = 0; i < kRun; ++i) result[i] = add ? result[i] + sums[i] : sums[i];
  }
}

// Wait() does the whole step, and each op has finished when it returns.
class CpuBackend final : public Backend {
 public:
  CpuBackend(int threads, const Kernels& kernels) : kernels_(kernels), pool_(threads) {}

  std::string numerics() const override {
    return absl::StrCat("cpu ", kernels_.target, " kernels ", kKernelRevision);
  }
  std::string kv_format() const override { return KvFormat(limits_.kv); }
  DeviceMemory memory() const override { return UsableMemory(); }
  DType operand_type() const override { return kernels_.operand_type; }

  absl::StatusOr<Matrix> UploadMatrix(std::span<const HostMatrix> parts) override {
    MakeRoomFor(parts.front());
    return PackMatrix(parts, arena_, pool_);
  }

  absl::StatusOr<Matrix> UploadGatedMatrix(HostMatrix gate, HostMatrix up) override {
    MakeRoomFor(gate);
    return PackGatedMatrix(gate, up, arena_, pool_);
  }

  absl::StatusOr<Tensor> UploadFloats(std::span<const float> values, int cols) override {
    ASSIGN_OR_RETURN(const Tensor tensor,
                     NewTensor(static_cast<int>(values.size() / cols), cols, DType::kF32));
    std::ranges::copy(values, FloatsAt(tensor, 0));
    return tensor;
  }

  absl::StatusOr<Tensor> NewTensor(int rows, int cols, DType dtype) override {
    const size_t bytes = SizeOf(dtype) * rows * cols;
    ASSIGN_OR_RETURN(std::byte * data, arena_.Allocate(bytes));
    std::memset(data, 0, bytes);  // Only touched pages count in memory().
    return Tensor{data, dtype, rows, cols};
  }

  absl::Status ReserveScratch(const StepLimits& limits) override {
    limits_ = limits;
    samplers_ = std::vector(pool_.size(), Sampler(kernels_, limits.vocab_size));
    if (rounded_.cols == 0) return absl::OkStatus();
    ASSIGN_OR_RETURN(rounded_, NewTensor(limits.max_rows, rounded_.cols, operand_type()));
    row_scales_.resize(limits.max_rows);
    return absl::OkStatus();
  }

  absl::Status Start(int num_blocks, ForwardPass forward) override {
    ASSIGN_OR_RETURN(kv_, KvPool::Create(KvLayout(limits_.kv, num_blocks)));
    for (const Pass pass : limits_.Passes()) {
      attention_.try_emplace(pass, limits_.For(pass), kernels_, *kv_, pool_);
    }
    forward_ = std::move(forward);
    return absl::OkStatus();
  }

  KvStore& kv() override { return *kv_; }

  void Launch(const Batch& batch, LayerListener listener) override {
    queue_.emplace_back(&batch, std::move(listener));
  }

  absl::StatusOr<std::vector<Sample>> Wait() override {
    CHECK(!queue_.empty());
    std::vector<Sample> samples;
    do {
      std::tie(batch_, listener_) = std::move(queue_.front());
      queue_.pop_front();
      RunPass();
      samples.insert(samples.end(), pass_samples_.begin(), pass_samples_.end());
    } while (!queue_.empty() && queue_.front().first->pass == Pass::kNextDraft);
    listener_ = nullptr;
    return samples;
  }

  absl::StatusOr<std::vector<float>> Download(Tensor tensor) override {
    std::vector<float> values(static_cast<size_t>(tensor.rows) * tensor.cols);
    const Tensor to{values.data(), DType::kF32, tensor.rows, tensor.cols};
    for (int row = 0; row < tensor.rows; ++row) Convert(RowOf(tensor, row), RowOf(to, row));
    return values;
  }

  void Embed(const Matrix& table, Tensor residual) override {
    pool_.ForEachRow(residual.rows, [&](int row) {
      const TokenId token = batch_->tokens[row];
      const int output =
          (token < 0 ? pass_samples_.at(Carried(token)).token : token) - table.first_output;
      if (output >= 0 && output < table.outputs) {
        UnpackRow(table, output, FloatsAt(residual, row));
      } else {
        std::fill_n(FloatsAt(residual, row), residual.cols, 0.0F);
      }
    });
  }

  void RmsNorm(Tensor residual, Tensor weight, float eps, Tensor operand) override {
    pool_.ForEachRow(operand.rows, [&](int row) {
      kernels_.rms_norm(FloatsAt(residual, row), FloatsAt(weight, 0), eps, residual.cols,
                        At(operand, row));
    });
  }

  void RmsNormSampled(Tensor residual, Tensor weight, float eps, Tensor operand) override {
    pool_.ForEachRow(operand.rows, [&](int sample) {
      kernels_.rms_norm(FloatsAt(residual, batch_->samples[sample].row), FloatsAt(weight, 0), eps,
                        residual.cols, At(operand, sample));
    });
  }

  void MatMul(Tensor operand, const Matrix& weights, Tensor out) override {
    Multiply(operand, weights, Epilogue::kStore, out);
  }

  void MatMulAdd(Tensor operand, const Matrix& weights, Tensor residual) override {
    Multiply(operand, weights, Epilogue::kAdd, residual);
  }

  void GatedMatMul(Tensor operand, const Matrix& gate_up, Tensor out) override {
    Multiply(operand, gate_up, Epilogue::kGate, out);
  }

  void RotateAndStore(int layer, const RotaryParams& params, Tensor qkv) override {
    attention().RotateAndStore(layer, params, qkv);
    if (listener_) listener_(layer);
  }

  void Attend(int layer, Tensor qkv, Tensor out) override { attention().Attend(layer, qkv, out); }

  void SampleTokens(Tensor logits) override {
    CHECK(logits.cols == limits_.vocab_size && logits.rows == std::ssize(batch_->samples));
    pass_samples_.resize(logits.rows);
    pool_.Run(logits.rows, [&](int row, int thread) {
      pass_samples_[row] = samplers_[thread].Run(batch_->samples[row], FloatsAt(logits, row));
    });
  }

  void CopyRows(Tensor from, Tensor to, int first_col) override {
    pool_.ForEachRow(to.rows,
                     [&](int row) { Convert(RowOf(from, row), RowOf(to, row, first_col)); });
  }

  void CopySampledRows(Tensor from, Tensor to) override {
    pool_.ForEachRow(to.rows, [&](int sample) {
      Convert(RowOf(from, batch_->samples[sample].row), RowOf(to, sample));
    });
  }

  void PickColumns(Tensor from, Tensor columns, Tensor to) override {
    pool_.ForEachRow(to.rows, [&](int row) {
      const float* values = FloatsAt(from, row);
      std::ranges::transform(std::span(FloatsAt(columns, 0), to.cols), FloatsAt(to, row),
                             [values](float col) {
                               return col < 0 ? -std::numeric_limits<float>::infinity()
                                              : values[static_cast<int>(col)];
                             });
    });
  }

  void AttendShard(int layer, Tensor qkv, Tensor state) override {
    attention().Attend(layer, qkv, state);
  }

  void FoldShards(int layer, Tensor states, Tensor out) override {
    attention().FoldShards(layer, states, out);
  }

  void SumParts(Tensor parts, bool add, Tensor to) override {
    pool_.ForEachRow(to.rows, [&](int row) { SumRow(parts, add, to, row); });
  }

  void JoinColumns(Tensor parts, Tensor to) override {
    pool_.ForEachRow(to.rows, [&](int row) {
      for (int col = 0; col < to.cols; col += parts.cols) {
        std::copy_n(FloatsAt(parts, col / parts.cols * to.rows + row),
                    std::min(parts.cols, to.cols - col), FloatsAt(to, row, col));
      }
    });
  }

 private:
  Attention& attention() { return attention_.at(batch_->pass); }

  void RunPass() {
    const StepShape shape{static_cast<int>(batch_->tokens.size()),
                          static_cast<int>(batch_->samples.size()), batch_->pass};
    CHECK(shape.rows <= limits_.max_rows && shape.samples <= limits_.max_samples);
    attention().Plan(*batch_);
    forward_(shape);
    pass_samples_.resize(shape.samples);
  }

  void MakeRoomFor(const HostMatrix& weights) {
    if (weights.scales) rounded_.cols = std::max(rounded_.cols, weights.cols);
  }

  void Multiply(Tensor operand, const Matrix& weights, Epilogue epilogue, Tensor out) {
    if (weights.scales) {
      const Tensor rounded = rounded_.View(operand.rows, operand.cols);
      pool_.ForEachRow(operand.rows, [&](int row) {
        row_scales_[row] = kernels_.round_to_fp8(At(operand, row), operand.cols, At(rounded, row));
      });
      operand = rounded;
    }
    cpu::MatMul(operand, row_scales_.data(), weights, epilogue, out, kernels_, pool_);
  }

  const Kernels& kernels_;
  ThreadPool pool_;
  Arena arena_;
  StepLimits limits_;
  std::vector<Sampler> samplers_;  // [threads]
  Tensor rounded_;                 // The operand of a product with FP8 weights.
  std::vector<float> row_scales_;  // [rows], of that operand.
  std::unique_ptr<KvPool> kv_;
  std::map<Pass, Attention> attention_;
  ForwardPass forward_;
  std::deque<std::pair<const Batch*, LayerListener>> queue_;

  // The current pass.
  const Batch* batch_ = nullptr;
  LayerListener listener_;
  std::vector<Sample> pass_samples_;  // Of the last pass that sampled.
};

}  // namespace
}  // namespace cpu

std::unique_ptr<Backend> NewCpuBackend(int threads, const cpu::Kernels& kernels) {
  return std::make_unique<cpu::CpuBackend>(threads > 0 ? threads : cpu::UsableCores(), kernels);
}

std::unique_ptr<Backend> NewCpuBackend(int threads) {
  return NewCpuBackend(threads, *cpu::SupportedKernels().front());
}

}  // namespace baton
