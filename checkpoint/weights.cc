#include "checkpoint/weights.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_join.h"
#include "checkpoint/digest.h"

namespace baton {

std::string JoinTensorDigests(std::vector<std::string> lines) {
  std::ranges::sort(lines);
  return HexDigest(absl::StrJoin(lines, "\n"));
}

absl::StatusOr<WeightArray> Weights::Read(const std::string& name, const WeightShape& shape) const {
  Window whole{.rows = 1, .cols = 1};
  for (const int64_t size : shape) whole.rows *= std::exchange(whole.cols, static_cast<int>(size));
  return ReadWindow(name, shape, whole);
}

}  // namespace baton
