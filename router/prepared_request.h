// From a client's request to a job for a node: validation, defaults and tokenizing.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "baton/internal/v1/node.pb.h"
#include "baton/v1/inference.pb.h"
#include "router/prefix_index.h"
#include "router/served_model.h"

namespace baton {

inline constexpr int kMaxStopStrings = 64;
inline constexpr int kMaxStopBytes = 1024;
inline constexpr int kMaxRequestIdBytes = 256;

struct PreparedRequest {
  std::string request_id;
  // `max_tokens` is 0 if the client gave none, until FitToContext().
  wire::Job job;
  std::vector<std::string> stop;
  bool return_metrics = false;
  bool chat = false;
  int default_max_tokens = 0;              // See Caller.
  std::shared_ptr<const PromptKeys> keys;  // For placement. May be null.
};

// The random numbers that one request may need.
struct Draw {
  uint64_t id = 0;
  uint64_t seed = 0;
};

// Takes as long as the prompt is, so it is not for the loop's thread. Errors name the field.
absl::StatusOr<PreparedRequest> Prepare(const v1::GenerateRequest& request,
                                        const ServedModel& model, Draw draw);

// Checks that the prompt and `max_tokens` fit in the context, and fills in a missing `max_tokens`:
// up to `shared_model_len`, if the prompt is shorter than that.
absl::Status FitToContext(int max_model_len, PreparedRequest& request, int shared_model_len = 0);

}  // namespace baton
