// From the bodies of HTTP requests to those of baton.v1.
//
// These check types, and leave ranges to the one request path. Null means absent. A parameter of
// OpenAI or vLLM that Baton lacks is refused unless its value asks for nothing; any other is
// ignored.
#pragma once

#include <map>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "baton/v1/inference.pb.h"
#include "router/openai/reply_shape.h"

namespace baton {

struct OpenAiRequest {
  v1::GenerateRequest request;
  ReplyShape shape;
  // From a field of `request` to the client's other name for it, for later errors.
  std::map<std::string, std::string> names;
};

absl::StatusOr<OpenAiRequest> ParseOpenAiRequest(Endpoint endpoint, std::string_view body);
absl::StatusOr<v1::TokenizeRequest> ParseTokenizeRequest(std::string_view body);
absl::StatusOr<v1::DetokenizeRequest> ParseDetokenizeRequest(std::string_view body);

}  // namespace baton
