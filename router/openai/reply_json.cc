#include "router/openai/reply_json.h"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>
#include <optional>
#include <utility>

#include "absl/log/log.h"
#include "absl/strings/str_cat.h"
#include "router/field_error.h"
#include "text/utf8.h"

namespace baton {
namespace {

using Json = nlohmann::ordered_json;
using google::protobuf::FieldDescriptor;

constexpr std::string_view kDone = "data: [DONE]\n\n";

std::string Dump(const Json& json) {
  return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

std::string Event(const Json& json) { return absl::StrCat("data: ", Dump(json), "\n\n"); }

// Widening is exact and doubles print with every digit that they need, so a client gets the float's
// bits. JSON has no infinity, for which OpenAI writes -9999.
double LogprobNumber(const v1::Logprob& entry) {
  return std::isfinite(entry.logprob()) ? entry.logprob() : -9999.0;
}

// Part of a character is spelled as OpenAI does, which keeps different tokens different.
std::string TokenText(const v1::Logprob& entry) {
  if (IsValidUtf8(entry.token())) return entry.token();
  std::string text = "bytes:";
  for (const uint8_t byte : entry.token()) {
    absl::StrAppend(&text, "\\x", absl::Hex(byte, absl::kZeroPad2));
  }
  return text;
}

Json ChatLogprob(const v1::Logprob& entry) {
  return {{"token", TokenText(entry)},
          {"logprob", LogprobNumber(entry)},
          {"bytes", std::vector<uint8_t>(entry.token().begin(), entry.token().end())}};
}

Json ChatLogprobs(const v1::GenerateResponse& response) {
  Json content = Json::array();
  for (const v1::TokenLogprobs& token : response.logprobs()) {
    Json entry = ChatLogprob(token.chosen());
    Json& top = entry["top_logprobs"] = Json::array();
    for (const v1::Logprob& other : token.top()) top.push_back(ChatLogprob(other));
    content.push_back(std::move(entry));
  }
  return {{"content", std::move(content)}};
}

Json FinishReason(v1::FinishReason reason) {
  if (reason == v1::FINISH_REASON_UNSPECIFIED) return nullptr;
  return reason == v1::FINISH_REASON_LENGTH ? "length" : "stop";
}

Json Usage(int prompt_tokens, int completion_tokens) {
  return {{"prompt_tokens", prompt_tokens},
          {"completion_tokens", completion_tokens},
          {"total_tokens", prompt_tokens + completion_tokens}};
}

Json FinalUsage(const v1::Usage& usage) {
  Json json = Usage(usage.prompt_tokens(), usage.completion_tokens());
  json["prompt_tokens_details"]["cached_tokens"] = usage.cached_tokens();
  return json;
}

// Protobuf's own JSON would quote 64-bit integers.
Json Record(const google::protobuf::Message& message) {
  const google::protobuf::Reflection& reflection = *message.GetReflection();
  Json json = Json::object();
  for (int i = 0; i < message.GetDescriptor()->field_count(); ++i) {
    const FieldDescriptor* field = message.GetDescriptor()->field(i);
    if (field->has_presence() && !reflection.HasField(message, field)) continue;
    Json& value = json[std::string(field->name())];
    switch (field->cpp_type()) {
      case FieldDescriptor::CPPTYPE_MESSAGE:
        value = Record(reflection.GetMessage(message, field));
        break;
      case FieldDescriptor::CPPTYPE_BOOL:
        value = reflection.GetBool(message, field);
        break;
      case FieldDescriptor::CPPTYPE_DOUBLE:
        value = reflection.GetDouble(message, field);
        break;
      case FieldDescriptor::CPPTYPE_INT32:
        value = reflection.GetInt32(message, field);
        break;
      case FieldDescriptor::CPPTYPE_INT64:
        value = reflection.GetInt64(message, field);
        break;
      case FieldDescriptor::CPPTYPE_STRING:
        value = reflection.GetString(message, field);
        break;
      default:
        LOG(FATAL) << "No JSON form for " << field->full_name();
    }
  }
  return json;
}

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

HttpResponse Error(int status, std::string_view message, const std::optional<std::string>& field) {
  const char* type = status >= 500   ? "server_error"
                     : status == 429 ? "rate_limit_error"
                                     : "invalid_request_error";
  const Json error = {{"message", message},
                      {"type", type},
                      {"param", field ? Json(*field) : Json()},
                      {"code", status == 404 && field ? Json("model_not_found") : Json()}};
  HttpResponse response = {status, "application/json", Dump({{"error", error}})};
  if (status == 429 || status == 503) response.headers.emplace_back("Retry-After", "1");
  return response;
}

}  // namespace

ReplyEncoder::ReplyEncoder(ReplyFormat format, std::string model, int64_t created,
                           std::span<const TokenId> prompt)
    : format_(format),
      model_(std::move(model)),
      created_(created),
      prompt_(prompt.begin(), prompt.end()) {}

void ReplyEncoder::Collect(v1::GenerateResponse response) {
  if (format_.logprobs) {
    const Json lists = Logprobs(response);
    for (const auto& [name, list] : lists.items()) {
      std::string& items = logprob_items_[name];
      for (const Json& item : list) absl::StrAppend(&items, items.empty() ? "" : ",", Dump(item));
    }
  }
  // Merging appends to lists, but replaces a string.
  whole_.mutable_text()->append(response.text());
  response.clear_text();
  response.clear_logprobs();
  whole_.MergeFrom(response);
}

std::string ReplyEncoder::Whole() {
  Json body = Encode(whole_);
  body["usage"] = FinalUsage(whole_.usage());
  if (whole_.has_metrics()) body["metrics"] = Record(whole_.metrics());
  std::string text = Dump(body);
  for (const auto& [name, items] : logprob_items_) {
    // Encode() left the list empty. No string can imitate it, because its quotes would be escaped.
    const std::string empty_list = absl::StrCat("\"", name, "\":[]");
    text.insert(text.find(empty_list) + empty_list.size() - 1, items);
  }
  return text;
}

std::string ReplyEncoder::Events(const v1::GenerateResponse& response) {
  Json chunk = Encode(response);
  completion_tokens_ += response.token_ids_size();
  if (format_.include_usage) {
    chunk["usage"] = format_.continuous_usage ? Usage(prompt_.size(), completion_tokens_) : Json();
  }
  if (!response.has_usage()) return Event(chunk);
  std::string events;
  if (format_.include_usage) {
    events = Event(chunk);
    chunk.erase("prompt_token_ids");
    chunk["choices"] = Json::array();
    chunk["usage"] = FinalUsage(response.usage());
  }
  if (response.has_metrics()) chunk["metrics"] = Record(response.metrics());
  return absl::StrCat(events, Event(chunk), kDone);
}

Json ReplyEncoder::Encode(const v1::GenerateResponse& response) {
  const bool chat = format_.endpoint == Endpoint::kChat;
  const bool first = std::exchange(first_, false);
  const char* chat_object = format_.stream ? "chat.completion.chunk" : "chat.completion";
  Json body = {{"id", absl::StrCat(chat ? "chatcmpl-" : "cmpl-", response.request_id())},
               {"object", chat ? chat_object : "text_completion"},
               {"created", created_},
               {"model", model_}};
  if (!response.system_fingerprint().empty()) {
    body["system_fingerprint"] = response.system_fingerprint();
  }
  Json choice = {{"index", response.index()}};
  if (chat) {
    Json& message = choice[format_.stream ? "delta" : "message"];
    if (first) message["role"] = "assistant";
    message["content"] = response.text();
  } else {
    choice["text"] = response.text();
  }
  choice["logprobs"] = format_.logprobs ? Logprobs(response) : Json();
  choice["finish_reason"] = FinishReason(response.finish_reason());
  if (format_.token_ids) {
    choice["token_ids"] = response.token_ids();
    if (first) (chat ? body : choice)["prompt_token_ids"] = prompt_;
  }
  body["choices"].push_back(std::move(choice));
  return body;
}

Json ReplyEncoder::Logprobs(const v1::GenerateResponse& response) {
  const bool chat = format_.endpoint == Endpoint::kChat;
  return chat ? ChatLogprobs(response) : CompletionLogprobs(response);
}

Json ReplyEncoder::CompletionLogprobs(const v1::GenerateResponse& response) {
  Json tokens = Json::array();
  Json logprobs = Json::array();
  Json tops = Json::array();
  Json offsets = Json::array();
  for (const v1::TokenLogprobs& token : response.logprobs()) {
    const v1::Logprob& chosen = token.chosen();
    Json top = Json::object();
    for (const v1::Logprob& other : token.top())
      top.emplace(TokenText(other), LogprobNumber(other));
    top[TokenText(chosen)] = LogprobNumber(chosen);
    tokens.push_back(TokenText(chosen));
    logprobs.push_back(LogprobNumber(chosen));
    tops.push_back(std::move(top));
    offsets.push_back(text_offset_);
    // Every byte but a continuation byte begins a character.
    text_offset_ +=
        std::ranges::count_if(chosen.token(), [](char c) { return (c & 0xC0) != 0x80; });
  }
  return {{"tokens", std::move(tokens)},
          {"token_logprobs", std::move(logprobs)},
          {"top_logprobs", std::move(tops)},
          {"text_offset", std::move(offsets)}};
}

HttpResponse ErrorResponse(const absl::Status& error) {
  return Error(HttpStatus(error.code()), error.message(), FieldOf(error));
}

HttpResponse RefusalResponse(int status, std::string_view message) {
  return Error(status, message, std::nullopt);
}

std::string ErrorEvents(const absl::Status& error) {
  return absl::StrCat("data: ", ErrorResponse(error).body, "\n\n", kDone);
}

std::string ModelList(std::string_view name, std::string_view root, int64_t created,
                      int max_model_len) {
  const Json model = {
      {"id", name},         {"object", "model"},
      {"created", created}, {"owned_by", "baton"},
      {"root", root},       {"max_model_len", max_model_len > 0 ? Json(max_model_len) : Json()}};
  return Dump({{"object", "list"}, {"data", Json::array({model})}});
}

}  // namespace baton
