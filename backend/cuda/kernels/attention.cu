// Causal attention over the paged pool: one algorithm for prompt rows and decode rows.
//
// A query's bits depend on nothing but itself and its keys, because
//   - tiles of keys and partitions start at absolute positions, or in a shard at local numbers;
//   - every partition starts from the empty state, and Fold() joins them from left to right,
//     whether one thread block walks them all or the merge kernel reads them back;
//   - keys that only the query's tile mates need get a weight of exactly 0 and leave its state as
//     it is, and keys that nobody needs are never read.
//
// An FP8 pool is widened to BF16 in shared memory, and then takes the same path.
#include "backend/cuda/kernels/softmax_state.h"

namespace baton::gpu {
namespace {

// Each warp takes 16 of a tile's queries.
constexpr int kWarps = kTileQueries / 16;
constexpr int kThreads = kWarps * kWarpSize;

// The queries of a tile, or the keys or values that they meet at one time.
template <int kHeadSize>
struct Slab {
  static constexpr int kRows = kTileKeys;
  static_assert(kTileQueries == kRows);

  // Eight elements from `col`. Their place puts the rows of an 8x8 matrix in different banks.
  BATON_DEVICE uint16_t* At(int row, int col) { return &elements[row][col ^ (8 * (row & 7))]; }

  uint16_t elements[kRows][kHeadSize];
};

template <int kHeadSize>
struct Slabs {
  Slab<kHeadSize> queries;
  // One of each is loaded while the other is used. From an FP8 pool, keys[1] is always the one that
  // is loaded, with a key and then its value in each row, and stage 0 the one that is used.
  Slab<kHeadSize> keys[2];
  Slab<kHeadSize> values[2];
};

BATON_DEVICE int StageOf(int first_key) { return first_key / kTileKeys & 1; }

// A slab is loaded in passes, with eight threads, one cache line wide, on each row.
constexpr int kPasses = kTileKeys * 8 / kThreads;
BATON_DEVICE int RowOfPass(int pass) { return (pass * kThreads + threadIdx.x) / 8; }

BATON_DEVICE int ColOfLine(int line) { return line + 8 * (threadIdx.x % 8); }

template <int kHeadSize>
BATON_DEVICE void LoadRow(Slab<kHeadSize>& slab, int row, const uint16_t* from, bool read) {
  BATON_UNROLL
  for (int line = 0; line < kHeadSize; line += 64) {
    const int col = ColOfLine(line);
    CopyAsync(slab.At(row, col), from + col, read);
  }
}

template <int kHeadSize>
BATON_DEVICE void LoadFp8Row(Slab<kHeadSize>& slab, int row, const Fp8* key, int value_offset,
                             bool read) {
  BATON_UNROLL
  for (int line = 0; line < kHeadSize; line += 64) {
    const int byte = 2 * ColOfLine(line);
    CopyAsync(slab.At(row, byte / 2), key + byte / kHeadSize * value_offset + byte % kHeadSize,
              read);
  }
}

struct alignas(16) Words4 {
  uint32_t at[4];
};

// Each thread widens just the bytes that it has loaded, so it may load the next ones at once.
template <int kHeadSize>
BATON_DEVICE void WidenKeys(Slabs<kHeadSize>& slabs) {
  BATON_UNROLL
  for (int pass = 0; pass < kPasses; ++pass) {
    const int row = RowOfPass(pass);
    BATON_UNROLL
    for (int line = 0; line < kHeadSize; line += 64) {
      const int byte = 2 * ColOfLine(line);
      const Words4 narrow = *reinterpret_cast<const Words4*>(slabs.keys[1].At(row, byte / 2));
      Slab<kHeadSize>& to = byte < kHeadSize ? slabs.keys[0] : slabs.values[0];
      BATON_UNROLL
      for (int half = 0; half < 2; ++half) {
        const uint32_t first = narrow.at[2 * half];
        const uint32_t second = narrow.at[2 * half + 1];
        *reinterpret_cast<Words4*>(to.At(row, byte % kHeadSize + 8 * half)) = {
            {WidenFp8s(first), WidenFp8s(first >> 16), WidenFp8s(second), WidenFp8s(second >> 16)}};
      }
    }
  }
}

struct Query {
  bool exists;
  int row;  // In the chunk.
  int head;
};

BATON_DEVICE Query QueryAt(const AttentionArgs& args, const AttentionTile& tile, int kv_head,
                           int index) {
  const int group = args.heads / args.kv.kv_heads;
  const int query = tile.first_query + index;
  return {index < tile.num_queries, query / group, kv_head * group + query % group};
}

// In the layout of Mma(), a thread has a share of two queries: `half` 0 and 1 of its warp's 16.
BATON_DEVICE int IndexOfHalf(int half) { return 16 * Warp() + 8 * half + Lane() / 4; }

template <int kHeadSize>
BATON_DEVICE void LoadQueries(const AttentionArgs& args, const AttentionTile& tile, int kv_head) {
  const int all_heads = args.heads + 2 * args.kv.kv_heads;
  BATON_UNROLL
  for (int pass = 0; pass < kPasses; ++pass) {
    const Query query = QueryAt(args, tile, kv_head, RowOfPass(pass));
    const int64_t head = int64_t{tile.first_row + query.row} * all_heads + query.head;
    const uint16_t* from = args.qkv + (query.exists ? head * kHeadSize : 0);
    LoadRow(Shared<Slabs<kHeadSize>>().queries, RowOfPass(pass), from, query.exists);
  }
}

template <int kHeadSize, bool kFp8>
BATON_DEVICE void LoadKeys(const AttentionArgs& args, const AttentionTile& tile, int kv_head,
                           int first_key) {
  const int block_shift = 31 - LeadingZeros(args.kv.block_size);
  // Looked up ahead of the copies, so that the look-ups overlap.
  BlockId blocks[kPasses];
  BATON_UNROLL
  for (int pass = 0; pass < kPasses; ++pass) {
    const int key = first_key + RowOfPass(pass);
    blocks[pass] = key < tile.end_key ? args.lists[tile.block_table + (key >> block_shift)] : 0;
  }
  auto& slabs = Shared<Slabs<kHeadSize>>();
  BATON_UNROLL
  for (int pass = 0; pass < kPasses; ++pass) {
    const int row = RowOfPass(pass);
    const bool needed = first_key + row < tile.end_key;
    if constexpr (kFp8) {
      const Fp8* from = KeyAt<Fp8>(args.kv, blocks[pass], kv_head, first_key + row);
      LoadFp8Row(slabs.keys[1], row, from, ValueOffset(args.kv), needed);
    } else {
      const uint16_t* from = KeyAt<uint16_t>(args.kv, blocks[pass], kv_head, first_key + row);
      LoadRow(slabs.keys[StageOf(first_key)], row, from, needed);
      LoadRow(slabs.values[StageOf(first_key)], row, from + ValueOffset(args.kv), needed);
    }
  }
  CommitCopies();
}

// A warp's 16 queries as they walk the keys. out[2 i + j] of a state is element 8 i + 2 t + j.
template <int kHeadSize>
class Walk {
 public:
  BATON_DEVICE Walk(const AttentionArgs& args, const AttentionTile& tile) {
    BATON_UNROLL
    for (int half = 0; half < 2; ++half) {
      const Query query = QueryAt(args, tile, 0, IndexOfHalf(half));
      num_keys_[half] = query.exists ? args.rows[tile.first_row + query.row].num_keys : 0;
      Clear(partition_[half]);
      Clear(total_[half]);
    }
  }

  BATON_DEVICE void AddKeys(int first_key, int stage, float scale) {
    auto& slabs = Shared<Slabs<kHeadSize>>();
    float scores[kTileKeys / 8][4] = {};
    Score(slabs.queries, slabs.keys[stage], scores);
    BATON_UNROLL
    for (int half = 0; half < 2; ++half) Weigh(half, first_key, scale, scores);
    AddValues(slabs.values[stage], scores);
  }

  BATON_DEVICE void EndPartition() {
    BATON_UNROLL
    for (int half = 0; half < 2; ++half) {
      partition_[half].sum = WarpReduce<4>(partition_[half].sum, Sum{});
      Fold(total_[half], partition_[half]);
      Clear(partition_[half]);
    }
  }

  BATON_DEVICE const State<kHeadSize / 4>& total(int half) const { return total_[half]; }

 private:
  static BATON_DEVICE void Score(Slab<kHeadSize>& queries, Slab<kHeadSize>& keys,
                                 float (&scores)[kTileKeys / 8][4]) {
    BATON_UNROLL
    for (int col = 0; col < kHeadSize; col += 16) {
      uint32_t a[4];
      LoadMatrices(a, queries.At(16 * Warp() + Lane() % 16, col + 8 * (Lane() / 16)));
      BATON_UNROLL
      for (int i = 0; i < kTileKeys / 16; ++i) {
        uint32_t b[4];
        LoadMatrices(b, keys.At(16 * i + Lane() % 16, col + 8 * (Lane() / 16)));
        Mma(scores[2 * i], a, b[0], b[2]);
        Mma(scores[2 * i + 1], a, b[1], b[3]);
      }
    }
  }

  // Turns one query's scores into weights, and rescales its state to their maximum. Until the
  // partition ends, `sum` holds this thread's keys alone.
  BATON_DEVICE void Weigh(int half, int first_key, float scale, float (&scores)[kTileKeys / 8][4]) {
    State<kHeadSize / 4>& state = partition_[half];
    const int visible = num_keys_[half] - first_key - 2 * (Lane() % 4);
    float max = state.max;
    BATON_UNROLL
    for (int i = 0; i < kTileKeys / 4; ++i) {
      float& score = scores[i / 2][2 * half + i % 2];
      score = 8 * (i / 2) + i % 2 < visible ? score * scale : kMinusInfinity;
      max = fmaxf(max, score);
    }
    max = WarpReduce<4>(max, Max{});
    const float rescale = Exp2(state.max - Shift(max));
    state.max = max;
    state.sum *= rescale;
    BATON_UNROLL
    for (float& out : state.out) out *= rescale;
    BATON_UNROLL
    for (int i = 0; i < kTileKeys / 4; ++i) {
      float& score = scores[i / 2][2 * half + i % 2];
      score = Exp2(score - Shift(max));
      state.sum += score;
    }
  }

  BATON_DEVICE void AddValues(Slab<kHeadSize>& values, const float (&weights)[kTileKeys / 8][4]) {
    BATON_UNROLL
    for (int k = 0; k < kTileKeys / 16; ++k) {
      uint32_t rounded[4];
      BATON_UNROLL
      for (int i = 0; i < 4; ++i) {
        const float* pair = &weights[2 * k + i / 2][2 * (i % 2)];
        rounded[i] = PackBf16(pair[0], pair[1]);
      }
      BATON_UNROLL
      for (int i = 0; i < kHeadSize / 16; ++i) {
        uint32_t b[4];
        LoadMatricesTransposed(b, values.At(16 * k + Lane() % 16, 16 * i + 8 * (Lane() / 16)));
        AddToOutput(4 * i, rounded, b[0], b[1]);
        AddToOutput(4 * i + 2, rounded, b[2], b[3]);
      }
    }
  }

  BATON_DEVICE void AddToOutput(int at, const uint32_t (&weights)[4], uint32_t b0, uint32_t b1) {
    float* upper = &partition_[0].out[at];
    float* lower = &partition_[1].out[at];
    float sums[4] = {upper[0], upper[1], lower[0], lower[1]};
    Mma(sums, weights, b0, b1);
    upper[0] = sums[0];
    upper[1] = sums[1];
    lower[0] = sums[2];
    lower[1] = sums[3];
  }

  int num_keys_[2];
  State<kHeadSize / 4> partition_[2];
  State<kHeadSize / 4> total_[2];
};

template <int kHeadSize>
BATON_DEVICE void StoreResult(const AttentionArgs& args, const AttentionTile& tile,
                              const Query& query, const State<kHeadSize / 4>& state) {
  const int col = 2 * (Lane() % 4);
  const int row = tile.first_row + query.row;
  const bool is_split = tile.partials_per_row > 0;
  if (!is_split && args.states == nullptr) {
    const int64_t head = int64_t{row} * args.heads + query.head;
    StoreOutput(state, args.kv.value_scale, args.out + head * kHeadSize + col, 8);
    return;
  }
  const int index = is_split ? tile.first_partial + query.row * tile.partials_per_row : row;
  float* partials = is_split ? args.partials : args.states;
  StorePartial<kHeadSize>(state, PartialAt<kHeadSize>(partials, index, args.heads, query.head), col,
                          8);
}

template <int kHeadSize, bool kFp8>
BATON_DEVICE void AttendTile(const AttentionArgs& args, const AttentionTile& tile, int kv_head) {
  LoadQueries<kHeadSize>(args, tile, kv_head);
  LoadKeys<kHeadSize, kFp8>(args, tile, kv_head, tile.first_key);
  Walk<kHeadSize> walk(args, tile);
  for (int key = tile.first_key; key < tile.end_key; key += kTileKeys) {
    WaitCopies<0>();
    SyncThreads();  // These keys have arrived, and every warp has left the ones before.
    const int next_key = key + kTileKeys;
    if constexpr (kFp8) WidenKeys(Shared<Slabs<kHeadSize>>());
    if (next_key < tile.end_key) LoadKeys<kHeadSize, kFp8>(args, tile, kv_head, next_key);
    if constexpr (kFp8) SyncThreads();
    if (16 * Warp() >= tile.num_queries) continue;  // A warp with no queries only loads.
    walk.AddKeys(key, kFp8 ? 0 : StageOf(key), args.scale);
    if (next_key % args.partition_size == 0 || next_key >= tile.end_key) walk.EndPartition();
  }
  BATON_UNROLL
  for (int half = 0; half < 2; ++half) {
    const Query query = QueryAt(args, tile, kv_head, IndexOfHalf(half));
    if (query.exists) StoreResult<kHeadSize>(args, tile, query, walk.total(half));
  }
  SyncThreads();  // The next tile's first load may land on the slabs just used.
}

template <int kHeadSize, bool kFp8>
BATON_KERNEL(kThreads)
Attention(BATON_ARGS AttentionArgs args) {
  for (int work = blockIdx.x; work < args.num_tiles * args.kv.kv_heads; work += gridDim.x) {
    const AttentionTile tile = args.tiles[work / args.kv.kv_heads];
    if (tile.num_queries == 0) return;
    AttendTile<kHeadSize, kFp8>(args, tile, work % args.kv.kv_heads);
  }
}

}  // namespace

void LoadAttentionKernels() {
  Load(Attention<64, false>, sizeof(Slabs<64>));
  Load(Attention<64, true>, sizeof(Slabs<64>));
  Load(Attention<128, false>, sizeof(Slabs<128>));
  Load(Attention<128, true>, sizeof(Slabs<128>));
}

void LaunchAttention(const AttentionArgs& args, int thread_blocks, StreamRef stream) {
  if (args.kv.head_size == 64) {
    const auto kernel = args.kv.fp8 ? &Attention<64, true> : &Attention<64, false>;
    Launch(kernel, dim3(thread_blocks), kThreads, sizeof(Slabs<64>), stream, args);
  } else {
    const auto kernel = args.kv.fp8 ? &Attention<128, true> : &Attention<128, false>;
    Launch(kernel, dim3(thread_blocks), kThreads, sizeof(Slabs<128>), stream, args);
  }
}

}  // namespace baton::gpu
