#include "text/grammar/value_types.h"

#include <cmath>
#include <utility>

namespace baton::grammar {

Types TypesNamed(std::string_view name) {
  static constexpr std::pair<std::string_view, Types> kNames[] = {
      {"null", kNull},     {"boolean", kBoolean}, {"integer", kInteger}, {"number", kNumber},
      {"string", kString}, {"array", kArray},     {"object", kObject}};
  for (const auto& [known, types] : kNames) {
    if (name == known) return types;
  }
  return 0;
}

Types TypeOf(const Json& value) {
  switch (value.kind) {
    case Json::Kind::kNull:
      return kNull;
    case Json::Kind::kBoolean:
      return kBoolean;
    case Json::Kind::kNumber:
      return value.number == std::floor(value.number) ? kInteger : kFraction;
    case Json::Kind::kString:
      return kString;
    case Json::Kind::kArray:
      return kArray;
    default:
      return kObject;
  }
}

}  // namespace baton::grammar
