#include "backend/cuda/cuda_backend.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <map>
#include <numbers>
#include <optional>
#include <utility>

#include "absl/log/check.h"
#include "absl/strings/str_cat.h"
#include "backend/cuda/attention_plan.h"
#include "backend/cuda/blas.h"
#include "backend/cuda/buckets.h"
#include "backend/cuda/device_arena.h"
#include "backend/cuda/kernels/kernels.h"
#include "backend/cuda/pool.h"
#include "backend/cuda/products.h"
#include "backend/cuda/runtime.h"
#include "backend/cuda/step_layout.h"
#include "backend/cuda/step_queue.h"
#include "backend/cuda/step_stream.h"
#include "base/status.h"

namespace baton {
namespace gpu {
namespace {

// What fits on a multiprocessor at once, by registers and by shared memory.
constexpr int kAttentionBlocksPerMultiprocessor = 2;

static_assert(PartialFloats(64) == StateFloats(64) && PartialFloats(128) == StateFloats(128));

int64_t Elements(Tensor tensor) { return int64_t{tensor.rows} * tensor.cols; }

float* Floats(Tensor tensor) {
  CHECK(tensor.dtype == DType::kF32);
  return static_cast<float*>(tensor.data);
}

uint16_t* Halves(Tensor tensor) {
  CHECK(tensor.dtype == DType::kBf16);
  return static_cast<uint16_t*>(tensor.data);
}

const uint16_t* Halves(const Matrix& matrix) {
  CHECK(matrix.scales == nullptr);
  return static_cast<const uint16_t*>(matrix.data);
}

class CudaBackend final : public Backend, public StepStream {
 public:
  CudaBackend(DeviceInfo device, Stream stream)
      : device_(device), stream_(std::move(stream)), arena_(stream_.get()) {}

  // A step that nobody waited for may still be running.
  ~CudaBackend() override { Synchronize(stream_.get()).IgnoreError(); }

  std::string numerics() const override {
    return absl::StrCat("cuda-", kKernelRevision, " sm_", device_.architecture, " cublaslt-",
                        Blas::Version());
  }
  std::string kv_format() const override {
    return absl::StrCat(limits_.kv.fp8 ? "fp8" : "bf16", " [head][key,value][token][element]");
  }
  DType operand_type() const override { return DType::kBf16; }

  DeviceMemory memory() const override {
    DeviceMemory memory = QueryMemory();
    memory.own_bytes = arena_.bytes() + (pool_ ? pool_->layout().bytes() : 0);
    return memory;
  }

  absl::StatusOr<Matrix> UploadMatrix(std::span<const HostMatrix> parts) override {
    Matrix matrix{.inputs = parts.front().cols};
    std::vector<std::span<const std::byte>> bytes;
    std::vector<float> scales;
    for (const HostMatrix& part : parts) {
      CHECK(part.cols == matrix.inputs && part.cols % 32 == 0 &&
            !part.scales == !parts.front().scales);
      matrix.outputs += part.rows;
      bytes.emplace_back(static_cast<const std::byte*>(part.data), part.rows * part.RowBytes());
      if (part.scales) scales.insert(scales.end(), part.scales, part.scales + part.rows);
    }
    ASSIGN_OR_RETURN(matrix.data, arena_.Upload(bytes));
    if (scales.empty()) return matrix;
    ASSIGN_OR_RETURN(const Tensor uploaded, UploadFloats(scales, matrix.outputs));
    matrix.scales = Floats(uploaded);
    max_fp8_inputs_ = std::max(max_fp8_inputs_, matrix.inputs);
    return matrix;
  }

  absl::StatusOr<Matrix> UploadGatedMatrix(HostMatrix gate, HostMatrix up) override {
    ASSIGN_OR_RETURN(Matrix matrix, UploadMatrix({{gate, up}}));
    matrix.outputs = gate.rows;
    gate_up_.cols = std::max(gate_up_.cols, 2 * gate.rows);
    return matrix;
  }

  absl::StatusOr<Tensor> UploadFloats(std::span<const float> values, int cols) override {
    const std::span<const std::byte> bytes = std::as_bytes(values);
    ASSIGN_OR_RETURN(std::byte* const data, arena_.Upload({&bytes, 1}));
    return Tensor{data, DType::kF32, static_cast<int>(values.size() / cols), cols};
  }

  absl::StatusOr<Tensor> NewTensor(int rows, int cols, DType dtype) override {
    ASSIGN_OR_RETURN(std::byte* const data, arena_.NewZeros(SizeOf(dtype) * rows * cols));
    return Tensor{data, dtype, rows, cols};
  }

  absl::Status ReserveScratch(const StepLimits& limits) override;
  absl::Status Start(int num_blocks, ForwardPass forward) override;
  KvStore& kv() override { return *pool_; }
  void Launch(const Batch& batch, LayerListener listener) override;
  absl::StatusOr<std::vector<Sample>> Wait() override;
  absl::StatusOr<std::vector<float>> Download(Tensor tensor) override {
    return arena_.Download(tensor);
  }

  void Embed(const Matrix& table, Tensor residual) override {
    Enqueue(LaunchEmbed, {rows(), results_, Halves(table), Floats(residual), residual.rows,
                          residual.cols, table.first_output, table.outputs});
  }

  void RmsNorm(Tensor residual, Tensor weight, float eps, Tensor operand) override {
    Normalize(residual, nullptr, weight, eps, operand);
  }

  void RmsNormSampled(Tensor residual, Tensor weight, float eps, Tensor operand) override {
    Normalize(residual, samples(), weight, eps, operand);
  }

  void MatMul(Tensor operand, const Matrix& weights, Tensor out) override {
    const bool is_f32 = out.dtype == DType::kF32;
    Multiply(operand, weights, out, is_f32 ? Epilogue::kStoreF32 : Epilogue::kStoreBf16);
  }

  void MatMulAdd(Tensor operand, const Matrix& weights, Tensor residual) override {
    Multiply(operand, weights, residual, Epilogue::kAddF32);
  }

  void GatedMatMul(Tensor operand, const Matrix& gate_up, Tensor out) override {
    const Matrix both{gate_up.data, 2 * gate_up.outputs, gate_up.inputs, gate_up.scales};
    MatMul(operand, both, gate_up_.View(operand.rows, both.outputs));
    Enqueue(LaunchGate, {Halves(gate_up_), Halves(out), operand.rows, gate_up.outputs});
  }

  void RotateAndStore(int layer, const RotaryParams& params, Tensor qkv) override;
  void Attend(int layer, Tensor qkv, Tensor out) override {
    EnqueueAttention(layer, qkv, Halves(out), nullptr);
  }

  void SampleTokens(Tensor logits) override {
    Enqueue(LaunchSampler,
            {samples(), lists(), Floats(logits), results_, logits.rows, logits.cols});
  }

  void CopyRows(Tensor from, Tensor to, int first_col) override {
    Enqueue(LaunchCopyRows, {from, nullptr, to, first_col});
  }

  void CopySampledRows(Tensor from, Tensor to) override {
    Enqueue(LaunchCopyRows, {from, samples(), to, 0});
  }

  void PickColumns(Tensor from, Tensor columns, Tensor to) override {
    Enqueue(LaunchPickColumns, {from, Floats(columns), to});
  }

  void AttendShard(int layer, Tensor qkv, Tensor state) override {
    EnqueueAttention(layer, qkv, nullptr, Floats(state));
  }

  void FoldShards(int layer, Tensor states, Tensor out) override {
    const int head_size = limits_.kv.HeadSize(layer);
    const auto queries = static_cast<int>(Elements(out) / head_size);
    const auto shards = static_cast<int>(Elements(states) / StateFloats(head_size) / queries);
    Enqueue(LaunchFoldShards, {Floats(states), Halves(out), shards, queries, head_size,
                               limits_.kv.Scales(layer).value});
  }

  void SumParts(Tensor parts, bool add, Tensor to) override {
    const auto count = static_cast<int>(Elements(parts) / Elements(to));
    Enqueue(LaunchSumParts, {Floats(parts), Floats(to), count, Elements(to), add});
  }

  void JoinColumns(Tensor parts, Tensor to) override {
    CHECK_LE(Elements(to), Elements(parts));
    Enqueue(LaunchJoinColumns, {parts, to});
  }

  StreamRef stream() const override { return stream_.get(); }

  void EnqueueInPass(absl::FunctionRef<absl::Status(StreamRef)> enqueue) override {
    if (mode_ != Mode::kListProducts) error_.Update(enqueue(stream_.get()));
  }

  void CheckAfterSteps(std::function<absl::Status()> check) override { check_ = std::move(check); }

 private:
  // What the forward pass is being called for.
  enum class Mode : uint8_t { kListProducts, kRecordGraph, kRunStep };

  template <typename Args>
  void Enqueue(void (*launch)(const Args&, StreamRef), const Args& args) {
    if (mode_ != Mode::kListProducts) launch(args, stream_.get());
  }

  void Normalize(Tensor in, const SampleInfo* samples, Tensor weight, float eps, Tensor out) {
    Enqueue(LaunchRmsNorm,
            {Floats(in), samples, Floats(weight), Halves(out), out.rows, out.cols, eps});
  }

  void Multiply(Tensor operand, const Matrix& weights, Tensor out, Epilogue epilogue);
  void EnqueueAttention(int layer, Tensor qkv, uint16_t* out, float* states);
  absl::Status TuneProducts();
  absl::Status RecordGraphs();
  void EnqueueStep(const Batch& batch);
  const StepLimits& pass_limits() const { return pass_limits_.at(pass_); }

  template <typename T>
  T* InStep(size_t offset) const {
    return reinterpret_cast<T*>(step_ + offset);
  }
  const RowInfo* rows() const { return InStep<RowInfo>(layout_.rows); }
  const SampleInfo* samples() const { return InStep<SampleInfo>(layout_.samples); }
  int32_t* lists() const { return InStep<int32_t>(layout_.lists); }
  int resident_blocks() const {
    return kAttentionBlocksPerMultiprocessor * device_.multiprocessors;
  }

  DeviceInfo device_;
  Stream stream_;
  DeviceArena arena_;
  int max_fp8_inputs_ = 0;
  std::function<absl::Status()> check_;  // May be empty.

  // Set by ReserveScratch().
  StepLimits limits_;
  std::map<Pass, StepLimits> pass_limits_;
  std::unique_ptr<Blas> blas_;
  std::optional<Products> products_;
  Tensor gate_up_;
  std::byte* fp8_operand_ = nullptr;  // Of a product with FP8 weights.
  Tensor row_scales_;                 // [1, rows], of that operand.
  Tensor partials_;
  std::byte* step_ = nullptr;
  Sample* results_ = nullptr;
  std::unique_ptr<StepQueue> queue_;

  // Set by Start().
  ForwardPass forward_;
  std::unique_ptr<Pool> pool_;
  std::map<std::pair<Pass, int>, Graph> graphs_;  // By rows.

  // The pass or step in progress.
  Mode mode_ = Mode::kListProducts;
  Pass pass_ = Pass::kModel;
  StepLayout layout_;
  PackedStep packed_;
  int pass_samples_ = 0;
  absl::Status error_;
};

absl::Status CudaBackend::ReserveScratch(const StepLimits& limits) {
  limits_ = limits;
  ASSIGN_OR_RETURN(std::byte* const workspace, arena_.NewZeros(Blas::kWorkspaceBytes));
  ASSIGN_OR_RETURN(blas_, Blas::Create(workspace));
  products_.emplace(*blas_, stream_.get());
  ASSIGN_OR_RETURN(gate_up_, NewTensor(limits.max_rows, gate_up_.cols, DType::kBf16));
  if (max_fp8_inputs_ > 0) {
    ASSIGN_OR_RETURN(fp8_operand_,
                     arena_.NewZeros(sizeof(uint8_t) * limits.max_rows * max_fp8_inputs_));
    ASSIGN_OR_RETURN(row_scales_, NewTensor(1, limits.max_rows, DType::kF32));
  }
  int partial_floats = 0;
  size_t step_bytes = 0;
  for (const Pass pass : limits.Passes()) {
    const StepLimits& own = pass_limits_[pass] = limits.For(pass);
    partial_floats = std::max(partial_floats, own.num_heads * PartialFloats(own.kv.head_size));
    step_bytes = std::max(step_bytes, MaxStepBytes(own));
  }
  ASSIGN_OR_RETURN(partials_,
                   NewTensor(MaxPartials(limits, limits.max_rows), partial_floats, DType::kF32));
  ASSIGN_OR_RETURN(step_, arena_.NewZeros(step_bytes));
  ASSIGN_OR_RETURN(std::byte* const results, arena_.NewZeros(limits.max_samples * sizeof(Sample)));
  results_ = reinterpret_cast<Sample*>(results);
  ASSIGN_OR_RETURN(queue_, StepQueue::Create(limits, stream_.get()));
  return absl::OkStatus();
}

absl::Status CudaBackend::Start(int num_blocks, ForwardPass forward) {
  forward_ = std::move(forward);
  LoadRowKernels();
  LoadMatMulKernels();
  LoadAttentionKernels();
  LoadFoldKernels();
  LoadSamplerKernel();
  LoadBlockCopyKernel();
  RETURN_IF_ERROR(TakeError());
  // Before the pool, whose room it borrows.
  RETURN_IF_ERROR(TuneProducts());
  ASSIGN_OR_RETURN(pool_, Pool::Create(KvLayout(limits_.kv, num_blocks)));
  RETURN_IF_ERROR(RecordGraphs());
  mode_ = Mode::kRunStep;
  return absl::OkStatus();
}

absl::Status CudaBackend::TuneProducts() {
  mode_ = Mode::kListProducts;
  for (const auto& [pass, limits] : pass_limits_) {
    for (const int rows : Buckets(limits.max_rows)) forward_({rows, 1, pass});
    for (const int samples : Buckets(limits.max_samples))
      forward_({limits.max_rows, samples, pass});
  }
  return products_->Tune();
}

absl::Status CudaBackend::RecordGraphs() {
  mode_ = Mode::kRecordGraph;
  for (const Pass pass : limits_.Passes()) {
    pass_ = pass;
    for (const StepShape shape : GraphShapes(pass_limits())) {
      layout_ = StepLayout(pass_limits(), shape);
      Graph& graph = graphs_[{pass, shape.rows}];
      ASSIGN_OR_RETURN(
          graph, Capture(stream_.get(), [&] { forward_({shape.rows, shape.samples, pass}); }));
    }
  }
  return std::exchange(error_, absl::OkStatus());
}

void CudaBackend::Launch(const Batch& batch, LayerListener listener) {
  pass_ = batch.pass;
  queue_->BeginPass(pass_, std::move(listener));
  error_ = CheckBatch(batch, pass_limits(), pool_->layout().num_blocks(), pass_samples_);
  if (error_.ok()) EnqueueStep(batch);
  pass_samples_ = error_.ok() ? static_cast<int>(batch.samples.size()) : 0;
  queue_->EndPass(results_, pass_samples_, std::exchange(error_, absl::OkStatus()));
}

absl::StatusOr<std::vector<Sample>> CudaBackend::Wait() {
  absl::StatusOr<std::vector<Sample>> samples = queue_->Wait();
  if (check_) RETURN_IF_ERROR(check_());
  return samples;
}

// The shape decides the sizes of collectives, so it depends on nothing in which ranks may differ.
void CudaBackend::EnqueueStep(const Batch& batch) {
  const StepLimits& limits = pass_limits();
  const StepShape padded{Bucket(static_cast<int>(batch.tokens.size()), limits.max_rows),
                         Bucket(static_cast<int>(batch.samples.size()), limits.max_samples), pass_};
  // A graph holds no events for a listener.
  const std::optional<StepShape> graph =
      queue_->has_listener() ? std::nullopt : GraphShapeFor(padded, limits);
  layout_ = StepLayout(limits, graph.value_or(padded));
  packed_ =
      PackStep(batch, limits, layout_, resident_blocks(), queue_->Stage(MaxStepBytes(limits)));
  queue_->Upload(step_, packed_.bytes);
  if (graph) {
    Replay(graphs_.at({pass_, graph->rows}), stream_.get());
  } else {
    forward_(padded);
  }
}

void CudaBackend::Multiply(Tensor operand, const Matrix& weights, Tensor out, Epilogue epilogue) {
  CHECK(operand.cols == weights.inputs && out.cols == weights.outputs);
  MatMulArgs args{Halves(operand), weights.data,   out.data, operand.rows,
                  weights.outputs, weights.inputs, epilogue};
  if (weights.scales) {
    Enqueue(LaunchQuantize,
            {Halves(operand), fp8_operand_, Floats(row_scales_), operand.rows, operand.cols});
    args.operand = fp8_operand_;
    args.fp8 = true;
    args.row_scales = Floats(row_scales_);
    args.weight_scales = weights.scales;
  }
  if (mode_ == Mode::kListProducts) {
    products_->Expect(args);
  } else {
    error_.Update(products_->Launch(args));
  }
}

void CudaBackend::RotateAndStore(int layer, const RotaryParams& params, Tensor qkv) {
  if (mode_ == Mode::kListProducts) return;
  LaunchRotate({.rows = rows(),
                .qkv = Halves(qkv),
                .bias = Floats(params.bias),
                .q_norm = Floats(params.q_norm),
                .k_norm = Floats(params.k_norm),
                .angles = Floats(params.angles),
                .kv = pool_->Layer(layer),
                .num_rows = qkv.rows,
                .heads = pass_limits().num_heads,
                .norm_eps = params.norm_eps},
               stream_.get());
  queue_->MarkLayer(layer);
}

void CudaBackend::EnqueueAttention(int layer, Tensor qkv, uint16_t* out, float* states) {
  if (mode_ == Mode::kListProducts) return;
  const KvLayer kv = pool_->Layer(layer);
  const StepLayout::Tiles& tiles = layout_.tiles.at(kv.kv_heads);
  const AttentionArgs args{
      .rows = rows(),
      .tiles = InStep<AttentionTile>(tiles.offset),
      .lists = lists(),
      .qkv = Halves(qkv),
      .out = out,
      .states = states,
      .partials = Floats(partials_),
      .kv = kv,
      .num_rows = qkv.rows,
      .num_tiles = tiles.capacity,
      .heads = pass_limits().num_heads,
      .partition_size = limits_.partition_size,
      .scale = static_cast<float>(std::numbers::log2e / std::sqrt(kv.head_size)) * kv.key_scale};
  // A graph must serve any step of its shape, so its thread blocks loop over the tiles.
  const bool for_graph = mode_ == Mode::kRecordGraph;
  const int blocks =
      for_graph ? resident_blocks() : packed_.num_tiles.at(kv.kv_heads) * kv.kv_heads;
  if (blocks > 0) LaunchAttention(args, blocks, stream_.get());
  if (for_graph || packed_.has_partials || states != nullptr) {
    LaunchAttentionMerge(args, stream_.get());
  }
}

}  // namespace
}  // namespace gpu

absl::StatusOr<std::unique_ptr<Backend>> NewCudaBackend() {
  ASSIGN_OR_RETURN(const gpu::DeviceInfo device, gpu::OpenDevice());
  ASSIGN_OR_RETURN(gpu::Stream stream, gpu::NewStream(gpu::Priority::kNormal));
  return std::make_unique<gpu::CudaBackend>(device, std::move(stream));
}

}  // namespace baton
