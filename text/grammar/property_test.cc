// Seeded random schemas, patterns and bounds, against judges that share no code with the compiler.
#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include <algorithm>
#include <cmath>
#include <memory>
#include <nlohmann/json.hpp>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/testing.h"
#include "text/grammar/testing.h"

namespace baton::grammar {
namespace {

using nlohmann::json;

bool Search(const std::string& pattern, const std::string& text) {
  int error = 0;
  size_t offset = 0;
  const std::unique_ptr<pcre2_code, decltype(&pcre2_code_free)> code(
      pcre2_compile(reinterpret_cast<PCRE2_SPTR>(pattern.data()), pattern.size(),
                    PCRE2_UTF | PCRE2_DOLLAR_ENDONLY, &error, &offset, nullptr),
      pcre2_code_free);
  EXPECT_NE(code, nullptr) << pattern;
  const std::unique_ptr<pcre2_match_data, decltype(&pcre2_match_data_free)> data(
      pcre2_match_data_create(1, nullptr), pcre2_match_data_free);
  return pcre2_match(code.get(), reinterpret_cast<PCRE2_SPTR>(text.data()), text.size(), 0, 0,
                     data.get(), nullptr) >= 0;
}

bool IsValid(const json& value, const json& schema, const json& root);

bool Holds(const std::string& keyword, const json& rule, const json& value, const json& schema,
           const json& root) {
  const auto fits = [&](const json& part) { return IsValid(value, part, root); };
  if (keyword == "$ref") return fits(root["$defs"]["shared"]);
  if (keyword == "allOf") return std::all_of(rule.begin(), rule.end(), fits);
  if (keyword == "anyOf") return std::any_of(rule.begin(), rule.end(), fits);
  if (keyword == "oneOf") return std::count_if(rule.begin(), rule.end(), fits) == 1;
  if (keyword == "enum") return std::find(rule.begin(), rule.end(), value) != rule.end();
  if (keyword == "type" && rule == "integer") {
    return value.is_number() && std::fmod(value.get<double>(), 1) == 0;
  }
  if (keyword == "type") return rule == value.type_name();
  if (value.is_number()) {
    if (keyword == "minimum") return value.get<double>() >= rule.get<double>();
    if (keyword == "exclusiveMaximum") return value.get<double>() < rule.get<double>();
  } else if (value.is_string()) {
    const std::string text = value;
    const int length = std::ranges::count_if(text, [](char c) { return (c & 0xC0) != 0x80; });
    if (keyword == "minLength") return length >= rule;
    if (keyword == "maxLength") return length <= rule;
    if (keyword == "pattern") return Search(rule, text);
  } else if (value.is_array()) {
    if (keyword == "minItems") return value.size() >= rule;
    if (keyword == "maxItems") return value.size() <= rule;
    const size_t fixed = schema.contains("prefixItems") ? schema["prefixItems"].size() : 0;
    for (size_t i = 0; i < value.size(); ++i) {
      if (keyword == "prefixItems" && i < fixed && !IsValid(value[i], rule[i], root)) return false;
      if (keyword == "items" && i >= fixed && !IsValid(value[i], rule, root)) return false;
    }
  } else if (value.is_object()) {
    if (keyword == "required") return value.contains(rule[0].get<std::string>());
    for (const auto& [key, item] : value.items()) {
      const bool is_named = schema.contains("properties") && schema["properties"].contains(key);
      if (keyword == "properties" && is_named && !IsValid(item, rule[key], root)) return false;
      if (keyword == "additionalProperties" && !is_named && !IsValid(item, rule, root))
        return false;
    }
  }
  return true;
}

// JSON Schema's own definition, for the keywords that Draws::Schema() uses.
bool IsValid(const json& value, const json& schema, const json& root) {
  if (schema.is_boolean()) return schema.get<bool>();
  for (const auto& [keyword, rule] : schema.items()) {
    if (!Holds(keyword, rule, value, schema, root)) return false;
  }
  return true;
}

class Draws {
 public:
  int Below(int count) { return static_cast<int>(random() % count); }
  const char* Pick(std::initializer_list<const char*> texts) {
    return texts.begin()[Below(static_cast<int>(texts.size()))];
  }

  std::string Pattern(int depth) {
    std::string pattern;
    for (int parts = 1 + Below(3); parts > 0; --parts) {
      if (Below(8) == 0) pattern += Pick({"^", "$", "|"});
      pattern += depth > 0 && Below(4) == 0
                     ? absl::StrCat("(", Pattern(depth - 1), ")")
                     : Pick({"a", "b", "é", "\"", "[^a]", "[a-é]", "\\d", "\\W", "[\\x00-\\n-]"});
      pattern += Pick({"", "", "", "*", "+?", "?", "{2}", "{0,2}", "{2,}"});
    }
    return pattern;
  }

  // A reference that comes before any nesting could be a loop, which no validator survives.
  json Schema(int depth, bool may_refer) {
    if (Below(12) == 0) return Below(3) > 0;
    json schema = json::object();
    const auto inner = [&] { return Schema(depth - 1, true); };
    for (int keywords = 1 + Below(3); keywords > 0; --keywords) {
      const int kind = Below(depth > 0 ? 14 : 7);
      if (kind < 2)
        schema["type"] = Pick({"integer", "number", "string", "array", "object", "null"});
      if (kind == 2) schema[Pick({"minimum", "exclusiveMaximum"})] = (Below(4000) - 2000) / 16.0;
      if (kind == 3) schema[Pick({"minLength", "maxLength", "minItems", "maxItems"})] = Below(4);
      if (kind == 4) schema["enum"] = json::array({Below(3), Pick({"a", "é\""}), Below(9) / 2.0});
      if (kind == 5) schema["pattern"] = Pattern(1);
      if (kind == 6 && may_refer) schema["$ref"] = "#/$defs/shared";
      if (kind == 7) schema["required"] = json::array({Pick({"a", "b"})});
      if (kind == 8 || kind == 9) schema["properties"][Pick({"", "a", "b"})] = inner();
      if (kind == 10) schema[Pick({"items", "additionalProperties"})] = inner();
      if (kind == 11) schema["prefixItems"].push_back(inner());
      if (kind >= 12) {
        json& list = schema[Pick({"allOf", "anyOf", "oneOf"})];
        for (int i = 0; i < 2; ++i) list.push_back(Schema(depth - 1, may_refer));
      }
    }
    return schema;
  }

  std::mt19937 random{1};
};

TEST(GrammarProperty, EveryTextOfASchemaIsValidAndNoneIsADeadEnd) {
  Draws draws;
  int validated = 0;
  for (int round = 0; round < 600; ++round) {
    json schema = {{"allOf", json::array({draws.Schema(3, true)})}};
    schema["$defs"]["shared"] = draws.Schema(2, false);
    const auto grammar = Compile(GrammarSpec::JsonSchema(schema.dump()));
    if (!grammar.ok()) {
      EXPECT_THAT(grammar.status().message(), testing::ContainsRegex("oneOf|no reply")) << schema;
      continue;
    }
    for (int i = 0; i < 10; ++i) {
      const Walk walk = RandomWalk(*grammar, 300, draws.random);
      ASSERT_FALSE(walk.is_stuck) << schema << walk.text;
      if (!walk.is_whole) continue;
      ASSERT_TRUE(IsValid(json::parse(walk.text), schema, schema)) << schema << walk.text;
      ++validated;
    }
  }
  EXPECT_GT(validated, 3000);
}

TEST(GrammarProperty, APatternTakesTheStringsThatPcreFinds) {
  Draws draws;
  int found = 0;
  for (int round = 0; round < 400; ++round) {
    const std::string start = draws.Pick({"", "", "^", "^(?!a|.*1$)", "^(?=[^b]*é)"});
    const std::string pattern = absl::StrCat(start, "(", draws.Pattern(2), ")");
    const auto grammar = Compile(GrammarSpec::JsonSchema(json{{"pattern", pattern}}.dump()));
    for (int i = 0; i < 40; ++i) {
      std::string text;
      for (int size = draws.Below(6); size > 0; --size) {
        text += draws.Pick({"a", "a", "b", "é", "\"", "1", "\n", "😀"});
      }
      const bool matches = Search(pattern, text);
      ASSERT_EQ(grammar.ok() && Accepts(*grammar, json(text).dump()), matches)
          << pattern << " on " << json(text) << " " << grammar.status();
      found += matches;
    }
  }
  EXPECT_GT(found, 2000);
}

TEST(GrammarProperty, BoundsAndMultiplesTakeExactlyTheirNumbers) {
  Draws draws;
  const auto hundredths = [&] {
    return (draws.Below(41) - 20) * std::stoi(draws.Pick({"1", "10", "55"}));
  };
  const auto spell = [](int value) { return absl::StrFormat("%.2f", value / 100.0); };
  for (int round = 0; round < 60; ++round) {
    const int low = hundredths();
    const int high = low + 101 + std::abs(hundredths());
    const int step = std::stoi(draws.Pick({"1", "1", "7", "50", "100"}));
    const bool open = round % 2 == 0;
    const std::string schema = absl::StrFormat(
        R"({"%s":%s,"%s":%s,"multipleOf":%s})", open ? "exclusiveMinimum" : "minimum", spell(low),
        open ? "exclusiveMaximum" : "maximum", spell(high), spell(step));
    ASSERT_OK_AND_ASSIGN(const Grammar grammar, Compile(GrammarSpec::JsonSchema(schema)));
    for (int value = low - 120; value <= high + 120; ++value) {
      const bool fits = value >= low + open && value <= high - open && value % step == 0;
      ASSERT_EQ(Accepts(grammar, spell(value)), fits) << schema << " on " << value;
      ASSERT_EQ(Accepts(grammar, absl::StrCat(value / 100.0)), fits) << schema << " on " << value;
    }
  }
}

}  // namespace
}  // namespace baton::grammar
