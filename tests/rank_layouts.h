// Nodes of several ranks, as cross-process tests start and find them.
#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

#include "backend/rank_layout.h"
#include "tests/harness/server.h"

namespace baton {

// The ranks share a GPU if there is only one.
std::vector<std::string> LayoutFlags(const RankLayout& layout);

// For a test's name, such as "t2_c2_i16".
std::string LayoutName(const RankLayout& layout);

// By rank, from the log of the node's latest run.
std::vector<pid_t> RankPids(TestServer& node);

// Until none of them runs. False if one does not end.
[[nodiscard]] bool AllEnd(const std::vector<pid_t>& pids);

}  // namespace baton
