#include "tests/rank_layouts.h"

#include <algorithm>

#include "absl/strings/str_cat.h"

namespace baton {

std::vector<std::string> LayoutFlags(const RankLayout& layout) {
  return {absl::StrCat("--tensor-parallel-size=", layout.tensor),
          absl::StrCat("--context-parallel-size=", layout.context),
          absl::StrCat("--cp-kv-cache-interleave-size=", layout.interleave), "--ranks-share-gpus"};
}

std::string LayoutName(const RankLayout& layout) {
  return absl::StrCat("t", layout.tensor, "_c", layout.context, "_i", layout.interleave);
}

std::vector<pid_t> RankPids(TestServer& node) {
  const std::string log = node.process().Output();
  std::vector<pid_t> pids = {node.pid()};
  while (true) {
    const std::string label = absl::StrCat("rank ", pids.size(), " is pid ");
    const size_t at = log.find(label);
    if (at == std::string::npos) return pids;
    pids.push_back(std::stoi(log.substr(at + label.size())));
  }
}

bool AllEnd(const std::vector<pid_t>& pids) {
  return Eventually([&] { return std::ranges::none_of(pids, IsAlive); });
}

}  // namespace baton
