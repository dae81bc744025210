#include "tests/scoring.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>

namespace baton {

std::vector<float> Score(Runner& runner, const std::vector<TokenId>& tokens,
                         const std::vector<int>& steps) {
  const int positions = static_cast<int>(tokens.size()) - 1;
  std::vector<float> logprobs;
  for (size_t step = 0; logprobs.size() < positions; ++step) {
    const int first = static_cast<int>(logprobs.size());
    const int rows = std::min(steps[std::min(step, steps.size() - 1)], positions - first);
    std::vector<BlockId> blocks((first + rows - 1) / runner.options().block_size + 1);
    std::iota(blocks.begin(), blocks.end(), 1);
    Batch batch{.tokens = {&tokens[first], &tokens[first + rows]},
                .chunks = {{0, rows, first, blocks}}};
    for (int row = 0; row < rows; ++row) {
      batch.samples.push_back({.row = row,
                               .position = first + row + 1,
                               .params = {.logprobs = true},
                               .given_token = tokens[first + row + 1]});
    }
    runner.Launch(batch, nullptr);
    const std::vector<Sample> samples = runner.Wait().value();
    for (const Sample& sample : samples) logprobs.push_back(sample.logprob);
  }
  return logprobs;
}

double MeanError(const std::vector<float>& logprobs, const std::vector<float>& expected) {
  const auto distance = [](double a, double b) { return std::abs(a - b); };
  return std::transform_reduce(logprobs.begin(), logprobs.end(), expected.begin(), 0.0, std::plus(),
                               distance) /
         logprobs.size();
}

}  // namespace baton
