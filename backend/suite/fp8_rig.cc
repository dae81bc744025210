#include "backend/suite/fp8_rig.h"

#include <cmath>
#include <numeric>

namespace baton::suite {
namespace {

constexpr int kPlainOutputs = 77;  // Fills no tile.
constexpr int kIntermediate = 96;

}  // namespace

HostMatrix Fp8Rig::Weights::Part(int first, int rows) const {
  const int cols = static_cast<int>(values[0].size());
  return {&codes[first * cols], rows, cols, &scales[first]};
}

Fp8Rig::Fp8Rig(const Device& device, int hidden, int threads)
    : Rig(device, threads),
      inputs_(Random(kMaxRows, hidden, 2)),
      plain_(NewWeights(kPlainOutputs, hidden)),
      gate_(NewWeights(kIntermediate, hidden)),
      up_(NewWeights(kIntermediate, hidden)),
      down_(NewWeights(hidden, kIntermediate)) {
  // Rows differ in size, so that a scale shared between them would show. One is all zeros, and
  // another has an outlier that leaves the rest of it subnormal.
  for (int row = 0; row < kMaxRows; ++row) {
    for (double& value : inputs_[row]) value = RoundToBf16(value / (1 + row % 7));
  }
  inputs_[5] = Row(hidden);
  for (double& value : inputs_[6]) value /= 2048;
  inputs_[6][9] = -8;

  table_ = UploadMatrix({inputs_});
  plain_matrix_ =
      backend().UploadMatrix({{plain_.Part(0, 45), plain_.Part(45, kPlainOutputs - 45)}}).value();
  gate_up_matrix_ =
      backend().UploadGatedMatrix(gate_.Part(0, kIntermediate), up_.Part(0, kIntermediate)).value();
  const HostMatrix down = down_.Part(0, hidden);
  down_matrix_ = backend().UploadMatrix({&down, 1}).value();
  embedded_ = NewFloats(kMaxRows, hidden);
  operand_ = NewOperand(kMaxRows, hidden);
  projected_ = NewFloats(kMaxRows, kPlainOutputs);
  gated_ = NewOperand(kMaxRows, kIntermediate);
  added_ = NewFloats(kMaxRows, hidden);
  StartPlain(kMaxRows, kMaxRows, [this](StepShape shape) { Forward(shape.rows); });
}

Fp8Rig::Weights Fp8Rig::NewWeights(int rows, int cols) {
  Weights weights{.values = Random(rows, cols, 1)};
  for (Row& row : weights.values) {
    const auto scale = static_cast<float>((2 + row[0]) / 200 / std::sqrt(cols));
    weights.scales.push_back(scale);
    for (double& value : row) {
      const int code = static_cast<int>(126 * std::abs(value)) + (value < 0 ? 0x80 : 0);
      weights.codes.push_back({static_cast<uint8_t>(code)});
      value = double{scale} * FromFp8(weights.codes.back());
    }
  }
  return weights;
}

void Fp8Rig::Forward(int rows) {
  const Tensor operand = operand_.FirstRows(rows);
  backend().Embed(table_, embedded_.FirstRows(rows));
  backend().Embed(table_, added_.FirstRows(rows));
  backend().CopyRows(embedded_.FirstRows(rows), operand, 0);
  backend().MatMul(operand, plain_matrix_, projected_.FirstRows(rows));
  backend().GatedMatMul(operand, gate_up_matrix_, gated_.FirstRows(rows));
  backend().MatMulAdd(gated_.FirstRows(rows), down_matrix_, added_.FirstRows(rows));
}

Rows Fp8Rig::Run(int first, int rows) {
  std::vector<TokenId> tokens(rows);
  std::iota(tokens.begin(), tokens.end(), first);
  Step(PlainBatch(tokens));
  Rows all(rows);
  for (const Tensor tensor : {projected_, gated_, added_}) {
    auto row = all.begin();
    for (const Row& part : Download(tensor.FirstRows(rows))) {
      row->insert(row->end(), part.begin(), part.end());
      ++row;
    }
  }
  return all;
}

void Fp8Rig::ExpectFloat64Results() {
  using reference::MatMul;
  Run(0, kMaxRows);
  const Rows inputs = reference::Quantize(inputs_);
  EXPECT_TRUE(Near(Download(projected_), MatMul(inputs, plain_.values), 2e-5, 1e-5));
  const Rows gated = Download(gated_);
  EXPECT_TRUE(Near(gated, reference::Gate(MatMul(inputs, gate_.values), MatMul(inputs, up_.values)),
                   2e-4 + OperandError(), 4 * OperandError()));
  EXPECT_TRUE(Near(Download(added_),
                   reference::Add(inputs_, MatMul(reference::Quantize(gated), down_.values)), 5e-5,
                   1e-5));
}

}  // namespace baton::suite
