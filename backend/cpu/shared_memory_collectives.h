// Collectives between the processes, or threads, of one host.
#pragma once

#include <memory>

#include "absl/status/statusor.h"
#include "backend/collectives.h"
#include "backend/rank_layout.h"

namespace baton {

// Returns the descriptor of the memory where that layout's ranks meet. It has no name, so it goes
// with its last user. It is closed on exec, and the caller owns it.
absl::StatusOr<int> NewMeetingMemory(const RankLayout& layout);

// Each rank joins once, without waiting, and may then close `memory`.
absl::StatusOr<std::unique_ptr<Collectives>> JoinSharedMemoryCollectives(int memory,
                                                                         const RankLayout& layout,
                                                                         int rank);

}  // namespace baton
