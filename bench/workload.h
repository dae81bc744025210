// The requests of a benchmark. Each is made when it is sent: a trace's prompts would fill
// gigabytes.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "bench/client.h"
#include "bench/options.h"
#include "bench/prompt_maker.h"

namespace baton::bench {

// Measured runs are rounds 1, 2 and so on.
inline constexpr int kWarmUpRound = 0;

class Workload {
 public:
  virtual ~Workload() = default;

  // A pure function. Every round has the same lengths, and made-up prompts share no prefix with
  // those of another round, so that no run finds an earlier one in the server's cache. An `index`
  // past size() wraps around.
  virtual Request Make(int round, int index) const = 0;

  // The requests in the file, if there is one.
  virtual std::optional<int> size() const { return std::nullopt; }
  // [size()] seconds from the start, or empty if the requests have no times of their own.
  virtual std::vector<double> Times() const { return {}; }
};

absl::StatusOr<std::unique_ptr<Workload>> LoadWorkload(const WorkloadOptions& options,
                                                       const PromptMaker& maker);

}  // namespace baton::bench
