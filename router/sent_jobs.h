// What a router has sent to one node and the node's reports do not show yet: the jobs' load, until
// a report counts them, and their prompts, until a report can have listed their blocks.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "router/prefix_index.h"

namespace baton {

class SentJobs {
 public:
  struct Load {
    int sequences = 0;
    int64_t queued_tokens = 0;
    int64_t held_tokens = 0;
  };

  // `prompt` may be null.
  void Add(const std::string& id, Load load, std::shared_ptr<const PromptKeys> prompt);

  // These do nothing about a job that is not here, or a second time.
  void OnArrived(std::string_view id);
  // The prompt is computed, so its blocks will be in the next report.
  void OnComputed(std::string_view id);
  void OnEnd(std::string_view id);

  // After the changes of each report have been applied to the node's index.
  void OnReport();

  const Load& unreported() const { return unreported_; }
  // The leading blocks of `prompt` that the node will have, given that it has `cached` now. Only
  // the latest few jobs count.
  int ExpectedBlocks(const PromptKeys& prompt, int cached) const;

 private:
  struct Expected {
    std::span<const BlockKey> keys;  // Those of `prompt`, one cache miss nearer.
    std::shared_ptr<const PromptKeys> prompt;
    std::string id;
    bool computed = false;
  };

  Load unreported_;  // The sum of `loads_`.
  std::vector<Expected> expected_;
  absl::flat_hash_map<std::string, Load> loads_;
};

}  // namespace baton
