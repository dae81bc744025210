#include "text/chat/call_reader.h"

#include "text/chat/marker_matcher.h"
#include "text/jinja/from_json.h"

namespace baton {

CallReader::Result CallReader::Take(char byte) {
  if (state_ == State::kAfterValue && byte == '}') return Close();
  const bool had_begun = begun();
  const bool in_object = state_ == State::kObject;
  const bool in_string = state_ == State::kKey || state_ == State::kString;
  if (!(in_object   ? TakeInObject(byte)
        : in_string ? TakeInString(byte)
                    : TakeBetweenTokens(byte))) {
    return Result::kRefused;
  }
  if (begun() && (in_object || !had_begun)) {
    leftover_.clear();
  } else {
    leftover_ += byte;
  }
  return Result::kMore;
}

CallReader::Result CallReader::Close() {
  if (!has_arguments_ && tools_ == nullptr) {
    has_arguments_ = true;
    arguments_ = "{}";
  }
  if (!begun()) return Result::kRefused;
  leftover_.clear();
  return Result::kDone;
}

void CallReader::Scan(char byte) {
  if (byte == '"' && !escaped_) in_string_ = !in_string_;
  escaped_ = in_string_ && byte == '\\' && !escaped_;
}

bool CallReader::TakeBetweenTokens(char byte) {
  if (IsBlank({&byte, 1})) return true;
  if ((state_ == State::kStart && byte == '{') || (state_ == State::kAfterValue && byte == ',')) {
    state_ = State::kBeforeKey;
    return true;
  }
  if (state_ == State::kColon && byte == ':') {
    state_ = State::kBeforeValue;
    return true;
  }
  if ((state_ == State::kBeforeKey || state_ == State::kBeforeValue) && byte == '"') {
    state_ = state_ == State::kBeforeKey ? State::kKey : State::kString;
    return TakeInString(byte);
  }
  if (state_ == State::kBeforeValue && member_ == Member::kArguments && byte == '{') {
    state_ = State::kObject;
    has_arguments_ = true;
    return TakeInObject(byte);
  }
  return false;
}

bool CallReader::TakeInString(char byte) {
  Scan(byte);
  string_ += byte;
  if (in_string_) return true;
  const absl::StatusOr<jinja::Value> decoded = jinja::FromJson(std::exchange(string_, ""));
  if (!decoded.ok()) return false;
  std::string text(decoded->As<jinja::Text>()->view());
  return state_ == State::kKey ? SetKey(text) : SetValue(std::move(text));
}

bool CallReader::TakeInObject(char byte) {
  // No JSON, so most likely a closing marker, before which the model forgot a brace.
  if (!in_string_ && byte == '<') return false;
  Scan(byte);
  arguments_ += byte;
  if (!in_string_) depth_ += (byte == '{') - (byte == '}');
  if (depth_ == 0) state_ = State::kAfterValue;
  return true;
}

bool CallReader::SetKey(const std::string& key) {
  state_ = State::kColon;
  if (key == "name") {
    member_ = Member::kName;
    return name_.empty();
  }
  if (key == "arguments" || key == "parameters") {
    member_ = Member::kArguments;
    return !has_arguments_;
  }
  member_ = Member::kOther;
  return key == "type" || key == "id";
}

bool CallReader::SetValue(std::string value) {
  state_ = State::kAfterValue;
  if (member_ == Member::kName) {
    if (tools_ != nullptr && !tools_->contains(value)) return false;
    name_ = std::move(value);
  } else if (member_ == Member::kArguments) {
    const size_t first = value.find_first_not_of(kJsonSpace);
    if (first == std::string::npos || value[first] != '{') return false;
    arguments_ = std::move(value);
    has_arguments_ = true;
  }
  return true;
}

}  // namespace baton
