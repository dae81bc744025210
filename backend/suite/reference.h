// Each op in float64, written for plainness.
#pragma once

#include <optional>
#include <vector>

#include "backend/batch.h"
#include "backend/kv_layout.h"

namespace baton::suite {

using Row = std::vector<double>;
using Rows = std::vector<Row>;

double RoundToBf16(double value);
// To the nearest multiple of `scale` by an FP8 value.
double RoundToFp8(double value, float scale);

// `count` columns from `first`.
Rows Columns(const Rows& rows, int first, int count);

namespace reference {

Rows RmsNorm(Rows rows, const Row& weight, double eps);
// Each row as an FP8 product sees it.
Rows Quantize(Rows rows);
// left x right^T
Rows MatMul(const Rows& left, const Rows& right);
Rows Add(Rows left, const Rows& right);
// silu(gate) * up
Rows Gate(Rows gate, const Rows& up);

// As RotaryParams has them, with the given base.
Rows Angles(int positions, int head_size, double theta);
// One head of a sequence, a row for each position.
Rows Rotate(Rows head, const Rows& angles);
// Causal. Keys and values are rounded as the pool holds them, which is in FP8 if there are scales.
Rows Attend(const Rows& queries, Rows keys, Rows values, std::optional<KvScales> scales = {});

Row LogSoftmax(Row logits);
// The logits after steps 2 to 4 of sampling.h: -infinity for tokens that are not kept.
Row Scores(Row logits, const SampleRow& row);
// Step 5.
TokenId Choose(const Row& scores, const SampleRow& row);
// Ids from the largest value down, and the lower id first among equals.
std::vector<TokenId> Ranking(const Row& values);

}  // namespace reference
}  // namespace baton::suite
