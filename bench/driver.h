// Carries out one run against a server.
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "bench/client.h"
#include "bench/plan.h"
#include "bench/workload.h"

namespace baton::bench {

// One request that was sent, and what came of it.
struct Exchange {
  std::optional<Deadline> due;  // If the run has arrival times.
  int prompt_ids = 0;           // 0 for text.
  int max_tokens = 0;
  Reply reply;

  // By the server's count. If it gave none: the ids sent, and a token for each chunk.
  Usage usage() const {
    return reply.usage.value_or(Usage{prompt_ids, static_cast<int>(reply.chunks.size())});
  }
};

struct Progress {
  int open = 0;
  int ended = 0;
  int failed = 0;  // Of those that ended.
};

// Returns the exchanges in the order sent. `go_on` is asked at least ten times a second. Once it
// says no, the open requests fail as "interrupted", and `client` is fit only to be destroyed.
std::vector<Exchange> Drive(const RunPlan& plan, const Workload& workload, Client& client,
                            const std::function<bool(const Progress&)>& go_on);

}  // namespace baton::bench
