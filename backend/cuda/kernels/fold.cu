// The kernels that fold states from memory: a row's partitions, and then its shards. A warp takes
// one query, with the same number of neighbouring elements in each lane.
#include "backend/cuda/kernels/softmax_state.h"

namespace baton::gpu {
namespace {

constexpr int kWarps = 4;
constexpr int kThreads = kWarps * kWarpSize;

template <int kHeadSize>
using LaneState = State<kHeadSize / kWarpSize>;

template <int kHeadSize>
BATON_DEVICE int LaneCol() {
  return kHeadSize / kWarpSize * Lane();
}

// Folds `count` partials that lie `stride` of them apart. None give the empty state.
template <int kHeadSize>
BATON_DEVICE LaneState<kHeadSize> FoldPartials(const float* partials, int count, int stride) {
  constexpr int kAhead = 8;  // Partials whose loads overlap.
  LaneState<kHeadSize> total;
  Clear(total);
  for (int first = 0; first < count; first += kAhead) {
    LaneState<kHeadSize> states[kAhead];
    BATON_UNROLL
    for (int i = 0; i < kAhead; ++i) {
      Clear(states[i]);
      if (first + i >= count) continue;
      const float* from = partials + int64_t{first + i} * stride * kPartialFloats<kHeadSize>;
      states[i].max = from[kHeadSize];
      states[i].sum = from[kHeadSize + 1];
      BATON_UNROLL
      for (int j = 0; j < kHeadSize / kWarpSize; ++j) {
        states[i].out[j] = from[LaneCol<kHeadSize>() + j];
      }
    }
    BATON_UNROLL
    for (const LaneState<kHeadSize>& state : states) Fold(total, state);
  }
  return total;
}

template <int kHeadSize>
BATON_KERNEL(kThreads)
Merge(BATON_ARGS AttentionArgs args) {
  const RowInfo row = args.rows[blockIdx.x];
  const int head = blockIdx.y * kWarps + Warp();
  const bool is_empty = args.states != nullptr && row.num_keys == 0;
  if ((row.num_partials == 0 && !is_empty) || head >= args.heads) return;
  const LaneState<kHeadSize> total = FoldPartials<kHeadSize>(
      PartialAt<kHeadSize>(args.partials, row.first_partial, args.heads, head), row.num_partials,
      args.heads);
  if (args.states != nullptr) {
    float* to = PartialAt<kHeadSize>(args.states, blockIdx.x, args.heads, head);
    StorePartial<kHeadSize>(total, to, LaneCol<kHeadSize>(), 2);
  } else {
    uint16_t* out = args.out + (int64_t{blockIdx.x} * args.heads + head) * kHeadSize;
    StoreOutput(total, args.kv.value_scale, out + LaneCol<kHeadSize>(), 2);
  }
}

template <int kHeadSize>
BATON_KERNEL(kThreads)
FoldShards(BATON_ARGS FoldShardsArgs args) {
  const int64_t query = blockIdx.x * kWarps + Warp();
  if (query >= args.num_queries) return;
  LaneState<kHeadSize> total = FoldPartials<kHeadSize>(
      args.states + query * kPartialFloats<kHeadSize>, args.num_shards, args.num_queries);
  // A row of padding has no key on any rank.
  if (total.sum == 0) total.sum = 1;
  StoreOutput(total, args.value_scale, args.out + query * kHeadSize + LaneCol<kHeadSize>(), 2);
}

}  // namespace

void LoadFoldKernels() {
  Load(Merge<64>);
  Load(Merge<128>);
  Load(FoldShards<64>);
  Load(FoldShards<128>);
}

void LaunchAttentionMerge(const AttentionArgs& args, StreamRef stream) {
  const auto kernel = args.kv.head_size == 64 ? &Merge<64> : &Merge<128>;
  Launch(kernel, dim3(args.num_rows, CeilDiv(args.heads, kWarps)), kThreads, 0, stream, args);
}

void LaunchFoldShards(const FoldShardsArgs& args, StreamRef stream) {
  const auto kernel = args.head_size == 64 ? &FoldShards<64> : &FoldShards<128>;
  Launch(kernel, dim3(CeilDiv(args.num_queries, kWarps)), kThreads, 0, stream, args);
}

}  // namespace baton::gpu
