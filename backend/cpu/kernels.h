// The vector loops, compiled once for each dispatch target. Everything that calls them, and every
// layout in memory, is the same on all targets. "Operand" data has the target's `operand_type`.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "backend/tensor.h"
#include "base/bf16.h"
#include "base/fp8.h"

namespace baton::cpu {

// Two values that are neighbours along the summed dimension: what one lane of a BF16 dot product
// instruction takes.
struct Pair {
  Bf16 even;
  Bf16 odd;
};

struct Fp8Pair {
  Fp8 even;
  Fp8 odd;
};

// A strip is the right-hand side of every product: Pair[pairs, kStripCols], aligned to 64 bytes.
inline constexpr int kStripCols = 32;

// sums = left x strip. Each sum takes its terms pair after pair, whatever `rows` is, so cutting a
// product by rows, or by pairs with `accumulate`, changes no bit.
struct Product {
  const void* left;  // Operand [rows, 2 * pairs]
  int left_stride;   // In elements, like every stride here.
  int rows;
  const Pair* strip;
  int pairs;
  float* sums;  // [rows, kStripCols]
  int sums_stride;
  bool accumulate;   // Goes on from what `sums` holds.
  const void* next;  // As many bytes as the strip has are fetched from here meanwhile.
};

// How the sums of a strip of weights become outputs.
enum class Epilogue : uint8_t {
  kStore,
  kAdd,   // To F32 outputs.
  kGate,  // silu(the strip's first half) * its second half
};

inline constexpr int kTileKeys = 64;
inline constexpr int kMaxHeadSize = 128;

// A query's softmax over some keys. The attention result is out / sum.
struct alignas(64) SoftmaxState {
  float out[kMaxHeadSize];  // The first head_size are used.
  float max;
  float sum;
};

// Takes one tile of scores into the states, all but adding weights x values to their `out`.
struct SoftmaxTile {
  const float* scores;  // [queries, kTileKeys], not yet scaled.
  const int* visible;   // [queries]: how many of the tile's keys each sees, at least 1.
  int queries;
  int head_size;
  float key_scale;       // See KvScales.
  SoftmaxState* states;  // [queries]
  void* weights;         // Operand [queries, kTileKeys]: 0 for keys not seen.
};

// RotaryParams for one head at one position. Each step is skipped if its pointer is null.
struct HeadTransform {
  const float* bias = nullptr;
  const float* norm = nullptr;
  float norm_eps = 0;
  const float* angles = nullptr;
};

inline constexpr int kSelectPadding = 16;

struct Kernels {
  const char* target;
  DType operand_type;

  void (*multiply)(const Product& product);
  // `sums` is [out.rows, kStripCols], and `out` is as wide as the outputs that they make, or less.
  void (*finish)(Epilogue epilogue, const float* sums, Tensor out, int out_stride);
  // Copies Pair[pairs, cols] to a place in a strip. `pairs` is a multiple of 4, and `cols` of 8.
  void (*fill_strip)(const Pair* from, int stride, int pairs, int cols, Pair* to);

  // The same from FP8, which BF16 holds exactly, for any `pairs`. NaN becomes a finite value.
  void (*widen_strip)(const Fp8Pair* from, int stride, int pairs, int cols, Pair* to);
  // Divides a row by its Fp8Scale(), which it returns, and rounds it as ToFp8() does. Both rows are
  // operands, and `count` is a multiple of 32.
  float (*round_to_fp8)(const void* operand, int count, void* rounded);

  // `count` is a multiple of 32.
  void (*rms_norm)(const float* in, const float* weight, float eps, int count, void* operand);
  // `out` is [1, head_size] and may be the input.
  void (*transform_head)(const void* operand, const HeadTransform& transform, Tensor out);

  void (*softmax_tile)(const SoftmaxTile& tile);
  // Appends the keys of `next` to those of `total`. Either may have none, but not both.
  void (*fold)(const SoftmaxState& next, int head_size, SoftmaxState& total);
  void (*normalize)(const SoftmaxState& state, int head_size, float value_scale, void* operand);

  // Replaces infinities by the nearest finite value and NaN by the lowest. Returns the largest.
  float (*make_finite)(float* values, int count);
  // out = (in - max) / temperature
  void (*temper)(const float* in, int count, float max, float temperature, float* out);
  // out = exp(in - max), where no input is above `max`. Returns their sum.
  double (*exponentiate)(const float* in, int count, float max, float* out);
  // Writes the indices of the values from `low` to `high`, in order, and returns their number.
  // `indices` has room for count + kSelectPadding.
  int (*select)(const float* values, int count, float low, float high, int32_t* indices);

  // For ceilings.h. `read` loads `bytes`, a multiple of 1,024. `spin` issues the instruction that
  // `multiply` is built on, from registers, and returns how many FLOPs it did.
  void (*read)(const std::byte* data, size_t bytes);
  double (*spin)(int rounds);
};

// The targets that this processor can run, fastest first. The last is the portable one.
std::vector<const Kernels*> SupportedKernels();

// The address of an element.
inline void* At(Tensor tensor, int row, int col = 0) {
  const size_t index = static_cast<size_t>(row) * tensor.cols + col;
  return static_cast<std::byte*>(tensor.data) + index * SizeOf(tensor.dtype);
}
inline float* FloatsAt(Tensor tensor, int row, int col = 0) {
  return static_cast<float*>(At(tensor, row, col));
}

constexpr int DivideUp(int value, int divisor) { return (value + divisor - 1) / divisor; }

}  // namespace baton::cpu
