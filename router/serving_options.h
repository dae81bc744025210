// What an operator decides about the model that a router serves, and about its text.
#pragma once

#include <string>

#include "checkpoint/checkpoint.h"

namespace baton {

struct ServingOptions {
  CheckpointSpec checkpoint;
  std::string served_model_name;  // Empty means `checkpoint.model`.
  // A file, or the template itself. Empty means the checkpoint's.
  std::string chat_template;
  // The formats of tool calls and of thinking, by vLLM's names. Empty means what the template uses.
  std::string tool_call_parser;
  std::string reasoning_parser;
  // Where the sampling values that a request leaves out come from: "auto" is the checkpoint's
  // generation_config.json, "vllm" is none, and anything else is a folder with that file.
  std::string generation_config = "auto";
  std::string version;  // The program's, such as "0.1.0", for clients that ask.
};

}  // namespace baton
