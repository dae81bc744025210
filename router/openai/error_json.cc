#include "router/openai/error_json.h"

#include <optional>

#include "absl/strings/str_cat.h"
#include "router/field_error.h"
#include "router/openai/reply_json.h"
#include "text/json_text.h"

namespace baton {
namespace {

int HttpStatus(absl::StatusCode code) {
  switch (code) {
    case absl::StatusCode::kInvalidArgument:
      return 400;
    case absl::StatusCode::kNotFound:
      return 404;
    case absl::StatusCode::kResourceExhausted:
      return 429;
    case absl::StatusCode::kUnavailable:
      return 503;
    default:
      return 500;
  }
}

// `param` and `code` are JSON.
HttpResponse Error(int status, std::string_view message, std::string_view param,
                   std::string_view code) {
  const char* type = status >= 500   ? "server_error"
                     : status == 429 ? "rate_limit_error"
                                     : "invalid_request_error";
  HttpResponse response = {
      status, "application/json",
      absl::StrCat(R"({"error":{"message":)", JsonString(message), R"(,"type":")", type,
                   R"(","param":)", param, R"(,"code":)", code, "}}")};
  if (status == 429 || status == 503) response.headers.emplace_back("Retry-After", "1");
  return response;
}

}  // namespace

HttpResponse ErrorResponse(const absl::Status& error) {
  const std::optional<std::string> field = FieldOf(error);
  const char* code = IsContextError(error)              ? R"("context_length_exceeded")"
                     : absl::IsNotFound(error) && field ? R"("model_not_found")"
                                                        : "null";
  return Error(HttpStatus(error.code()), error.message(), field ? JsonString(*field) : "null",
               code);
}

HttpResponse RefusalResponse(int status, std::string_view message) {
  return Error(status, message, "null", status == 401 ? R"("invalid_api_key")" : "null");
}

std::string ErrorEvents(const absl::Status& error) {
  return absl::StrCat("data: ", ErrorResponse(error).body, "\n\n", kDoneEvent);
}

}  // namespace baton
