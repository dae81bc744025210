#include "text/grammar/json.h"

#include <nlohmann/json.hpp>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"

namespace baton::grammar {
namespace {

using Kind = Json::Kind;

// Has the methods that nlohmann's parser calls.
class Reader {
 public:
  bool null() { return Add({Kind::kNull, "null"}); }
  bool boolean(bool value) { return Add({Kind::kBoolean, value ? "true" : "false"}); }
  bool number_integer(int64_t value) { return number_float(value, absl::StrCat(value)); }
  bool number_unsigned(uint64_t value) { return number_float(value, absl::StrCat(value)); }
  bool number_float(double value, const std::string& text) {
    if (text.size() > Json::kMaxNumberBytes) {
      return Fail(absl::StrCat("a number is longer than ", Json::kMaxNumberBytes, " bytes"));
    }
    return Add({Kind::kNumber, text, value});
  }
  bool string(std::string& text) { return Add({Kind::kString, std::move(text)}); }
  bool binary(const nlohmann::json::binary_t& /*bytes*/) { return false; }
  bool start_array(size_t /*size*/) { return Open(Kind::kArray); }
  bool start_object(size_t /*size*/) { return Open(Kind::kObject); }
  bool end_array() { return Close(); }
  bool end_object() { return Close(); }
  bool key(std::string& name) {
    Json& object = *open_.back();
    key_ = std::move(name);
    return object.index.emplace(key_, object.items.size()).second ||
           Fail(absl::StrCat("the key ", QuoteJson(key_), " is repeated"));
  }
  bool parse_error(size_t position, const std::string& /*token*/, const std::exception& /*error*/) {
    return Fail(absl::StrCat("not valid JSON, at byte ", position));
  }

  absl::StatusOr<Json> Take() {
    if (!status_.ok()) return status_;
    return std::move(top_.items.front());
  }

 private:
  bool Fail(std::string_view message) {
    status_ = absl::InvalidArgumentError(message);
    return false;
  }
  bool Add(Json value) {
    value.key = std::exchange(key_, {});
    open_.back()->items.push_back(std::move(value));
    ++values_;
    return values_ <= Json::kMaxValues ||
           Fail(absl::StrCat("more than ", Json::kMaxValues, " JSON values"));
  }
  bool Open(Kind kind) {
    if (open_.size() > Json::kMaxDepth) {
      return Fail(absl::StrCat("nested more than ", Json::kMaxDepth, " deep"));
    }
    if (!Add({kind})) return false;
    open_.push_back(&open_.back()->items.back());
    return true;
  }
  bool Close() {
    open_.pop_back();
    return true;
  }

  Json top_;
  std::vector<Json*> open_ = {&top_};
  std::string key_;
  int values_ = 0;
  absl::Status status_;
};

}  // namespace

const Json* Json::Find(std::string_view name) const {
  const auto it = index.find(name);
  return it == index.end() ? nullptr : &items[it->second];
}

std::string Json::Dump() const {
  if (kind == Kind::kString) return QuoteJson(text);
  if (kind != Kind::kArray && kind != Kind::kObject) return text;
  const bool is_object = kind == Kind::kObject;
  const std::string inside = absl::StrJoin(items, ",", [&](std::string* out, const Json& item) {
    if (is_object) absl::StrAppend(out, QuoteJson(item.key), ":");
    out->append(item.Dump());
  });
  return absl::StrCat(is_object ? "{" : "[", inside, is_object ? "}" : "]");
}

absl::StatusOr<Json> ParseJson(std::string_view text) {
  Reader reader;
  nlohmann::json::sax_parse(text, &reader);
  return reader.Take();
}

std::string EscapeJson(std::string_view text) {
  constexpr std::string_view kEscaped = "\"\\\b\f\n\r\t";
  constexpr std::string_view kLetters = "\"\\bfnrt";
  std::string escaped;
  for (const char byte : text) {
    if (const size_t i = kEscaped.find(byte); i != std::string_view::npos) {
      escaped += {'\\', kLetters[i]};
    } else if (static_cast<uint8_t>(byte) < ' ') {
      absl::StrAppendFormat(&escaped, "\\u%04x", byte);
    } else {
      escaped += byte;
    }
  }
  return escaped;
}

std::string QuoteJson(std::string_view text) { return absl::StrCat("\"", EscapeJson(text), "\""); }

}  // namespace baton::grammar
