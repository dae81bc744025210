#include "ranks/vigil.h"

#include <algorithm>
#include <numeric>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace baton {

Duration Vigil::Count::Update(uint64_t now) {
  return age = std::exchange(value, now) == now ? age + kTick : Duration();
}

Vigil::Vigil(Board board) : board_(std::move(board)), beats_(board_.size()) {}

absl::Status Vigil::CheckAlive(int rank) {
  const uint64_t beats = board_[rank].beats();
  const Duration limit = beats == 0 ? kStartLimit : kSilenceLimit;
  if (beats_[rank].Update(beats) < limit) return absl::OkStatus();
  return absl::DeadlineExceededError(
      absl::StrCat("rank ", rank, " has shown no sign of life for ", ToSeconds(limit), " s"));
}

absl::Status Vigil::CheckJoined() {
  int joined = 0;
  for (int rank = 0; rank < board_.size(); ++rank) joined += board_[rank].joined() ? 1 : 0;
  if (joined < board_.size()) joining_ += kTick;
  if (joining_ < kJoinLimit) return absl::OkStatus();
  return absl::DeadlineExceededError(absl::StrCat(
      "the ranks have not reached each other in ", ToSeconds(kJoinLimit),
      " s. NCCL_DEBUG=INFO shows where they wait, and NCCL_P2P_DISABLE=1 avoids direct copies"));
}

absl::Status Vigil::CheckProgress(bool in_step, Duration limit) {
  std::vector<uint64_t> counts(board_.size());
  for (int rank = 0; rank < board_.size(); ++rank) counts[rank] = board_[rank].progress();
  if (!in_step) progress_.age = {};
  limit = std::max(limit, kSilenceLimit + 10 * kTick);
  if (progress_.Update(std::reduce(counts.begin(), counts.end())) < limit) return absl::OkStatus();

  const uint64_t lowest = std::ranges::min(counts);
  std::vector<int> behind;
  for (int rank = 0; rank < board_.size(); ++rank) {
    if (counts[rank] == lowest) behind.push_back(rank);
  }
  std::string error = absl::StrCat("a step has made no progress for ", ToSeconds(limit), " s");
  if (behind.size() < counts.size()) {
    absl::StrAppend(&error, ", and waits for rank ", absl::StrJoin(behind, " or "));
  }
  return absl::DeadlineExceededError(error);
}

}  // namespace baton
