#include "backend/cuda/blas.h"

#include <cublasLt.h>

#include <bit>
#include <type_traits>
#include <utility>

#include "absl/log/check.h"
#include "absl/strings/str_cat.h"
#include "base/status.h"

namespace baton::gpu {
namespace {

absl::Status Check(cublasStatus_t status) {
  if (status == CUBLAS_STATUS_SUCCESS) return absl::OkStatus();
  return absl::InternalError(absl::StrCat("cuBLASLt failed: ", cublasLtGetStatusString(status)));
}

struct DestroyDescriptor {
  void operator()(cublasLtMatmulDesc_t product) const { cublasLtMatmulDescDestroy(product); }
  void operator()(cublasLtMatrixLayout_t layout) const { cublasLtMatrixLayoutDestroy(layout); }
  void operator()(cublasLtMatmulPreference_t wish) const { cublasLtMatmulPreferenceDestroy(wish); }
};

// Descriptors are plain host memory, and making one can fail only by a bug of ours.
template <typename Handle>
using Descriptor = std::unique_ptr<std::remove_pointer_t<Handle>, DestroyDescriptor>;

Descriptor<cublasLtMatrixLayout_t> NewLayout(cudaDataType type, int rows, int cols) {
  cublasLtMatrixLayout_t layout = nullptr;
  CHECK_OK(Check(cublasLtMatrixLayoutCreate(&layout, type, rows, cols, /*ld=*/rows)));
  return Descriptor<cublasLtMatrixLayout_t>(layout);
}

Descriptor<cublasLtMatmulDesc_t> NewProduct(const MatMulArgs& args) {
  cublasLtMatmulDesc_t product = nullptr;
  CHECK_OK(Check(cublasLtMatmulDescCreate(&product, CUBLAS_COMPUTE_32F, CUDA_R_32F)));
  const auto set = [&]<typename T>(cublasLtMatmulDescAttributes_t name, T value) {
    CHECK_OK(Check(cublasLtMatmulDescSetAttribute(product, name, static_cast<const void*>(&value),
                                                  sizeof(T))));
  };
  set(CUBLASLT_MATMUL_DESC_TRANSA, int32_t{CUBLAS_OP_T});
  if (args.fp8) {
    set(CUBLASLT_MATMUL_DESC_A_SCALE_MODE, int32_t{CUBLASLT_MATMUL_MATRIX_SCALE_OUTER_VEC_32F});
    set(CUBLASLT_MATMUL_DESC_B_SCALE_MODE, int32_t{CUBLASLT_MATMUL_MATRIX_SCALE_OUTER_VEC_32F});
    set(CUBLASLT_MATMUL_DESC_A_SCALE_POINTER, args.weight_scales);
    set(CUBLASLT_MATMUL_DESC_B_SCALE_POINTER, args.row_scales);
  }
  return Descriptor<cublasLtMatmulDesc_t>(product);
}

Descriptor<cublasLtMatmulPreference_t> NewPreference() {
  cublasLtMatmulPreference_t preference = nullptr;
  CHECK_OK(Check(cublasLtMatmulPreferenceCreate(&preference)));
  const auto set = [&](cublasLtMatmulPreferenceAttributes_t name, auto value) {
    CHECK_OK(Check(cublasLtMatmulPreferenceSetAttribute(preference, name, &value, sizeof(value))));
  };
  set(CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, uint64_t{Blas::kWorkspaceBytes});
  set(CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK, uint32_t{CUBLASLT_REDUCTION_SCHEME_NONE});
  return Descriptor<cublasLtMatmulPreference_t>(preference);
}

// cuBLASLt is column-major, so it sees each matrix transposed: out^T = (weights^T)^T x operand^T.
struct Layouts {
  explicit Layouts(const MatMulArgs& args)
      : weights(NewLayout(args.fp8 ? CUDA_R_8F_E4M3 : CUDA_R_16BF, args.inputs, args.outputs)),
        operand(NewLayout(args.fp8 ? CUDA_R_8F_E4M3 : CUDA_R_16BF, args.inputs, args.rows)),
        out(NewLayout(args.epilogue == Epilogue::kStoreBf16 ? CUDA_R_16BF : CUDA_R_32F,
                      args.outputs, args.rows)) {}

  Descriptor<cublasLtMatrixLayout_t> weights;
  Descriptor<cublasLtMatrixLayout_t> operand;
  Descriptor<cublasLtMatrixLayout_t> out;
};

}  // namespace

struct Blas::State {
  cublasLtHandle_t handle;
  std::byte* workspace;
};

absl::StatusOr<std::unique_ptr<Blas>> Blas::Create(std::byte* workspace) {
  cublasLtHandle_t handle = nullptr;
  RETURN_IF_ERROR(Check(cublasLtCreate(&handle)));
  return std::unique_ptr<Blas>(new Blas(std::make_unique<State>(handle, workspace)));
}

Blas::Blas(std::unique_ptr<State> state) : state_(std::move(state)) {}

Blas::~Blas() { cublasLtDestroy(state_->handle); }

size_t Blas::Version() { return cublasLtGetVersion(); }

std::vector<Algorithm> Blas::Candidates(const MatMulArgs& args, int count) const {
  const Layouts layouts(args);
  std::vector<cublasLtMatmulHeuristicResult_t> results(count);
  int found = 0;
  // To the library, a null pointer means that there are no scales.
  MatMulArgs scaled = args;
  scaled.row_scales = scaled.weight_scales = reinterpret_cast<const float*>(state_->workspace);
  // Finding none is reported as an error.
  if (cublasLtMatmulAlgoGetHeuristic(state_->handle, NewProduct(scaled).get(),
                                     layouts.weights.get(), layouts.operand.get(),
                                     layouts.out.get(), layouts.out.get(), NewPreference().get(),
                                     count, results.data(), &found) != CUBLAS_STATUS_SUCCESS) {
    return {};
  }
  std::vector<Algorithm> algorithms;
  for (int i = 0; i < found; ++i) {
    if (results[i].state != CUBLAS_STATUS_SUCCESS) continue;
    algorithms.push_back(std::bit_cast<Algorithm>(results[i].algo));
  }
  return algorithms;
}

absl::Status Blas::Launch(const Algorithm& algorithm, const MatMulArgs& args,
                          StreamRef stream) const {
  const Layouts layouts(args);
  const auto algo = std::bit_cast<cublasLtMatmulAlgo_t>(algorithm);
  const float alpha = 1;
  const float beta = args.epilogue == Epilogue::kAddF32 ? 1 : 0;
  return Check(cublasLtMatmul(state_->handle, NewProduct(args).get(), &alpha, args.weights,
                              layouts.weights.get(), args.operand, layouts.operand.get(), &beta,
                              args.out, layouts.out.get(), args.out, layouts.out.get(), &algo,
                              state_->workspace, kWorkspaceBytes, stream));
}

}  // namespace baton::gpu
