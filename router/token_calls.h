// The calls between text and token ids, which need no node. They take as long as their input is, so
// they are for worker threads. Errors name the field.
#pragma once

#include <cstddef>

#include "absl/status/statusor.h"
#include "baton/v1/inference.pb.h"
#include "router/served_model.h"

namespace baton {

// A token may spell a hundred times its own size.
inline constexpr size_t kMaxDetokenizedBytes = 64 << 20;

// A text may be longer than the context: clients ask in order to cut it.
absl::StatusOr<v1::TokenizeResponse> TokenizeFor(const v1::TokenizeRequest& request,
                                                 const ServedModel& model);

absl::StatusOr<v1::DetokenizeResponse> DetokenizeFor(const v1::DetokenizeRequest& request,
                                                     const ServedModel& model);

}  // namespace baton
