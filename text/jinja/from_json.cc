#include "text/jinja/from_json.h"

#include <nlohmann/json.hpp>
#include <string>
#include <utility>
#include <vector>

#include "text/jinja/budget.h"

namespace baton::jinja {
namespace {

// Builds values with no document in between: nlohmann's sort their keys or search them one by one.
class Builder : public nlohmann::json_sax<nlohmann::json> {
 public:
  absl::StatusOr<Value> Run(std::string_view json) && {
    // The parser would take a zero byte for the end.
    if (json.find('\0') != std::string_view::npos) return Error("is not valid JSON");
    open_.emplace_back();
    if (!nlohmann::json::sax_parse(json, this)) return status_;
    return std::move(open_[0].items[0]);
  }

  bool null() override { return Add(None{}); }
  bool boolean(bool flag) override { return Add(flag); }
  bool number_integer(int64_t number) override { return Add(number); }
  bool number_unsigned(uint64_t number) override {
    return std::in_range<int64_t>(number) ? Add(static_cast<int64_t>(number))
                                          : AddWide(std::to_string(number));
  }
  bool number_float(double number, const std::string& spelling) override {
    return spelling.find_first_of(".eE") == std::string::npos ? AddWide(spelling) : Add(number);
  }
  bool string(std::string& text) override { return Add(Text(std::move(text), Author::kUser)); }
  bool binary(binary_t& /*bytes*/) override { return false; }
  bool key(std::string& text) override { return string(text); }

  bool start_array(size_t /*size*/) override { return Open(); }
  bool end_array() override { return Add(Close()); }

  bool start_object(size_t /*size*/) override { return Open(); }
  bool end_object() override {
    std::vector<Value> items = Close();
    Dict dict;
    for (size_t i = 0; i < items.size(); i += 2) {
      dict.Set(*items[i].As<Text>(), std::move(items[i + 1]));
    }
    return Add(std::move(dict));
  }

  bool parse_error(size_t position, const std::string& /*token*/,
                   const nlohmann::json::exception& /*error*/) override {
    status_ = Error("is not valid JSON, at byte ", position);
    return false;
  }

 private:
  bool Add(Value value) {
    open_.back().items.push_back(std::move(value));
    status_ = CheckSize(++count_, Value::kItemBytes);
    return status_.ok();
  }

  bool AddWide(const std::string& digits) { return Add(WideInteger{Text(digits, Author::kUser)}); }

  bool Open() {
    if (std::ssize(open_) > kMaxJsonNesting) status_ = Error("is nested too deeply");
    open_.emplace_back();
    return status_.ok();
  }

  std::vector<Value> Close() {
    std::vector<Value> items = std::move(open_.back().items);
    open_.pop_back();
    return items;
  }

  // The first holds the result. An object's has its keys and values in turn.
  std::vector<List> open_;
  size_t count_ = 0;
  absl::Status status_;
};

}  // namespace

absl::StatusOr<Value> FromJson(std::string_view json) { return Builder().Run(json); }

}  // namespace baton::jinja
