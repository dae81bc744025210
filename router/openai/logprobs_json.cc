#include "router/openai/logprobs_json.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "absl/strings/str_cat.h"
#include "text/json_text.h"
#include "text/utf8.h"

namespace baton {
namespace {

// Widening is exact, so a client gets the float's bits. JSON has no infinity, for which OpenAI
// writes -9999.
void AppendLogprob(const v1::Logprob& entry, std::string& out) {
  AppendJsonNumber(std::isfinite(entry.logprob()) ? entry.logprob() : -9999.0, out);
}

}  // namespace

void LogprobsEncoder::Add(const v1::TokenLogprobs& token) {
  chat_ ? AddForChat(token) : AddForCompletion(token);
}

void LogprobsEncoder::MoveTo(std::string& out) {
  if (chat_) {
    absl::StrAppend(&out, R"({"content":[)", tokens_, "]}");
  } else {
    absl::StrAppend(&out, R"({"tokens":[)", tokens_, R"(],"token_logprobs":[)", logprobs_,
                    R"(],"top_logprobs":[)", tops_, R"(],"text_offset":[)", offsets_, "]}");
  }
  for (std::string* list : {&tokens_, &logprobs_, &tops_, &offsets_}) {
    // An echo's room is given back, and a token's is kept for the next.
    list->size() > 4096 ? std::string().swap(*list) : list->clear();
  }
}

void LogprobsEncoder::AddForChat(const v1::TokenLogprobs& token) {
  if (!tokens_.empty()) tokens_ += ',';
  AppendChatEntry(token.chosen());
  tokens_ += R"(,"top_logprobs":[)";
  const char* separator = "";
  for (const v1::Logprob& other : token.top()) {
    tokens_ += std::exchange(separator, ",");
    AppendChatEntry(other);
    tokens_ += '}';
  }
  tokens_ += "]}";
}

void LogprobsEncoder::AppendChatEntry(const v1::Logprob& entry) {
  tokens_ += R"({"token":)";
  AppendToken(entry, tokens_);
  tokens_ += R"(,"logprob":)";
  AppendLogprob(entry, tokens_);
  tokens_ += R"(,"bytes":[)";
  const char* separator = "";
  for (const uint8_t byte : entry.token()) {
    absl::StrAppend(&tokens_, std::exchange(separator, ","), int{byte});
  }
  tokens_ += ']';
}

void LogprobsEncoder::AddForCompletion(const v1::TokenLogprobs& token) {
  if (!tokens_.empty()) {
    for (std::string* list : {&tokens_, &logprobs_, &tops_, &offsets_}) *list += ',';
  }
  const v1::Logprob& chosen = token.chosen();
  AppendToken(chosen, tokens_);
  absl::StrAppend(&offsets_, characters_);
  // Every byte but a continuation byte begins a character.
  characters_ += std::ranges::count_if(chosen.token(), [](char c) { return (c & 0xC0) != 0x80; });
  if (std::isnan(chosen.logprob())) {  // The first token of an echo.
    logprobs_ += "null";
    tops_ += "null";
    return;
  }
  AppendLogprob(chosen, logprobs_);

  // Several ids may have one spelling, which can be a key only once. The likeliest keeps it.
  const auto listed_before = [&](auto end, const v1::Logprob& entry) {
    return std::any_of(token.top().begin(), end, [&](const v1::Logprob& other) {
      return tokens_as_ids_ ? other.token_id() == entry.token_id() : other.token() == entry.token();
    });
  };
  char separator = '{';
  const auto append = [&](const v1::Logprob& entry) {
    tops_ += std::exchange(separator, ',');
    AppendToken(entry, tops_);
    tops_ += ':';
    AppendLogprob(entry, tops_);
  };
  for (auto other = token.top().begin(); other != token.top().end(); ++other) {
    if (!listed_before(other, *other)) append(*other);
  }
  if (!listed_before(token.top().end(), chosen)) append(chosen);
  tops_ += '}';
}

void LogprobsEncoder::AppendToken(const v1::Logprob& entry, std::string& out) const {
  if (tokens_as_ids_) return absl::StrAppend(&out, "\"token_id:", entry.token_id(), "\"");
  if (IsValidUtf8(entry.token())) return AppendJsonString(entry.token(), out);
  // Part of a character is spelled as OpenAI does, which keeps different tokens different.
  out += "\"bytes:";
  for (const uint8_t byte : entry.token()) {
    absl::StrAppend(&out, R"(\\x)", absl::Hex(byte, absl::kZeroPad2));
  }
  out += '"';
}

}  // namespace baton
