// Whole messages over a blocking stream socket between processes of one program. The calls wait
// without limit.
#pragma once

#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace baton {

absl::Status SendMessage(int socket, std::string_view message);
// UNAVAILABLE once the peer has closed its end.
absl::StatusOr<std::string> ReceiveMessage(int socket);

}  // namespace baton
