#include "cli/yaml.h"

#include "base/testing.h"

namespace baton {
namespace {

using Cases = std::vector<std::pair<std::string, std::string>>;

TEST(Yaml, ReadsWhatPeopleAndToolsWrite) {
  for (const auto& [text, json] : Cases{
           {"", "null"},
           {"# nothing\n---\n", "null"},
           {"\xEF\xBB\xBF---\r\na: 1\r\n\r\nb: x y  # why\r\n...\r\n", R"({"a":1,"b":"x y"})"},
           {"  a: 1\n  b:\n  c: ~", R"({"a":1,"b":null,"c":null})"},
           {"a: host:1\nb: c#d\nc: -1\nd: ::1", R"({"a":"host:1","b":"c#d","c":-1,"d":"::1"})"},
           {"a: True\nb: 010\nc: '1'\nd: 0.5", R"({"a":true,"b":"010","c":"1","d":0.5})"},
           {"a:\n- x\n- y\nb:\n  - z", R"({"a":["x","y"],"b":["z"]})"},
           {"a:\n  b:\n    c: 1\n  # no\n  d: 2\ne: 3", R"({"a":{"b":{"c":1},"d":2},"e":3})"},
           {"a: {b: c, d: [x:1, 'y',],}", R"({"a":{"b":"c","d":["x:1","y"]}})"},
           {"a:\n  '{\"b\": 1,\n    \"c\": 2}'", R"({"a":"{\"b\": 1, \"c\": 2}"})"},
           {"'a' : 'it''s # \\n'\nb: ''", R"({"a":"it's # \\n","b":""})"},
           {"{\n\t\"a\":\"\\ud83d\\ude00\\\"\\/\\\\\",\n\t\"b\":{}\n}",
            R"({"a":"😀\"/\\","b":{}})"},
           {"a: |\n  x\n\n   # y\n\nb: |-\n z\n", R"({"a":"x\n\n # y\n","b":"z"})"},
           {"a: >-\n  x\n  y\n\n  z\n   w\nb: |\nc: 1", R"({"a":"x y\nz\n w","b":"","c":1})"},
       }) {
    ASSERT_OK_AND_ASSIGN(const YamlValue value, ParseYaml(text));
    EXPECT_EQ(ToJson(value), json) << text;
  }
}

TEST(Yaml, RefusesWhatItMightMisreadAndGivesTheLine) {
  for (const auto& [text, error] : Cases{
           {"a: 1\nb:2", "2: expected 'name: value'"},
           {"# c\na:1\nb: 2", "2: expected 'name: value'"},
           {"a: 1\n- b", "2: anchors, tags"},
           {"a: 1\n  b: 2", "2: this line is indented more"},
           {"  a: 1\nb: 2", "2: this line does not line up"},
           {"a:\n\tb: 1", "2: indent with spaces"},
           {"a: &x 1", "1: anchors"},
           {"a: !!str 1", "1: anchors"},
           {"a: b: c", "1: more follows"},
           {"a: [::1]:80", "1: more follows"},
           {"a:\n- b: c", "2: more follows"},
           {"a: 'b\nc: d", "1: the quote is not closed"},
           {"a: \"C:\\models\"", "1: double quotes take only"},
           {"a: [1,\n", "1: a ']' is missing"},
           {"{\"a\": 1\n \"b\": 2}", "2: expected ',' or '}'"},
           {"a: [,]", "1: a value is missing"},
           {"a: |+\n b", "1: only |"},
           {"a: 1\n---\na: 2", "2: only one document"},
           {std::string("a\0:\0", 4), "not UTF-8"},
           {std::string(100'000, '['), "nested too deeply"},
       }) {
    EXPECT_THAT(ParseYaml(text), IsError(absl::StatusCode::kInvalidArgument, error)) << text;
  }
}

}  // namespace
}  // namespace baton
