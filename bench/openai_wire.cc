#include "bench/openai_wire.h"

#include <limits>
#include <nlohmann/json.hpp>
#include <optional>
#include <variant>

#include "absl/base/no_destructor.h"
#include "absl/strings/ascii.h"
#include "base/files/json_file.h"
#include "base/status.h"

namespace baton::bench {
namespace {

using Json = nlohmann::json;

// Null if `value` lacks it, or is no object.
const Json& Field(const Json& value, const char* name) {
  static const absl::NoDestructor<Json> null;
  const auto found = value.find(name);
  return found == value.end() ? *null : *found;
}

std::string_view Text(const Json& value) {
  return value.is_string() ? value.get_ref<const std::string&>() : std::string_view();
}

std::optional<int> Count(const Json& value) {
  if (!value.is_number() || value < 0 || value > std::numeric_limits<int>::max()) return {};
  return value.get<int>();
}

std::optional<Usage> UsageOf(const Json& usage) {
  const std::optional<int> output_tokens = Count(Field(usage, "completion_tokens"));
  if (!output_tokens) return std::nullopt;
  const Json& cached = Field(Field(usage, "prompt_tokens_details"), "cached_tokens");
  return Usage{.prompt_tokens = Count(Field(usage, "prompt_tokens")).value_or(0),
               .output_tokens = *output_tokens,
               .cached_tokens = Count(cached).value_or(0)};
}

// A token may have no text, as a special one or part of a character. But servers also send empty
// chunks that only announce the role or the end.
bool HoldsTokens(const Json& choice) {
  const Json& delta = Field(choice, "delta");
  const auto has_text = [&](const char* name) { return !Text(Field(delta, name)).empty(); };
  if (!Text(Field(choice, "text")).empty() || has_text("content") ||
      has_text("reasoning_content") || has_text("reasoning")) {
    return true;
  }
  return Field(delta, "role").is_null() && Text(Field(choice, "finish_reason")).empty();
}

}  // namespace

absl::StatusOr<ServerInfo> ParseModels(std::string_view body, const std::string& wanted) {
  ASSIGN_OR_RETURN(const Json list, ParseJsonObject(body, "the list of models"));
  for (const Json& model : Field(list, "data")) {
    const std::string_view id = Text(Field(model, "id"));
    if (id.empty() || (!wanted.empty() && id != wanted)) continue;
    return ServerInfo{std::string(id), Count(Field(Field(model, "meta"), "n_vocab")).value_or(0)};
  }
  return absl::NotFoundError("the server lists no model");
}

absl::StatusOr<std::string> RequestBody(const Request& request, const ClientOptions& options) {
  Json body = {{"model", options.model},
               {"max_tokens", request.max_tokens},
               {"temperature", options.temperature},
               {"stream", true}};
  body["stream_options"]["include_usage"] = true;
  if (options.ignore_eos) body["ignore_eos"] = true;
  if (options.protocol == Protocol::kChat) {
    const Json message = {{"role", "user"}, {"content", std::get<std::string>(request.prompt)}};
    body["messages"] = Json::array({message});
  } else {
    std::visit([&](const auto& prompt) { body["prompt"] = prompt; }, request.prompt);
  }
  if (!options.extra_body.empty()) {
    ASSIGN_OR_RETURN(const Json extra, ParseJsonObject(options.extra_body, "--extra-body"));
    body.merge_patch(extra);
  }
  return body.dump(-1, ' ', false, Json::error_handler_t::replace);
}

std::string ErrorMessage(std::string_view body) {
  const Json json = ParseJsonObject(body, "").value_or(Json());
  const Json& error = Field(json, "error");
  for (const Json* message :
       {&Field(error, "message"), &error, &Field(json, "message"), &Field(json, "detail")}) {
    if (!Text(*message).empty()) return std::string(Text(*message));
  }
  return std::string(absl::StripAsciiWhitespace(body));
}

absl::Status StreamReader::Feed(std::string_view bytes, Deadline now, Reply& reply) {
  ASSIGN_OR_RETURN(const std::vector<SseEvent> events, parser_.Feed(bytes));
  for (const SseEvent& event : events) RETURN_IF_ERROR(Read(event, now, reply));
  return absl::OkStatus();
}

absl::Status StreamReader::Finish(Deadline now, Reply& reply) {
  // Some servers leave out the last blank line.
  RETURN_IF_ERROR(Feed("\n\n", now, reply));
  if (!saw_event_) return absl::DataLossError("the reply is not a stream of events");
  if (!finished_) return absl::DataLossError("the stream ended with no finish_reason");
  return absl::OkStatus();
}

absl::Status StreamReader::Read(const SseEvent& event, Deadline now, Reply& reply) {
  saw_event_ = true;
  const auto failure = [&] {
    return absl::AbortedError("error in the stream: " + ErrorMessage(event.data));
  };
  if (event.is_error) return failure();
  if (absl::StripAsciiWhitespace(event.data) == "[DONE]") return absl::OkStatus();
  ASSIGN_OR_RETURN(const Json chunk, ParseJsonObject(event.data, "an event of the stream"));
  if (!Field(chunk, "error").is_null() || Text(Field(chunk, "object")) == "error") return failure();
  if (const std::optional<Usage> usage = UsageOf(Field(chunk, "usage"))) reply.usage = usage;

  const Json& choices = Field(chunk, "choices");
  if (finished_ || !choices.is_array() || choices.empty()) return absl::OkStatus();
  const std::string_view reason = Text(Field(choices[0], "finish_reason"));
  if (reason == "abort" || reason == "error") {
    return absl::AbortedError(absl::StrCat("the stream ended with finish_reason ", reason));
  }
  finished_ = !reason.empty();
  if (HoldsTokens(choices[0]) || (finished_ && reply.chunks.empty())) reply.chunks.push_back(now);
  return absl::OkStatus();
}

}  // namespace baton::bench
