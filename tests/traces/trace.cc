#include "tests/traces/trace.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <nlohmann/json.hpp>
#include <numbers>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "base/files/file.h"
#include "base/files/json_file.h"
#include "base/status.h"

namespace baton {
namespace {

// A copy's number goes above these bits of a key.
constexpr int kIdBits = 40;

absl::StatusOr<int64_t> Integer(const nlohmann::json& value, std::string_view name, int64_t least,
                                int64_t most) {
  if (value.is_number_integer() && value >= least && value <= most) return value.get<int64_t>();
  return absl::InvalidArgumentError(
      absl::StrCat(name, " must be an integer from ", least, " to ", most));
}

absl::StatusOr<TraceRequest> ParseRequest(nlohmann::json line, int max_tokens) {
  TraceRequest request;
  if (!line["timestamp"].is_number()) {
    return absl::InvalidArgumentError("timestamp must be a number of milliseconds");
  }
  request.seconds = line["timestamp"].get<double>() / 1000;
  ASSIGN_OR_RETURN(request.prompt_tokens,
                   Integer(line["input_length"], "input_length", 1, max_tokens - 1));
  ASSIGN_OR_RETURN(request.output_tokens, Integer(line["output_length"], "output_length", 1,
                                                  max_tokens - request.prompt_tokens));
  const nlohmann::json& ids = line["hash_ids"];
  request.keys.resize(request.prompt_tokens / kTraceBlockSize);
  if (!ids.is_array() || ids.size() < request.keys.size()) {
    return absl::InvalidArgumentError(
        absl::StrCat("hash_ids must list an id for each ", kTraceBlockSize, " tokens of input"));
  }
  for (int i = 0; i < request.keys.size(); ++i) {
    ASSIGN_OR_RETURN(request.keys[i],
                     Integer(ids[i], "each of hash_ids", 0, (int64_t{1} << kIdBits) - 1));
  }
  std::vector<BlockKey> sorted = request.keys;
  std::ranges::sort(sorted);
  if (std::ranges::adjacent_find(sorted) != sorted.end()) {
    return absl::InvalidArgumentError("hash_ids repeats an id, but each names a whole prefix");
  }
  return request;
}

// In [0, 1), and the same for every turn of a conversation. The first block is a system prompt, so
// the second one names the conversation.
double ConversationDraw(const TraceRequest& request) {
  const double name = request.keys.size() > 1 ? request.keys[1] : request.prompt_tokens;
  return std::fmod(name * std::numbers::phi, 1);
}

}  // namespace

std::vector<BlockHash> TraceRequest::Hashes() const {
  std::vector<BlockHash> hashes(keys.size());
  for (int i = 0; i < keys.size(); ++i) std::memcpy(hashes[i].data(), &keys[i], sizeof(BlockKey));
  return hashes;
}

absl::StatusOr<Trace> ParseTrace(std::string_view text, std::string_view source, int max_tokens) {
  Trace trace;
  int number = 0;
  for (const std::string_view line : absl::StrSplit(text, '\n')) {
    ++number;
    if (absl::StripAsciiWhitespace(line).empty()) continue;
    const std::string place = absl::StrCat(source, ", line ", number);
    ASSIGN_OR_RETURN(nlohmann::json object, ParseJsonObject(line, place));
    absl::StatusOr<TraceRequest> request = ParseRequest(std::move(object), max_tokens);
    RETURN_IF_ERROR(Annotate(request.status(), place));
    trace.push_back(*std::move(request));
  }
  std::ranges::stable_sort(trace, {}, &TraceRequest::seconds);
  if (trace.empty() || trace.front().seconds == trace.back().seconds) {
    return absl::InvalidArgumentError(absl::StrCat(source, " needs requests at two or more times"));
  }
  const double start = trace.front().seconds;
  for (TraceRequest& request : trace) request.seconds -= start;
  return trace;
}

absl::StatusOr<Trace> ReadTrace(const std::string& path, int max_tokens) {
  ASSIGN_OR_RETURN(const std::string text, ReadFile(path));
  return ParseTrace(text, path, max_tokens);
}

Trace Overlay(const Trace& trace, double copies, double seconds) {
  const double period = trace.back().seconds * (1 + 1.0 / trace.size());
  Trace overlay;
  for (int copy = 0; copy < copies; ++copy) {
    // Multiples of the golden ratio spread evenly, and stay put when more copies are added.
    const double shift = std::fmod(copy * std::numbers::phi, 1) * period;
    for (const TraceRequest& request : trace) {
      const double at = std::fmod(request.seconds + shift, period);
      if (at >= seconds || ConversationDraw(request) >= copies - copy) continue;
      overlay.push_back(request);
      overlay.back().seconds = at;
      for (BlockKey& key : overlay.back().keys) key |= static_cast<BlockKey>(copy) << kIdBits;
    }
  }
  std::ranges::stable_sort(overlay, {}, &TraceRequest::seconds);
  return overlay;
}

}  // namespace baton
