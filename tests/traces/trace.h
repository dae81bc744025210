// Request traces in Mooncake's format, and heavier loads made of copies of one.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "base/block_hash.h"

namespace baton {

inline constexpr int kTraceBlockSize = 512;

struct TraceRequest {
  double seconds = 0;
  int prompt_tokens = 0;
  int output_tokens = 0;
  // [whole blocks of the prompt]. Equal keys mean equal prefixes.
  std::vector<BlockKey> keys;

  // As a BlockPool takes them.
  std::vector<BlockHash> Hashes() const;
};

// In order of time, from 0.
using Trace = std::vector<TraceRequest>;

// Each line is an object with `timestamp` in milliseconds, `input_length`, `output_length` and
// `hash_ids`. Errors name `source` and the line.
absl::StatusOr<Trace> ParseTrace(std::string_view text, std::string_view source, int max_tokens);
absl::StatusOr<Trace> ReadTrace(const std::string& path, int max_tokens);

// The first `seconds` of `copies` copies of a trace, which share no key. Each starts at another
// point of the trace and wraps around, at most once. A fraction of a copy has that share of the
// conversations, each of them whole.
Trace Overlay(const Trace& trace, double copies, double seconds);

}  // namespace baton
