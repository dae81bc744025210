// Errors about one field of a request.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "absl/status/status.h"

namespace baton {

// Reads "<field>: <problem>", and remembers the field for OpenAI's `param`.
absl::Status FieldError(std::string_view field, std::string_view problem,
                        absl::StatusCode code = absl::StatusCode::kInvalidArgument);

// For an error from elsewhere whose message already reads so.
absl::Status AsFieldError(const absl::Status& error);

// A FieldError() of a request that is too long for the context. Clients cut their history on it.
absl::Status ContextError(std::string_view field, std::string_view problem);
bool IsContextError(const absl::Status& error);

// OK if `holds`, and otherwise "<field>: must be <rule>".
absl::Status Require(bool holds, std::string_view field, std::string_view rule);

// The field that FieldError() was given.
std::optional<std::string> FieldOf(const absl::Status& error);

// The same error about `field`. Only for one that has a field.
absl::Status RenameField(const absl::Status& error, std::string_view field);

}  // namespace baton
