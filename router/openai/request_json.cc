#include "router/openai/request_json.h"

#include <optional>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "base/types.h"
#include "router/openai/chat_json.h"
#include "router/openai/fields.h"
#include "router/openai/structure_json.h"

namespace baton {
namespace {

constexpr Unsupported kUnsupported[] = {
    {"use_beam_search", "false"},
    {"length_penalty", "1"},
    {"suffix", R"("")"},
    {"prompt_logprobs"},
    {"logprob_token_ids", "[]"},
    {"prompt_embeds"},
    {"truncate_prompt_tokens"},
    {"allowed_token_ids"},
    {"bad_words", "[]"},
    {"logits_processors", "[]"},
    {"repetition_detection"},
    {"spaces_between_special_tokens", "true"},
    {"include_reasoning", "true"},
    {"thinking_token_budget"},
    {"verbosity"},
    {"modalities", R"(["text"])"},
    {"audio"},
    {"prediction"},
    {"web_search_options"},
    {"store", "false"},
    {"service_tier", R"("auto"|"default")"},
    {"kv_transfer_params", "{}"},
    {"vllm_xargs", "{}"},
};
constexpr Unsupported kOnlyInCompletions[] = {{"echo", "false"}};
constexpr Unsupported kOnlyInChat[] = {{"top_logprobs", "0"}};
constexpr Unsupported kUnsupportedInTokenize[] = {{"return_token_strs", "false"}};

// Calls `read` with the body's fields, and gives its result unless a field was bad.
template <typename Read>
auto ReadBody(std::string_view body, const Read& read)
    -> absl::StatusOr<std::invoke_result_t<Read, const Fields&>> {
  ASSIGN_OR_RETURN(const JsonView object, JsonView::ParseObject(body, "the body"));
  absl::Status status;
  auto result = read(Fields(object, status));
  RETURN_IF_ERROR(status);
  return result;
}

void ReadBiases(const Fields& body, v1::SamplingParams& sampling) {
  const std::optional<JsonView> biases = body.Find("logit_bias");
  if (!biases) return;
  bool valid = biases->is_object();
  if (valid) {
    biases->ForEachMember([&](const std::string& key, JsonView bias) {
      TokenId id = 0;
      valid = absl::SimpleAtoi(key, &id) && bias.is_number();
      if (valid) (*sampling.mutable_logit_bias())[id] = bias.Number();
      // One too many is enough for the refusal.
      return valid && sampling.logit_bias_size() <= kMaxBiases;
    });
  }
  if (!valid) body.Fail("logit_bias", "must map token ids to numbers");
}

void ReadSampling(const Fields& body, v1::SamplingParams& sampling) {
  if (auto value = body.Int32("n")) sampling.set_n(*value);
  if (auto value = body.Float("temperature")) sampling.set_temperature(*value);
  if (auto value = body.Float("top_p")) sampling.set_top_p(*value);
  if (auto value = body.Int32("top_k")) sampling.set_top_k(*value);
  if (auto value = body.Float("min_p")) sampling.set_min_p(*value);
  if (auto value = body.Float("presence_penalty")) sampling.set_presence_penalty(*value);
  if (auto value = body.Float("frequency_penalty")) sampling.set_frequency_penalty(*value);
  if (auto value = body.Float("repetition_penalty")) sampling.set_repetition_penalty(*value);
  if (auto value = body.Int64("seed")) sampling.set_seed(*value);
  if (auto value = body.Bool("skip_special_tokens")) sampling.set_skip_special_tokens(*value);
  if (auto value = body.Int32("best_of"); value && *value != body.Int32("n").value_or(1)) {
    body.Fail("best_of", "is not supported, except as equal to n");
  }
  ReadBiases(body, sampling);
}

// Where a choice ends.
void ReadEnding(const Fields& body, OpenAiRequest& parsed) {
  v1::SamplingParams& sampling = *parsed.request.mutable_sampling();
  if (auto value = body.Int32("max_tokens")) sampling.set_max_tokens(*value);
  if (auto value = body.Int32("max_completion_tokens")) {
    sampling.set_max_tokens(*value);
    parsed.names["max_tokens"] = "max_completion_tokens";
  }
  sampling.set_min_tokens(body.Int32("min_tokens").value_or(0));
  if (auto value = body.Bool("ignore_eos")) sampling.set_ignore_eos(*value);
  if (const std::optional<JsonView> stop = body.Find("stop"); stop && stop->is_string()) {
    sampling.add_stop(stop->String());
  } else {
    body.ReadStrings("stop", *sampling.mutable_stop());
  }
  body.ReadTokenIds("stop_token_ids", *sampling.mutable_stop_token_ids());
  sampling.set_include_stop_str_in_output(body.Flag("include_stop_str_in_output"));
}

void ReadPrompt(const Fields& body, v1::GenerateRequest& request) {
  if (!body.Require("prompt")) return;
  const JsonView prompt = *body.Find("prompt");
  if (prompt.is_string()) return request.set_prompt(prompt.String());
  bool valid = true;
  if (!prompt.is_array() || prompt.begin() == JsonView::end() || (*prompt.begin()).is_number()) {
    valid = AppendTokenIds(prompt, *request.mutable_token_ids()->mutable_ids());
  } else {
    for (const JsonView item : body.List("prompt")) {
      v1::Prompt& next = *request.mutable_batch()->add_prompts();
      if (item.is_string()) {
        next.set_text(item.String());
      } else {
        valid &= AppendTokenIds(item, *next.mutable_token_ids()->mutable_ids());
      }
    }
  }
  if (!valid) body.Fail("prompt", "must be a string, a list of token ids, or a list of either");
}

void ReadCompletion(const Fields& body, v1::GenerateRequest& request) {
  RefuseChatFields(body);
  body.Refuse(kOnlyInChat);
  ReadPrompt(body, request);
  request.set_echo(body.Flag("echo"));
  if (auto count = body.Int32("logprobs")) request.mutable_sampling()->set_logprobs(*count);
}

void ReadChatCompletion(const Fields& body, v1::GenerateRequest& request) {
  body.Refuse(kOnlyInCompletions);
  *request.mutable_chat() = ReadChat(body);
  const int top = body.Int32("top_logprobs").value_or(0);
  if (top < 0 || top > kMaxTopLogprobs) {
    body.Fail("top_logprobs", absl::StrCat("must be from 0 to ", kMaxTopLogprobs));
  }
  if (body.Flag("logprobs")) {
    request.mutable_sampling()->set_logprobs(top);
  } else if (top > 0) {
    body.Fail("top_logprobs", "needs logprobs to be true");
  }
}

ReplyShape ReadShape(const Fields& body, Endpoint endpoint) {
  const Fields options = body.Object("stream_options");
  const bool include_usage = options.Flag("include_usage");
  return {.endpoint = endpoint,
          .stream = body.Flag("stream"),
          .include_usage = include_usage,
          .continuous_usage = options.Flag("continuous_usage_stats") && include_usage,
          .token_ids = body.Flag("return_token_ids"),
          .tokens_as_ids = body.Flag("return_tokens_as_token_ids")};
}

}  // namespace

absl::StatusOr<OpenAiRequest> ParseOpenAiRequest(Endpoint endpoint, std::string_view body) {
  return ReadBody(body, [endpoint](const Fields& fields) {
    fields.Refuse(kUnsupported);
    OpenAiRequest parsed = {.shape = ReadShape(fields, endpoint)};
    v1::GenerateRequest& request = parsed.request;
    request.set_model(fields.Text("model"));
    request.set_request_id(fields.Text("request_id"));
    request.set_return_metrics(fields.Flag("return_metrics"));
    request.set_priority(fields.Int32("priority").value_or(0));
    request.set_cache_salt(fields.Text("cache_salt"));
    if (auto value = fields.Bool("add_special_tokens")) request.set_add_special_tokens(*value);
    ReadSampling(fields, *request.mutable_sampling());
    ReadEnding(fields, parsed);
    (endpoint == Endpoint::kChat ? ReadChatCompletion : ReadCompletion)(fields, request);
    if (std::string name = ReadStructure(fields, request); !name.empty()) {
      parsed.names["structured_output"] = std::move(name);
    }
    parsed.shape.logprobs = request.sampling().has_logprobs();
    return parsed;
  });
}

absl::StatusOr<v1::TokenizeRequest> ParseTokenizeRequest(std::string_view body) {
  return ReadBody(body, [](const Fields& fields) {
    fields.Refuse(kUnsupportedInTokenize);
    v1::TokenizeRequest request;
    request.set_model(fields.Text("model"));
    if (auto value = fields.Bool("add_special_tokens")) request.set_add_special_tokens(*value);
    if (fields.Find("messages")) {
      if (fields.Find("prompt")) fields.Fail("prompt", "cannot go with messages");
      *request.mutable_chat() = ReadChat(fields);
    } else {
      fields.Require("prompt");
      RefuseChatFields(fields);
      request.set_prompt(fields.Text("prompt"));
    }
    return request;
  });
}

absl::StatusOr<v1::DetokenizeRequest> ParseDetokenizeRequest(std::string_view body) {
  return ReadBody(body, [](const Fields& fields) {
    v1::DetokenizeRequest request;
    request.set_model(fields.Text("model"));
    fields.Require("tokens");
    fields.ReadTokenIds("tokens", *request.mutable_token_ids());
    return request;
  });
}

}  // namespace baton
