// A text's logprobs from a runner, to set against a golden's.
#pragma once

#include <vector>

#include "engine/runner.h"

namespace baton {

// The logprob of each token after the first, in steps of the given sizes. The last size repeats.
// An error of the runner ends the test.
std::vector<float> Score(Runner& runner, const std::vector<TokenId>& tokens,
                         const std::vector<int>& steps);

// The mean absolute difference between two lists of one length.
double MeanError(const std::vector<float>& logprobs, const std::vector<float>& expected);

}  // namespace baton
