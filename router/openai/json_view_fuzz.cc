// What JsonView reads in place must be what the library's parser puts in a tree.
#include <nlohmann/json.hpp>

#include "absl/log/check.h"
#include "bazel/fuzz/fuzz.h"
#include "router/openai/json_view.h"

namespace baton {
namespace {

using Json = nlohmann::json;

Json TreeOf(JsonView value) {
  if (value.is_null()) return nullptr;
  if (value.is_bool()) return value.Bool();
  if (value.is_string()) return value.String();
  if (value.is_number()) {
    Json number = Json::parse(value.text());
    CHECK_EQ(value.Number(), number.get<double>());
    if (const auto whole = value.Integer()) CHECK(number == *whole);
    return number;
  }
  Json tree = value.is_array() ? Json::array() : Json::object();
  if (value.is_array()) {
    for (const JsonView item : value) tree.push_back(TreeOf(item));
  } else {
    value.ForEachMember([&](const std::string& name, JsonView member) {
      tree[name] = TreeOf(member);
      return true;
    });
  }
  return tree;
}

}  // namespace

void FuzzOne(std::string_view input) {
  const absl::StatusOr<JsonView> view = JsonView::ParseObject(input, "input");
  if (view.ok()) CHECK(TreeOf(*view) == Json::parse(input));
}

}  // namespace baton
