#include "bench/workload.h"

#include <algorithm>
#include <cmath>
#include <string>
#include <utility>

#include "base/files/file.h"
#include "base/status.h"
#include "bench/draws.h"
#include "bench/lines.h"
#include "bench/mooncake.h"

namespace baton::bench {
namespace {

class RandomWorkload final : public Workload {
 public:
  RandomWorkload(WorkloadOptions options, const PromptMaker& maker)
      : options_(std::move(options)), maker_(maker) {}

  Request Make(int round, int index) const override {
    Draws draws(options_.seed, Draws::Purpose::kLengths, index);
    TokenIds symbols;
    maker_.Append(round, kPrefixName, options_.prefix_len, symbols);
    maker_.Append(round, index, Around(options_.input_len, draws), symbols);
    return {maker_.Finish(std::move(symbols)), Around(options_.output_len, draws)};
  }

 private:
  static constexpr int kPrefixName = -1;

  int Around(int length, Draws& draws) const {
    const int reach = std::min(static_cast<int>(length * options_.range_ratio), length - 1);
    return length - reach + draws.Below(2 * reach + 1);
  }

  const WorkloadOptions options_;
  const PromptMaker maker_;
};

class TextWorkload final : public Workload {
 public:
  TextWorkload(const std::vector<Line>& lines, int output_len) : output_len_(output_len) {
    prompts_.reserve(lines.size());
    for (const Line& line : lines) prompts_.emplace_back(line.text);
  }

  Request Make(int round, int index) const override {
    const char* lead = round == kWarmUpRound ? "Warm-up: " : "";
    return {lead + prompts_[index % prompts_.size()], output_len_};
  }

  std::optional<int> size() const override { return prompts_.size(); }

 private:
  std::vector<std::string> prompts_;
  const int output_len_;
};

class TraceWorkload final : public Workload {
 public:
  TraceWorkload(std::vector<MooncakeRequest> trace, double scale, const PromptMaker& maker)
      : trace_(std::move(trace)), block_size_(Scaled(kMooncakeBlockSize, scale)), maker_(maker) {}

  Request Make(int round, int index) const override {
    const MooncakeRequest& request = trace_[index % trace_.size()];
    const double scale = static_cast<double>(block_size_) / kMooncakeBlockSize;
    TokenIds symbols;
    for (const int block : request.blocks) maker_.Append(round, block, block_size_, symbols);
    symbols.resize(Scaled(request.input_length, scale));
    return {maker_.Finish(std::move(symbols)), Scaled(request.output_length, scale)};
  }

  std::optional<int> size() const override { return trace_.size(); }

  std::vector<double> Times() const override {
    std::vector<double> times(trace_.size());
    std::ranges::transform(trace_, times.begin(), &MooncakeRequest::seconds);
    return times;
  }

 private:
  static int Scaled(int length, double scale) { return std::max(1L, std::lround(length * scale)); }

  const std::vector<MooncakeRequest> trace_;
  const int block_size_;
  const PromptMaker maker_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Workload>> LoadWorkload(const WorkloadOptions& options,
                                                       const PromptMaker& maker) {
  if (options.dataset == Dataset::kRandom) return std::make_unique<RandomWorkload>(options, maker);
  ASSIGN_OR_RETURN(const MappedFile file, MappedFile::Open(options.path));
  if (options.dataset == Dataset::kText) {
    ASSIGN_OR_RETURN(const std::vector<Line> lines, SplitLines(file.bytes(), options.path));
    return std::make_unique<TextWorkload>(lines, options.output_len);
  }
  ASSIGN_OR_RETURN(std::vector<MooncakeRequest> trace, ParseMooncake(file.bytes(), options.path));
  return std::make_unique<TraceWorkload>(std::move(trace), options.trace_length_scale, maker);
}

}  // namespace baton::bench
