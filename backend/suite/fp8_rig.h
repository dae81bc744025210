// The three kinds of product, on FP8 weights.
#pragma once

#include <vector>

#include "backend/suite/rig.h"
#include "base/fp8.h"

namespace baton::suite {

class Fp8Rig : public Rig {
 public:
  static constexpr int kMaxRows = 130;

  Fp8Rig(const Device& device, int hidden, int threads = 2);

  // Returns the results of all products, side by side, for `rows` of the inputs from `first`.
  Rows Run(int first, int rows);
  void ExpectFloat64Results();

 private:
  struct Weights {
    std::vector<Fp8> codes;
    std::vector<float> scales;
    Rows values;  // What the two stand for.

    HostMatrix Part(int first, int rows) const;
  };

  // Of every finite code, and with a scale of its own for each row.
  Weights NewWeights(int rows, int cols);
  void Forward(int rows);

  Rows inputs_;
  Weights plain_, gate_, up_, down_;
  Matrix table_, plain_matrix_, gate_up_matrix_, down_matrix_;
  Tensor embedded_, operand_, projected_, gated_, added_;
};

}  // namespace baton::suite
