// The ceiling of a KV link over NCCL: one ncclSend between two processes that do nothing else, on
// a communicator like the link's.
#pragma once

#include <cstddef>
#include <span>
#include <string>

#include "absl/status/statusor.h"
#include "base/child.h"

namespace baton {

// For main(). If BareNcclSeconds() has started this process, plays its end and exits.
void RunIfBareNcclEnd(std::span<const std::string> arguments);

// The best of a few sends. Each end runs this program in its environment.
absl::StatusOr<double> BareNcclSeconds(size_t bytes, const Environment& sender,
                                       const Environment& receiver);

}  // namespace baton
