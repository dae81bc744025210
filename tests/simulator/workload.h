// Draws requests that share prefixes, differ in priority, and end in every way that a reply can.
#pragma once

#include <vector>

#include "router/prepared_request.h"
#include "tests/simulator/scenario.h"

namespace baton::sim {

class Workload {
 public:
  Workload(const Scenario& scenario, Random& random) : scenario_(scenario), random_(random) {}

  PreparedRequest Next();
  // One that every node has room for.
  PreparedRequest Probe() { return WithPrompt(DrawPrompt(4), 3); }

 private:
  std::vector<TokenId> DrawPrompt(int length);
  PreparedRequest WithPrompt(const std::vector<TokenId>& prompt, int max_tokens);

  const Scenario& scenario_;
  Random& random_;
  std::vector<std::vector<TokenId>> prompts_;
};

}  // namespace baton::sim
