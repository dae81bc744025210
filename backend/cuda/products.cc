#include "backend/cuda/products.h"

#include <algorithm>
#include <optional>
#include <span>
#include <utility>

#include "absl/log/log.h"
#include "absl/strings/str_join.h"
#include "backend/cuda/runtime.h"
#include "base/status.h"

namespace baton::gpu {
namespace {

// Up to this many rows, reading the weights bounds a product and the library's favourite can be
// several times too slow, so more candidates get more runs.
constexpr int kFewRows = 256;
// Candidates for this many rows often run fewer rows faster than their own candidates do.
constexpr int kBorrowFromRows = 64;

ProductKind KindOf(const MatMulArgs& args) {
  return {args.outputs, args.inputs, args.epilogue, args.fp8};
}

template <typename T>
void AddOnce(std::vector<T>& list, const T& value) {
  if (std::ranges::find(list, value) == list.end()) list.push_back(value);
}

// Tries algorithms on one kind of product: their speed on the real weights, and their bits on a
// probe. Half of the probe's sums cancel to 0 and leave only their rounding errors, so another
// order of adding shows even in one row of BF16, where ordinary sums would round it away.
class Trial {
 public:
  Trial(const Blas& blas, StreamRef stream, ProductKind kind, std::span<const void* const> weights)
      : blas_(blas), stream_(stream), kind_(kind), weights_(weights) {}

  std::vector<Algorithm> Candidates(int rows) const {
    // The library's fast kernels need rows that start at a multiple of 16 bytes.
    if (kind_.outputs % 8 != 0) return {};
    std::vector<Algorithm> candidates = blas_.Candidates(Args(rows), rows <= kFewRows ? 8 : 4);
    if (rows < kBorrowFromRows) {
      for (const Algorithm& borrowed : blas_.Candidates(Args(kBorrowFromRows), 8)) {
        AddOnce(candidates, borrowed);
      }
    }
    return candidates;
  }

  // Rows do not depend on each other, so one run of the in-order kernel serves every row count.
  absl::Status Prepare(int max_rows) {
    const size_t rows = max_rows;
    const int words = kind_.inputs / (kind_.fp8 ? 4 : 2);
    ASSIGN_OR_RETURN(operand_, NewRandom({nullptr, max_rows, words, /*cancel=*/false, kind_.fp8}));
    ASSIGN_OR_RETURN(probe_,
                     NewRandom({nullptr, kind_.outputs, words, /*cancel=*/true, kind_.fp8}));
    if (kind_.fp8) {
      ASSIGN_OR_RETURN(row_scales_, NewScales(max_rows));
      ASSIGN_OR_RETURN(probe_scales_, NewScales(kind_.outputs));
    }
    ASSIGN_OR_RETURN(out_, Allocate(rows * WordsPerRow() * sizeof(uint32_t), Memory::kDevice));
    ASSIGN_OR_RETURN(hashes_, Allocate(rows * sizeof(uint64_t), Memory::kDevice));
    ASSIGN_OR_RETURN(start_, NewEvent());
    ASSIGN_OR_RETURN(end_, NewEvent());
    FillOut(max_rows);
    LaunchInOrderMatMul(Args(max_rows), stream_);
    ASSIGN_OR_RETURN(expected_, HashOut(max_rows));
    return absl::OkStatus();
  }

  absl::StatusOr<std::optional<Algorithm>> Choose(int rows) {
    std::vector<std::pair<float, Algorithm>> timed;
    for (const Algorithm& candidate : Candidates(rows)) {
      // The first run loads the kernel, and shows whether it takes this size at all.
      if (!blas_.Launch(candidate, Args(rows), stream_).ok()) {
        TakeError().IgnoreError();
        continue;
      }
      ASSIGN_OR_RETURN(const float milliseconds, Time(candidate, rows));
      timed.emplace_back(milliseconds, candidate);
    }
    std::ranges::sort(timed);
    for (const auto& [milliseconds, candidate] : timed) {
      FillOut(rows);
      RETURN_IF_ERROR(blas_.Launch(candidate, Args(rows), stream_));
      ASSIGN_OR_RETURN(const std::vector<uint64_t> hashes, HashOut(rows));
      if (std::ranges::equal(hashes, std::span(expected_).first(rows))) return candidate;
    }
    return std::nullopt;
  }

 private:
  static uint32_t* Words(const Buffer& buffer) { return reinterpret_cast<uint32_t*>(buffer.get()); }

  absl::StatusOr<Buffer> NewRandom(FillArgs fill) const {
    ASSIGN_OR_RETURN(Buffer buffer,
                     Allocate(sizeof(uint32_t) * fill.num_rows * fill.cols, Memory::kDevice));
    fill.words = Words(buffer);
    LaunchFillRandom(fill, stream_);
    return buffer;
  }

  // Positive, as real ones are, and with long fractions, so that the order of scaling shows too.
  absl::StatusOr<Buffer> NewScales(int count) const {
    std::vector<float> scales(count);
    for (int i = 0; i < count; ++i) scales[i] = 1.0F / static_cast<float>(300 + i);
    ASSIGN_OR_RETURN(Buffer buffer, Allocate(count * sizeof(float), Memory::kDevice));
    Copy(buffer.get(), scales.data(), count * sizeof(float), stream_);
    RETURN_IF_ERROR(Synchronize(stream_));
    return buffer;
  }

  int WordsPerRow() const {
    return kind_.outputs / (kind_.epilogue == Epilogue::kStoreBf16 ? 2 : 1);
  }

  MatMulArgs Args(int rows) const {
    return {.operand = operand_.get(),
            .weights = probe_.get(),
            .out = out_.get(),
            .rows = rows,
            .outputs = kind_.outputs,
            .inputs = kind_.inputs,
            .epilogue = kind_.epilogue,
            .fp8 = kind_.fp8,
            .row_scales = reinterpret_cast<const float*>(row_scales_.get()),
            .weight_scales = reinterpret_cast<const float*>(probe_scales_.get())};
  }

  // Something to add to, and no trace of an earlier right answer.
  void FillOut(int rows) {
    LaunchFillRandom({Words(out_), rows, WordsPerRow(), /*cancel=*/false}, stream_);
  }

  absl::StatusOr<std::vector<uint64_t>> HashOut(int rows) {
    auto* on_device = reinterpret_cast<uint64_t*>(hashes_.get());
    LaunchHashRows({Words(out_), on_device, rows, WordsPerRow()}, stream_);
    std::vector<uint64_t> hashes(rows);
    Copy(hashes.data(), on_device, rows * sizeof(uint64_t), stream_);
    RETURN_IF_ERROR(Synchronize(stream_));
    return hashes;
  }

  // The best of a few bursts, because another process may share the GPU. Each run takes the next
  // layer's weights, which a step does not find in the cache either.
  absl::StatusOr<float> Time(const Algorithm& algorithm, int rows) {
    const int bursts = rows <= kFewRows ? 3 : 2;
    const int runs = rows <= kFewRows ? 3 : 1;
    MatMulArgs args = Args(rows);
    std::vector<float> times;
    for (int burst = 0; burst < bursts; ++burst) {
      Record(start_, stream_);
      for (int run = 0; run < runs; ++run) {
        args.weights = weights_[++last_matrix_ % weights_.size()];
        RETURN_IF_ERROR(blas_.Launch(algorithm, args, stream_));
      }
      Record(end_, stream_);
      ASSIGN_OR_RETURN(times.emplace_back(), MillisecondsBetween(start_, end_));
    }
    return std::ranges::min(times);
  }

  const Blas& blas_;
  StreamRef stream_;
  ProductKind kind_;
  std::span<const void* const> weights_;
  int last_matrix_ = 0;
  Buffer operand_ = NoBuffer();
  Buffer probe_ = NoBuffer();
  Buffer row_scales_ = NoBuffer();
  Buffer probe_scales_ = NoBuffer();
  Buffer out_ = NoBuffer();
  Buffer hashes_ = NoBuffer();
  Event start_;
  Event end_;
  std::vector<uint64_t> expected_;  // [max_rows]
};

}  // namespace

void Products::Expect(const MatMulArgs& args) {
  Usage& usage = usages_[KindOf(args)];
  AddOnce(usage.rows, args.rows);
  AddOnce(usage.weights, args.weights);
}

absl::Status Products::Tune() {
  for (auto& [kind, usage] : usages_) {
    Trial trial(blas_, stream_, kind, usage.weights);
    const auto has_candidates = [&](int rows) { return !trial.Candidates(rows).empty(); };
    if (std::ranges::none_of(usage.rows, has_candidates)) continue;
    RETURN_IF_ERROR(trial.Prepare(std::ranges::max(usage.rows)));
    std::vector<int> unmatched;
    for (const int rows : usage.rows) {
      ASSIGN_OR_RETURN(const std::optional<Algorithm> algorithm, trial.Choose(rows));
      if (algorithm) {
        usage.chosen[rows] = *algorithm;
      } else {
        unmatched.push_back(rows);
      }
    }
    LOG_IF(WARNING, !unmatched.empty())
        << "cuBLASLt has no in-order " << (kind.fp8 ? "FP8" : "BF16") << " product of "
        << kind.inputs << " inputs and " << kind.outputs << " outputs for "
        << absl::StrJoin(unmatched, ", ") << " rows; a slower kernel runs these";
  }
  return absl::OkStatus();
}

absl::Status Products::Launch(const MatMulArgs& args) const {
  if (const auto usage = usages_.find(KindOf(args)); usage != usages_.end()) {
    const ChosenAlgorithms& chosen = usage->second.chosen;
    if (const auto algorithm = chosen.find(args.rows); algorithm != chosen.end()) {
      return blas_.Launch(algorithm->second, args, stream_);
    }
  }
  LaunchInOrderMatMul(args, stream_);
  return absl::OkStatus();
}

}  // namespace baton::gpu
