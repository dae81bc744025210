#pragma once

#include <string_view>

#include "absl/status/statusor.h"
#include "text/jinja/value.h"

namespace baton::jinja {

// Python's json.loads() of a user's text: keys keep their order, and every key and string is the
// user's. Takes linear time. INVALID_ARGUMENT if it is no JSON, or is past the limits of budget.h.
absl::StatusOr<Value> FromJson(std::string_view json);

}  // namespace baton::jinja
