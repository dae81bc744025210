// From the many ways to ask for structured output to baton.v1.StructuredOutput.
#pragma once

#include <string>

#include "baton/v1/inference.pb.h"
#include "router/openai/fields.h"

namespace baton {

// Reads OpenAI's `response_format`, and vLLM's `structured_outputs` and `guided_*`. At most one may
// ask for a form. Returns that field's name, or nothing if none does.
std::string ReadStructure(const Fields& body, v1::GenerateRequest& request);

}  // namespace baton
