#pragma once

#include "absl/status/status.h"
#include "base/files/temp_folder.h"

namespace baton {

// Writes the `mimo` fixture with 4 heads in place of 2, and with 4, 1 or 2 KV heads by layer. The
// further heads are copies, so it computes the same function and keeps its trained MTP head.
absl::Status WriteWideMimo(const TempFolder& folder);

}  // namespace baton
