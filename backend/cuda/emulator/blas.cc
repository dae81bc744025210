// blas.h on the host: the algorithms that a test has put in FakeAlgorithms().
#include "backend/cuda/blas.h"

#include <utility>

#include "backend/cuda/emulator/controls.h"
#include "backend/cuda/emulator/primitives.h"
#include "base/bf16.h"
#include "base/fp8.h"

namespace baton::gpu {
namespace {

void Multiply(const MatMulArgs& args, bool backwards) {
  const auto at = [&](const void* matrix, int row, int col) {
    const int index = row * args.inputs + col;
    return args.fp8 ? FromFp8(static_cast<const Fp8*>(matrix)[index])
                    : ToFloat(static_cast<const Bf16*>(matrix)[index]);
  };
  for (int i = 0; i < args.rows * args.outputs; ++i) {
    const int row = i / args.outputs;
    const int output = i % args.outputs;
    float sum = 0;
    for (int step = 0; step < args.inputs; ++step) {
      const int k = backwards ? args.inputs - 1 - step : step;
      sum += at(args.operand, row, k) * at(args.weights, output, k);
    }
    if (args.fp8) sum *= args.row_scales[row] * args.weight_scales[output];
    if (args.epilogue == Epilogue::kStoreBf16) {
      static_cast<Bf16*>(args.out)[i] = ToBf16(sum);
    } else {
      float& out = static_cast<float*>(args.out)[i];
      out = sum + (args.epilogue == Epilogue::kAddF32 ? out : 0);
    }
  }
}

}  // namespace

std::vector<emulator::FakeAlgorithm>& emulator::FakeAlgorithms() {
  static std::vector<FakeAlgorithm> algorithms;
  return algorithms;
}

struct Blas::State {};

absl::StatusOr<std::unique_ptr<Blas>> Blas::Create(std::byte* /*workspace*/) {
  return std::unique_ptr<Blas>(new Blas(nullptr));
}

Blas::Blas(std::unique_ptr<State> state) : state_(std::move(state)) {}

Blas::~Blas() = default;

size_t Blas::Version() { return 0; }

std::vector<Algorithm> Blas::Candidates(const MatMulArgs& /*args*/, int /*count*/) const {
  std::vector<Algorithm> candidates(emulator::FakeAlgorithms().size());
  for (uint64_t i = 0; i < candidates.size(); ++i) candidates[i] = {i};
  return candidates;
}

absl::Status Blas::Launch(const Algorithm& algorithm, const MatMulArgs& args,
                          StreamRef stream) const {
  emulator::FakeAlgorithm& fake = emulator::FakeAlgorithms()[algorithm[0]];
  if (args.rows > fake.max_rows) return absl::InternalError("too many rows");
  ++fake.launches;
  emulator::SpendTime(fake.milliseconds, stream);
  emulator::Enqueue(stream, [args, wrong = args.rows >= fake.wrong_from_rows] {
    Multiply(args, /*backwards=*/wrong);
  });
  return absl::OkStatus();
}

}  // namespace baton::gpu
