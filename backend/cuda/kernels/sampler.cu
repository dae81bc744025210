// The sampler of sampling.h, one thread block for each row. Nothing is sorted: top-k and top-p find
// their thresholds by radix select over integer sums, which no order of the threads can change.
#include "backend/cuda/kernels/common.h"
#include "backend/sampling_math.h"

namespace baton::gpu {
namespace {

constexpr int kThreads = kMaxThreads;
constexpr int kDigitBits = 8;
constexpr int kBins = 1 << kDigitBits;

struct Scratch {
  ReduceScratch reduce;
  // A histogram of 64-bit sums from 32-bit atomics. Each lane adds to a word of its own, because
  // most logits share their first digit.
  uint32_t low_words[kBins][kWarpSize];
  uint32_t carries[kBins];
  uint64_t bins[kBins];
  uint64_t next_target;
  uint32_t digit;
};

// Unsigned keys in the order of their floats.
BATON_DEVICE uint32_t KeyOf(float value) {
  const uint32_t bits = BitsOf(value + 0.0F);  // Both zeros have one key.
  return bits >> 31 ? ~bits : bits | 0x80000000U;
}
BATON_DEVICE float ValueOfKey(uint32_t key) { return FloatOf(key >> 31 ? key << 1 >> 1 : ~key); }

// Ranks are in the order of their values, and among equals the lower id ranks higher. None is 0.
BATON_DEVICE uint64_t RankOf(float value, TokenId token) {
  return uint64_t{KeyOf(value)} << 32 | ~static_cast<uint32_t>(token);
}
BATON_DEVICE float ValueOf(uint64_t rank) { return ValueOfKey(static_cast<uint32_t>(rank >> 32)); }
BATON_DEVICE TokenId TokenOf(uint64_t rank) {
  return static_cast<TokenId>(~static_cast<uint32_t>(rank));
}

// value - max, also where both are infinite.
BATON_DEVICE float Below(float value, float max) { return value == max ? 0 : value - max; }

// One row of logits, with NaN as minus infinity.
struct Row {
  const float* logits;
  int size;
  const uint32_t* mask = nullptr;  // If set, ForEach() leaves out the tokens whose bit is 0.

  BATON_DEVICE bool Has(TokenId token) const {
    return token < size && (mask == nullptr || (mask[token / 32] >> (token % 32) & 1) != 0);
  }
  BATON_DEVICE float At(TokenId token) const { return fmaxf(logits[token], kMinusInfinity); }

  // Calls visit(value, token) for this thread's share of the row.
  template <typename Visit>
  BATON_DEVICE void ForEach(Visit visit) const {
    constexpr int kAhead = 8;  // Loads that overlap.
    for (int first = threadIdx.x; first < size; first += kAhead * kThreads) {
      float loaded[kAhead];
      BATON_UNROLL
      for (int i = 0; i < kAhead; ++i) {
        loaded[i] = first + i * kThreads < size ? At(first + i * kThreads) : 0;
      }
      BATON_UNROLL
      for (int i = 0; i < kAhead; ++i) {
        if (Has(first + i * kThreads)) visit(loaded[i], first + i * kThreads);
      }
    }
  }
};

// The highest rank under `limit`.
BATON_DEVICE uint64_t TopRank(const Row& row, uint64_t limit = UINT64_MAX) {
  uint64_t top = 0;
  row.ForEach([&](float value, TokenId token) {
    const uint64_t rank = RankOf(value, token);
    if (rank < limit && rank > top) top = rank;
  });
  return BlockReduce(top, Max{}, Shared<Scratch>().reduce);
}

// Sets scratch.bins to the weight of each digit at `shift`, over the values that are at least
// `floor` and whose keys start with the higher digits of `prefix`.
template <typename Weigh>
BATON_DEVICE void FillBins(const Row& row, float floor, uint32_t prefix, int shift, Weigh weigh) {
  Scratch& scratch = Shared<Scratch>();
  const int bin = threadIdx.x;
  for (int i = Warp(); i < kBins; i += kThreads / kWarpSize) scratch.low_words[i][Lane()] = 0;
  if (bin < kBins) scratch.carries[bin] = 0;
  SyncThreads();
  row.ForEach([&](float value, TokenId) {
    const uint32_t digit = (KeyOf(value) ^ prefix) >> shift;
    if (digit >= kBins || value < floor) return;
    const uint32_t weight = weigh(value);
    const uint32_t before = AtomicAdd(&scratch.low_words[digit][Lane()], weight);
    if (before + weight < before) AtomicAdd(&scratch.carries[digit], 1);
  });
  SyncThreads();
  if (bin < kBins) {
    uint64_t sum = uint64_t{scratch.carries[bin]} << 32;
    BATON_UNROLL_BY_4
    for (int i = 0; i < kWarpSize; ++i) sum += scratch.low_words[bin][(bin + i) % kWarpSize];
    scratch.bins[bin] = sum;
  }
  SyncThreads();
}

// The largest value such that it and all larger ones weigh at least target_of(the total weight).
// Only values from `floor` up count, and they must weigh something.
template <typename Weigh, typename TargetOf>
BATON_DEVICE float Threshold(const Row& row, float floor, Weigh weigh, TargetOf target_of) {
  Scratch& scratch = Shared<Scratch>();
  const int bin = threadIdx.x;
  uint32_t prefix = 0;
  uint64_t target = 0;
  for (int shift = 32 - kDigitBits; shift >= 0; shift -= kDigitBits) {
    FillBins(row, floor, prefix, shift, weigh);
    if (bin < kBins) {
      uint64_t total = 0;
      uint64_t above = 0;
      BATON_UNROLL_BY_4
      for (int i = 0; i < kBins; ++i) {
        total += scratch.bins[i];
        if (i > bin) above += scratch.bins[i];
      }
      if (shift == 32 - kDigitBits) target = Max{}(target_of(total), uint64_t{1});
      if (target > total) target = total;
      if (above < target && target <= above + scratch.bins[bin]) {
        scratch.digit = bin;
        scratch.next_target = target - above;
      }
    }
    SyncThreads();
    prefix |= scratch.digit << shift;
    target = scratch.next_target;
  }
  return ValueOfKey(prefix);
}

// A value after the temperature. The largest gets 0, so that a tiny temperature overflows nothing.
BATON_DEVICE float Tempered(float value, float max, const SamplingParams& params) {
  return Below(value, max) / params.temperature;
}

// The smallest value that min-p, top-k and top-p keep.
BATON_DEVICE float Floor(const Row& row, float max, const SamplingParams& params) {
  float floor = kMinusInfinity;
  if (params.min_p > 0) floor = fminf(fmaf(params.temperature, logf(params.min_p), max), max);
  if (params.top_k > 0 && params.top_k < row.size) {
    const auto count = static_cast<uint64_t>(params.top_k);
    floor = Threshold(row, floor, [](float) { return 1U; }, [=](uint64_t) { return count; });
  }
  if (params.top_p < 1) {
    const double share = params.top_p;
    floor = Threshold(
        row, floor,
        [&](float value) {
          const float weight = Exp2(kLog2E * Tempered(value, max, params));
          return static_cast<uint32_t>(fmaf(weight, 0x1p31F, 0.5F));
        },
        [=](uint64_t total) {
          return static_cast<uint64_t>(ceil(share * static_cast<double>(total)));
        });
  }
  return floor;
}

BATON_DEVICE TokenId Draw(const Row& row, const SamplingParams params, int position) {
  const uint64_t top = TopRank(row);
  if (params.temperature == 0) return TokenOf(top);
  const float max = ValueOf(top);
  const float floor = Floor(row, max, params);
  const uint64_t key = NoiseKey(params.seed, params.choice, position);
  const float to_beat = GumbelNoise(key, TokenOf(top));
  uint64_t best = 0;
  row.ForEach([&](float value, TokenId token) {
    if (value < floor) return;
    const float score = Tempered(value, max, params);
    const uint32_t bits = NoiseBits(key, token);
    // The noise is below -log(Uniform(bits)), which spares most tokens their two logarithms.
    if (score + 0.7F * static_cast<float>(LeadingZeros(bits) + 1) < to_beat) return;
    best = Max{}(best, RankOf(score + Gumbel(bits), token));
  });
  return TokenOf(BlockReduce(best, Max{}, Shared<Scratch>().reduce));
}

// Penalises in place, and keeps each old logit where its bias was until the token is chosen.
BATON_DEVICE TokenId Choose(float* logits, int size, const SampleInfo& sample, SeenToken* seen) {
  for (int i = threadIdx.x; i < sample.num_seen; i += kThreads) {
    const float logit = logits[seen[i].token];
    logits[seen[i].token] = Penalize(logit, seen[i], sample.params);
    seen[i].bias = logit;
  }
  SyncThreads();
  const auto* mask = reinterpret_cast<const uint32_t*>(seen + sample.num_seen);
  const TokenId token =
      Draw({logits, size, sample.has_mask ? mask : nullptr}, sample.params, sample.position);
  for (int i = threadIdx.x; i < sample.num_seen; i += kThreads)
    logits[seen[i].token] = seen[i].bias;
  SyncThreads();
  return token;
}

BATON_DEVICE void WriteLogprobs(const Row& row, TokenId token, int top_logprobs, Sample& out) {
  uint64_t rank = TopRank(row);
  const float max = ValueOf(rank);
  float sum = 0;
  row.ForEach([&](float value, TokenId) { sum += expf(Below(value, max)); });
  const float log_sum = logf(BlockReduce(sum, Sum{}, Shared<Scratch>().reduce));
  const int num_top = top_logprobs < row.size ? top_logprobs : row.size;
  if (threadIdx.x == 0) {
    out.logprob = Below(row.At(token), max) - log_sum;
    out.num_top = num_top;
  }
  for (int i = 0; i < num_top; ++i) {
    if (i > 0) rank = TopRank(row, rank);
    if (threadIdx.x == 0) out.top[i] = {TokenOf(rank), Below(ValueOf(rank), max) - log_sum};
  }
}

BATON_KERNEL(kThreads) Sampler(BATON_ARGS SamplerArgs args) {
  const SampleInfo& sample = args.samples[blockIdx.x];
  if (!sample.wanted) return;
  float* logits = args.logits + int64_t{blockIdx.x} * args.vocab_size;
  auto* seen = reinterpret_cast<SeenToken*>(args.lists + sample.seen);
  const TokenId token = sample.given_token != kNoToken
                            ? sample.given_token
                            : Choose(logits, args.vocab_size, sample, seen);
  Sample& out = args.out[blockIdx.x];
  if (threadIdx.x == 0) {
    out.token = token;
    out.logprob = 0;
    out.num_top = 0;
    for (TokenLogprob& top : out.top) top = {0, 0};
  }
  if (sample.params.logprobs) {
    WriteLogprobs({logits, args.vocab_size}, token, sample.params.top_logprobs, out);
  }
}

}  // namespace

void LoadSamplerKernel() { Load(Sampler, sizeof(Scratch)); }

void LaunchSampler(const SamplerArgs& args, StreamRef stream) {
  Launch(Sampler, dim3(args.num_samples), kThreads, sizeof(Scratch), stream, args);
}

}  // namespace baton::gpu
