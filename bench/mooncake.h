// Request traces in Mooncake's format, which hold lengths and shared prefixes but no text.
#pragma once

#include <string_view>
#include <vector>

#include "absl/status/statusor.h"

namespace baton::bench {

inline constexpr int kMooncakeBlockSize = 512;

struct MooncakeRequest {
  double seconds = 0;
  int input_length = 0;
  int output_length = 0;
  // [blocks of the input, the last of which may be partial]. Equal numbers mean equal tokens. They
  // count up from 0 in the order of the file, whatever its ids.
  std::vector<int> blocks;
};

// Each line is an object with `timestamp` in milliseconds, `input_length`, `output_length` and
// `hash_ids`. The result is in order of time, from 0, and not empty. Errors name `source` and the
// line.
absl::StatusOr<std::vector<MooncakeRequest>> ParseMooncake(std::string_view text,
                                                           std::string_view source);

}  // namespace baton::bench
