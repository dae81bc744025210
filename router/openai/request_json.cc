#include "router/openai/request_json.h"

#include <cmath>
#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <type_traits>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "base/files/json_file.h"
#include "base/status.h"
#include "base/types.h"
#include "router/field_error.h"

namespace baton {
namespace {

using Json = nlohmann::json;

// Parameters that Baton lacks, each with the values that ask for nothing.
constexpr std::string_view kUnsupported = R"({
  "n": [1], "best_of": [1], "use_beam_search": [false], "length_penalty": [1],
  "echo": [false], "suffix": [""], "prompt_logprobs": [], "prompt_embeds": [],
  "truncate_prompt_tokens": [], "allowed_token_ids": [], "bad_words": [[]],
  "logits_processors": [[]], "min_tokens": [0], "stop_token_ids": [[]],
  "include_stop_str_in_output": [false], "skip_special_tokens": [true],
  "spaces_between_special_tokens": [true], "return_tokens_as_token_ids": [false],
  "tools": [[]], "tool_choice": ["none", "auto"], "functions": [[]],
  "function_call": ["none", "auto"], "documents": [[]],
  "response_format": [{"type": "text"}], "structured_outputs": [], "structural_tag": [],
  "guided_json": [], "guided_regex": [], "guided_choice": [], "guided_grammar": [],
  "chat_template": [], "chat_template_kwargs": [{}], "add_generation_prompt": [true],
  "continue_final_message": [false], "reasoning_effort": [], "verbosity": [],
  "modalities": [["text"]], "audio": [], "prediction": [], "web_search_options": [],
  "store": [false], "cache_salt": [], "kv_transfer_params": [{}]
})";
constexpr std::string_view kUnsupportedInMessage =
    R"({"name": [], "tool_calls": [[]], "function_call": [], "audio": []})";

template <typename T>
std::optional<T> AsInteger(const Json& value) {
  if (value.is_number_unsigned()) {
    const auto number = value.get<uint64_t>();
    return std::in_range<T>(number) ? std::optional<T>(number) : std::nullopt;
  }
  if (!value.is_number()) return std::nullopt;
  // Some clients write every number with a fraction. Past 2^53 that form has lost digits.
  const auto real = value.get<double>();
  if (value.is_number_float() && (real != std::trunc(real) || std::abs(real) > 0x1p53)) {
    return std::nullopt;
  }
  const auto number = value.get<int64_t>();
  return std::in_range<T>(number) ? std::optional<T>(number) : std::nullopt;
}

// The fields of one JSON object. A bad field reads as absent, and `status` keeps the first error.
class Fields {
 public:
  // `prefix` goes before the names in errors.
  Fields(const Json& object, std::string prefix, absl::Status& status)
      : object_(object), prefix_(std::move(prefix)), status_(status) {}

  // Null if absent or null.
  const Json* Find(std::string_view name) const {
    const auto it = object_.find(name);
    return it == object_.end() || it->is_null() ? nullptr : &*it;
  }

  template <typename T>
  std::optional<T> Get(std::string_view name) const {
    const Json* value = Find(name);
    if (value == nullptr) return std::nullopt;
    if constexpr (std::is_same_v<T, bool>) {
      if (value->is_boolean()) return value->get<bool>();
      Fail(name, "must be true or false");
    } else if constexpr (std::is_same_v<T, std::string>) {
      if (value->is_string()) return value->get<std::string>();
      Fail(name, "must be a string");
    } else if constexpr (std::is_same_v<T, float>) {
      if (value->is_number()) return value->get<float>();
      Fail(name, "must be a number");
    } else {
      if (const std::optional<T> number = AsInteger<T>(*value)) return number;
      Fail(name, absl::StrCat("must be an integer of ", 8 * sizeof(T), " bits"));
    }
    return std::nullopt;
  }

  bool Flag(std::string_view name) const { return Get<bool>(name).value_or(false); }
  std::string Text(std::string_view name) const { return Get<std::string>(name).value_or(""); }

  // `value` is this object's `name`, which may carry an index.
  Fields Child(const Json& value, std::string_view name) const {
    if (!value.is_object()) Fail(name, "must be an object");
    return {value, absl::StrCat(prefix_, name, "."), status_};
  }

  // `table` is as kUnsupported.
  void RefuseUnsupported(const Json& table) const {
    for (const auto& [name, neutral] : table.items()) {
      const Json* value = Find(name);
      if (value == nullptr || absl::c_linear_search(neutral, *value)) continue;
      Fail(name, neutral.empty() ? "is not supported"
                                 : absl::StrCat("is not supported, except as ", neutral[0].dump()));
    }
  }

  void Fail(std::string_view name, std::string_view problem) const {
    if (status_.ok()) status_ = FieldError(absl::StrCat(prefix_, name), problem);
  }

 private:
  const Json& object_;
  const std::string prefix_;
  absl::Status& status_;
};

void ReadStop(const Fields& body, v1::SamplingParams& sampling) {
  const Json* stop = body.Find("stop");
  if (stop == nullptr) return;
  constexpr std::string_view kRule = "must be a string or a list of strings";
  if (stop->is_object()) return body.Fail("stop", kRule);
  // Iterating over a single value gives that value.
  for (const Json& item : *stop) {
    if (!item.is_string()) return body.Fail("stop", kRule);
    sampling.add_stop(item.get<std::string>());
  }
}

void ReadBiases(const Fields& body, v1::SamplingParams& sampling) {
  const Json* biases = body.Find("logit_bias");
  if (biases == nullptr) return;
  constexpr std::string_view kRule = "must map token ids to numbers";
  if (!biases->is_object()) return body.Fail("logit_bias", kRule);
  for (const auto& [key, bias] : biases->items()) {
    TokenId id = 0;
    if (!absl::SimpleAtoi(key, &id) || !bias.is_number()) return body.Fail("logit_bias", kRule);
    (*sampling.mutable_logit_bias())[id] = bias.get<float>();
  }
}

void ReadSampling(const Fields& body, v1::SamplingParams& sampling) {
  if (auto value = body.Get<int32_t>("max_tokens")) sampling.set_max_tokens(*value);
  if (auto value = body.Get<int32_t>("max_completion_tokens")) {
    if (*value < 1) body.Fail("max_completion_tokens", "must be at least 1");
    sampling.set_max_tokens(*value);
  }
  if (auto value = body.Get<float>("temperature")) sampling.set_temperature(*value);
  if (auto value = body.Get<float>("top_p")) sampling.set_top_p(*value);
  if (auto value = body.Get<int32_t>("top_k")) sampling.set_top_k(*value);
  if (auto value = body.Get<float>("min_p")) sampling.set_min_p(*value);
  if (auto value = body.Get<float>("presence_penalty")) sampling.set_presence_penalty(*value);
  if (auto value = body.Get<float>("frequency_penalty")) sampling.set_frequency_penalty(*value);
  if (auto value = body.Get<float>("repetition_penalty")) sampling.set_repetition_penalty(*value);
  if (auto value = body.Get<int64_t>("seed")) sampling.set_seed(*value);
  if (auto value = body.Get<bool>("ignore_eos")) sampling.set_ignore_eos(*value);
  ReadStop(body, sampling);
  ReadBiases(body, sampling);
}

void ReadPrompt(const Fields& body, v1::GenerateRequest& request) {
  const Json* prompt = body.Find("prompt");
  if (prompt == nullptr) return body.Fail("prompt", "is required");
  if (prompt->is_array() && !prompt->empty() && !prompt->front().is_number()) {
    if (prompt->size() > 1) return body.Fail("prompt", "a batch of prompts is not supported");
    prompt = &prompt->front();
  }
  if (prompt->is_string()) return request.set_prompt(prompt->get<std::string>());
  constexpr std::string_view kRule = "must be a string or a list of token ids";
  if (!prompt->is_array()) return body.Fail("prompt", kRule);
  v1::TokenIds& ids = *request.mutable_token_ids();
  for (const Json& item : *prompt) {
    const std::optional<TokenId> id = AsInteger<TokenId>(item);
    if (!id) return body.Fail("prompt", kRule);
    ids.add_ids(*id);
  }
}

void ReadCompletion(const Fields& body, v1::GenerateRequest& request) {
  ReadPrompt(body, request);
  if (auto count = body.Get<int32_t>("logprobs")) request.mutable_sampling()->set_logprobs(*count);
}

std::string ReadContent(const Fields& message) {
  const Json* content = message.Find("content");
  // OpenAI lets only the assistant say nothing.
  if (content == nullptr && message.Text("role") != "assistant") {
    message.Fail("content", "is required");
  }
  if (content == nullptr || !content->is_array()) return message.Text("content");
  std::string text;
  for (size_t i = 0; i < content->size(); ++i) {
    const Fields part = message.Child((*content)[i], absl::StrCat("content[", i, "]"));
    if (part.Text("type") != "text") part.Fail("type", "only text is supported");
    if (part.Find("text") == nullptr) part.Fail("text", "is required");
    absl::StrAppend(&text, i > 0 ? "\n" : "", part.Text("text"));
  }
  return text;
}

void ReadChat(const Fields& body, v1::GenerateRequest& request) {
  static const Json* const unsupported = new Json(Json::parse(kUnsupportedInMessage));
  const Json* messages = body.Find("messages");
  if (messages == nullptr || !messages->is_array()) return body.Fail("messages", "must be a list");
  v1::Chat& chat = *request.mutable_chat();
  for (size_t i = 0; i < messages->size(); ++i) {
    const Fields fields = body.Child((*messages)[i], absl::StrCat("messages[", i, "]"));
    fields.RefuseUnsupported(*unsupported);
    v1::ChatMessage& message = *chat.add_messages();
    message.set_role(fields.Text("role"));
    message.set_content(ReadContent(fields));
  }
  const int top = body.Get<int32_t>("top_logprobs").value_or(0);
  if (top < 0 || top > kMaxTopLogprobs) {
    body.Fail("top_logprobs", absl::StrCat("must be from 0 to ", kMaxTopLogprobs));
  }
  if (body.Flag("logprobs")) {
    request.mutable_sampling()->set_logprobs(top);
  } else if (top > 0) {
    body.Fail("top_logprobs", "needs logprobs to be true");
  }
}

ReplyFormat ReadFormat(const Fields& body, Endpoint endpoint) {
  ReplyFormat format = {.endpoint = endpoint,
                        .stream = body.Flag("stream"),
                        .token_ids = body.Flag("return_token_ids")};
  if (const Json* value = body.Find("stream_options")) {
    const Fields options = body.Child(*value, "stream_options");
    format.include_usage = options.Flag("include_usage");
    format.continuous_usage = options.Flag("continuous_usage_stats") && format.include_usage;
  }
  return format;
}

}  // namespace

absl::StatusOr<OpenAiRequest> ParseOpenAiRequest(Endpoint endpoint, std::string_view body) {
  static const Json* const unsupported = new Json(Json::parse(kUnsupported));
  ASSIGN_OR_RETURN(const Json json, ParseJsonObject(body, "the body"));
  absl::Status status;
  const Fields fields(json, "", status);
  const bool chat = endpoint == Endpoint::kChat;
  fields.RefuseUnsupported(*unsupported);
  fields.RefuseUnsupported({{"add_special_tokens", Json::array({!chat})}});

  OpenAiRequest parsed = {.format = ReadFormat(fields, endpoint)};
  v1::GenerateRequest& request = parsed.request;
  request.set_model(fields.Text("model"));
  request.set_request_id(fields.Text("request_id"));
  request.set_return_metrics(fields.Flag("return_metrics"));
  request.set_priority(fields.Get<int32_t>("priority").value_or(0));
  ReadSampling(fields, *request.mutable_sampling());
  (chat ? ReadChat : ReadCompletion)(fields, request);
  parsed.format.logprobs = request.sampling().has_logprobs();
  RETURN_IF_ERROR(status);
  return parsed;
}

}  // namespace baton
