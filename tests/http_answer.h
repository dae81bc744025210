// The OpenAI API as tests use it.
#pragma once

#include <functional>
#include <string>

#include "tests/client.h"

namespace baton {

// The body of a streamed POST /v1/completions that means the same as `request`, which has token
// ids.
std::string CompletionBody(const v1::GenerateRequest& request);

// Sends that body, and fills in the status, the text and the tokens. The client reads nothing while
// it is in `on_bytes`. Thread-safe.
Answer GenerateOverHttp(const TestServer& router, const v1::GenerateRequest& request,
                        const std::function<void()>& on_bytes = nullptr);

// As ExpectSameBits(), without the logprobs.
void ExpectSameText(const Answer& actual, const Answer& reference);

}  // namespace baton
