// OpenAI's error bodies.
#pragma once

#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "base/http/http_server.h"

namespace baton {

// Under the HTTP status that matches the code.
HttpResponse ErrorResponse(const absl::Status& error);
// The same for HttpOptions::refusal.
HttpResponse RefusalResponse(int status, std::string_view message);
// Ends a stream that failed midway.
std::string ErrorEvents(const absl::Status& error);

}  // namespace baton
