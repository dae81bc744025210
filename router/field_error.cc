#include "router/field_error.h"

#include "absl/strings/cord.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"

namespace baton {
namespace {

constexpr std::string_view kPayload = "baton/field";
constexpr std::string_view kContextPayload = "baton/context";
// A chat template's error may quote a whole message, and gRPC drops a status past 8 KiB.
constexpr size_t kMaxProblemBytes = 1000;

}  // namespace

absl::Status FieldError(std::string_view field, std::string_view problem, absl::StatusCode code) {
  absl::Status error(code, absl::StrCat(field, ": ", problem.substr(0, kMaxProblemBytes)));
  error.SetPayload(kPayload, absl::Cord(field));
  return error;
}

absl::Status AsFieldError(const absl::Status& error) {
  const std::pair<std::string_view, std::string_view> parts =
      absl::StrSplit(error.message(), absl::MaxSplits(": ", 1));
  return FieldError(parts.first.substr(0, kMaxProblemBytes), parts.second, error.code());
}

absl::Status ContextError(std::string_view field, std::string_view problem) {
  absl::Status error = FieldError(field, problem);
  error.SetPayload(kContextPayload, absl::Cord());
  return error;
}

bool IsContextError(const absl::Status& error) {
  return error.GetPayload(kContextPayload).has_value();
}

absl::Status Require(bool holds, std::string_view field, std::string_view rule) {
  return holds ? absl::OkStatus() : FieldError(field, absl::StrCat("must be ", rule));
}

absl::Status RenameField(const absl::Status& error, std::string_view field) {
  const std::string_view problem = error.message().substr(FieldOf(error)->size() + 2);
  return IsContextError(error) ? ContextError(field, problem)
                               : FieldError(field, problem, error.code());
}

std::optional<std::string> FieldOf(const absl::Status& error) {
  const std::optional<absl::Cord> field = error.GetPayload(kPayload);
  return field ? std::optional(std::string(*field)) : std::nullopt;
}

}  // namespace baton
