// What each keyword allows, and how what is not enforced is refused.
#include "absl/strings/str_cat.h"
#include "base/testing.h"
#include "text/grammar/testing.h"

namespace baton::grammar {
namespace {

using Texts = std::vector<std::string>;

void Expect(const GrammarSpec& spec, const Texts& good, const Texts& bad) {
  SCOPED_TRACE(spec.text.substr(0, 200));
  ASSERT_OK_AND_ASSIGN(const Grammar grammar, Compile(spec));
  for (const std::string& text : good) EXPECT_TRUE(Accepts(grammar, text)) << text.substr(0, 99);
  for (const std::string& text : bad) EXPECT_FALSE(Accepts(grammar, text)) << text.substr(0, 99);
}

void Expect(const std::string& schema, const Texts& good, const Texts& bad) {
  Expect(GrammarSpec::JsonSchema(schema), good, bad);
}

void ExpectRefused(const std::string& schema, const std::string& cause) {
  EXPECT_THAT(CheckGrammar(GrammarSpec::JsonSchema(schema)),
              IsError(absl::StatusCode::kInvalidArgument, cause))
      << schema.substr(0, 200);
}

// `pattern` for each number below `count`, which stands for its @.
std::string Many(int count, std::string_view pattern, std::string_view separator = ",") {
  std::string text;
  for (int i = 0; i < count; ++i) {
    if (i > 0) text += separator;
    for (const char c : pattern) text += c == '@' ? absl::StrCat(i) : std::string(1, c);
  }
  return text;
}

TEST(SchemaTest, AJsonObjectIsAnyObjectWithBoundedWhitespace) {
  const std::string indent(40, ' ');
  Expect(GrammarSpec::JsonObject(),
         {"{}", R"({"a": [1, -2.5e-3, true, null, {"": "é\n\u00e9\ud83d\ude00\/"}],"b":{}})",
          "{\n" + indent + "\"a\": [\n\t1\n]\n}"},
         {"[]", " {}", "{} ", R"({"a":01})", R"({"a":1,})", R"({"a":  1})", "{\n\n\"a\":1}",
          "{\n " + indent + "\"a\":1}", "{\"\n\":1}", R"({"\ud83d":1})", "{\"\xC0\x80\":1}",
          "{\"\xED\xA0\x80\":1}", R"({"a":12345678901234567890})"});
}

TEST(SchemaTest, PropertiesComeInOrderAndOnlyOptionalOnesMayBeLeftOut) {
  Expect(R"({"type":"object","title":"T","x-mine":1,"minProperties":null,"required":["a"],
             "properties":{"z":{"type":"null"},"a":{"type":"boolean"},"q\"":{"const":1}}})",
         {R"({"a":true})", R"({"z":null,"a":false,"q\"":1})"},
         {"{}", R"({"z":null})", R"({"a":true,"z":null})", R"({"a":true,"other":1})"});
  Expect(R"({"type":"object","properties":{}})", {"{}"}, {R"({"a":1})"});
  Expect(R"({"type":"object","required":["a"]})", {R"({"a":1,"b":2})"}, {R"({"b":2})"});
}

TEST(SchemaTest, OtherKeysNeverRepeatANamedOne) {
  Expect(R"({"properties":{"a":{"type":"null"}},"additionalProperties":{"type":"integer"}})",
         {R"({"a":null,"ab":1,"":2})", R"({"b":1})"},
         {R"({"a":1})", R"({"a":null,"a":1})", R"({"\u0061":1})", R"({"b":null})"});
}

TEST(SchemaTest, Dicts) {
  Expect(R"({"type":"object","additionalProperties":{"type":"integer"},"minProperties":1,
             "maxProperties":2,"propertyNames":{"enum":["a","b","c"]}})",
         {R"({"b":1})", R"({"b":1,"a":2})"}, {"{}", R"({"d":1})", R"({"a":1,"b":2,"c":3})"});
  Expect(R"({"type":"object","patternProperties":{"^k":{"type":"null"}}})", {R"({"k1":null})"},
         {R"({"k1":1})"});
}

TEST(SchemaTest, ArraysAndTuples) {
  Expect(R"({"type":"array","items":{"type":"integer"},"minItems":2,"maxItems":3})",
         {"[1,2]", "[1, 2, 3]"}, {"[]", "[1]", "[1,2,3,4]", "[1,2.5]"});
  Expect(R"({"prefixItems":[{"const":1},{"const":2}],"minItems":2,"maxItems":2})", {"[1,2]"},
         {"[1]", "[2,1]", "[1,2,3]"});
  Expect(R"({"items":[{"const":1}],"additionalItems":false,"uniqueItems":false})", {"[]", "[1]"},
         {"[1,1]"});
  Expect(R"({"type":"array","items":false})", {"[]"}, {"[1]"});
}

TEST(SchemaTest, StringsAreCountedInCharacters) {
  Expect(R"({"type":"string","minLength":2,"maxLength":3})",
         {R"("é😀")", R"("\n\"a")", R"("\ud83d\ude00ab")"},
         {R"("😀")", R"("abcd")", R"("\ud83d\ude00")"});
  Expect(R"({"pattern":"\\d\"","minLength":3,"maxLength":4})", {R"("a1\"")", R"("1\"bc")"},
         {R"("1\"")", R"("abc")", R"("a1\"bc")"});
  Expect(R"({"maxLength":1000000000000})", {'"' + std::string(100'000, 'a') + '"'}, {"1"});
}

TEST(SchemaTest, APatternLeavesOutWhatDialectsDisagreeOn) {
  Expect(R"({"pattern":"^(?!\\s*$).+"})", {"\" a\""}, {"\" \"", "\"\u00A0\""});
  Expect(GrammarSpec::Regex(R"([^\S\n][^\s]\s\S)"), {" a b"},
         {"\uFEFFz b", " \u3000 b", " a\u0085b", " a \u00A0"});
}

TEST(SchemaTest, Formats) {
  const auto expect = [](const char* name, Texts good, Texts bad) {
    for (Texts* texts : {&good, &bad}) {
      for (std::string& text : *texts) text = absl::StrCat("\"", text, "\"");
    }
    Expect(absl::StrCat(R"({"type":"string","format":")", name, "\"}"), good, bad);
  };
  expect("date", {"2024-02-29", "2000-02-29", "1999-12-31"},
         {"2023-02-29", "1900-02-29", "2024-04-31"});
  expect("date-time", {"2024-01-05T23:59:00.5+01:00"}, {"2024-01-05T24:00:00Z"});
  expect("time", {"08:30:00Z"}, {"08:30:00"});
  expect("duration", {"P3DT4H", "PT5S", "P2W"}, {"P", "P1DT"});
  expect("email", {"jane.doe+x@mail.example.com"}, {"jane@", "a..b@example.com"});
  expect("uri", {"https://example.com:8080/a%20b?c=d#e"}, {"example.com", "https://a.com/ b"});
  expect("uuid4", {"123e4567-e89b-42d3-a456-426614174000"},
         {"123e4567-e89b-12d3-a456-426614174000"});
  expect("ipv4", {"192.0.2.255"}, {"192.0.2.256", "01.0.0.0"});
  expect("ipv6", {"2001:db8::1", "::", "1:2:3:4:5:6:7:8"}, {"1::2::3", "1:2:3:4::5:6:7:8"});
  Expect(R"({"type":"integer","format":"int32"})", {"-2147483648"}, {"2147483648"});
  Expect(R"({"format":"email","maxLength":254})", {R"("a@b.org")"}, {R"("a")"});
  Expect(R"({"format":"uri","minLength":1,"maxLength":2083})", {R"("http://a.org/")"}, {"\"a\""});
}

TEST(SchemaTest, BoundsHoldAlsoOnceANumberIsReadAsADouble) {
  Expect(R"({"type":"number","exclusiveMinimum":0,"exclusiveMaximum":1})",
         {"0.5", "0.999999999999999"}, {"0", "0.0", "-0.0", "1.0", "0.99999999999999999", "5e1"});
  Expect(R"({"type":"number","multipleOf":0.25,"minimum":-1e1})", {"-10", "0.5", "3.750"},
         {"0.3", "0.251", "-10.25"});
  Expect(R"({"type":"integer","maximum":9007199254740993})", {"9007199254740993"},
         {"9007199254740994"});
}

TEST(SchemaTest, ListedValuesMustFitTheOtherKeywords) {
  Expect(R"({"enum":["a","abc",1,7,null,[1,{"k":2}]],"maxLength":2,"minimum":5})",
         {R"("a")", "7", "null", R"([1,{"k":2}])"}, {R"("abc")", "1"});
  Expect(R"({"type":"string","enum":["a","b",1],"allOf":[{"enum":["b","c",1]}]})", {R"("b")"},
         {R"("a")", R"("c")", "1"});
  Expect(R"({"const":null})", {"null"}, {"1"});
}

TEST(SchemaTest, ReferencesRecurAndCombineWithTheirSiblings) {
  Expect(R"({"$ref":"#/$defs/a~1b%20c","required":["n"],"$defs":{"a/b c":{"properties":{
             "n":{"anyOf":[{"$ref":"#"},{"type":"null"}],"default":null}}}}})",
         {R"({"n":{"n":{"n":null}}})"}, {"{}", R"({"n":{}})"});
  Expect(R"({"anyOf":[{"$ref":"#"},{"type":"null"}]})", {"null"}, {"1"});
  Expect(R"({"minimum":5,"anyOf":[{"type":"integer"},{"type":"null"}]})", {"5", "null"}, {"4"});
}

TEST(SchemaTest, OneOfIsEnforcedWhereItsAlternativesExcludeEachOther) {
  // Pydantic does not require a tag that has a default, and yet needs it.
  Expect(R"({"discriminator":{"propertyName":"k"},"oneOf":[
             {"type":"object","properties":{"n":{"type":"null"},"k":{"const":"a"}}},
             {"type":"object","properties":{"k":{"enum":["b","c"]}}},{"type":"null"}]})",
         {R"({"k":"a"})", R"({"k":"c"})", "null"}, {"{}", R"({"n":null})"});
  Expect(R"({"oneOf":[{"const":1},{"const":2},{"type":"string"}]})", {"2", R"("")"}, {"3"});
  ExpectRefused(R"({"oneOf":[{"type":"integer"},{"type":"number"}]})", R"("oneOf" at # is)");
  ExpectRefused(R"({"oneOf":[{"const":1},{"const":1.0}]})", "oneOf");
}

TEST(SchemaTest, WhatWouldNotBeEnforcedIsRefusedByNameAndPlace) {
  for (const char* keyword : {"not", "if", "contains", "dependentRequired", "unevaluatedProperties",
                              "$dynamicRef", "uniqueItems", "misspelt"}) {
    ExpectRefused(absl::StrCat(R"({"properties":{"a":{"anyOf":[{")", keyword, R"(":true}]}}})"),
                  absl::StrCat("\"", keyword, "\" at #/properties/a/anyOf/0 is not supported"));
  }
  ExpectRefused(R"({"format":"colour"})", R"("format": "colour")");
  ExpectRefused(R"({"type":"text"})", R"("type": "text")");
  ExpectRefused(R"({"minLength":-1})", "minLength");
  ExpectRefused(R"({"minProperties":2})", "minProperties");
  ExpectRefused(R"({"multipleOf":0})", "multipleOf");
  ExpectRefused(R"({"const":[1],"maxItems":0})", "maxItems");
  ExpectRefused(R"({"$ref":"other.json"})", "must begin with #/");
  ExpectRefused(R"({"$ref":"#/$defs/none"})", "leads nowhere");
  ExpectRefused(R"({"pattern":"(a)\\1"})", "pattern: the escape \\1");
  ExpectRefused(R"({"pattern":"a(?=b)b"})", "lookahead");
  ExpectRefused(R"({"type":"null","type":"string"})", "repeated");
  ExpectRefused("{", "not valid JSON");
  ExpectRefused("3", "must be an object");
}

TEST(SchemaTest, ASchemaThatNothingSatisfiesIsRefused) {
  for (const char* schema :
       {"false", R"({"enum":[]})", R"({"type":"integer","minimum":0.2,"maximum":0.8})",
        R"({"pattern":"^a{3}$","maxLength":2})", R"({"type":"array","minItems":2,"maxItems":1})",
        R"({"type":"object","properties":{"a":{"$ref":"#"}},"required":["a"]})"}) {
    ExpectRefused(schema, "no reply can satisfy it");
  }
}

TEST(SchemaTest, LargeSchemasCompileAndExplosiveOnesAreRefused) {
  Expect(absl::StrCat(R"({"properties":{)", Many(5000, R"("property_@":{"maxLength":@})"),
                      R"(},"required":[)", Many(5000, R"("property_@")"), "]}"),
         {"{" + Many(5000, R"("property_@":"")") + "}"}, {"{}"});
  Expect(absl::StrCat(R"({"enum":[)", Many(20'000, R"("value @")"), "]}"), {R"("value 19999")"},
         {R"("value 20000")"});
  Expect(R"({"type":"array","items":{"$ref":"#"}})",
         {std::string(100'000, '[') + std::string(100'000, ']')}, {std::string(100'000, '[')});

  ExpectRefused(absl::StrCat(R"({"const":")", std::string(500'000, 'a'), R"(","oneOf":[)",
                             Many(150'000, "{}"), "]}"),
                "too complex");
  ExpectRefused(R"({"minimum":1)" + std::string(500, '0') + "e-500}", "a number is longer");
  ExpectRefused(R"({"pattern":"a.{30}$"})", "too complex");
  ExpectRefused(R"({"pattern":"((a{1000}){1000}){1000}"})", "too complex");
  ExpectRefused(
      absl::StrCat(R"({"allOf":[)", Many(30, R"({"anyOf":[{"minimum":@},{"maximum":@}]})"), "]}"),
      "too complex");
  ExpectRefused(Many(200, R"({"items":)", "") + "{}" + std::string(200, '}'), "nested more than");
  ExpectRefused(R"({"title":")" + std::string(kMaxGrammarBytes, 'a') + "\"}", "larger than");
}

TEST(SpecTest, PartsCombineAndSurviveTheWire) {
  using Spec = GrammarSpec;
  const Spec spec = Spec::Sequence(
      {Spec::Optional(Spec::TextUntil("aab")), Spec::Choice({"x", "xy", "是"}),
       Spec::OneOrMore(Spec::Sequence({Spec::Marker("<"), Spec::JsonSchema(R"({"const":1})")}))});
  Expect(spec, {"x<1", "é aaabxy<1<1", "aab是<1"}, {"x", "aabaabx<1", "abx<1", "x<2"});
  const std::string bytes = SerializeGrammar(spec);
  EXPECT_TRUE(ParseGrammar(bytes).value() == spec);
  for (size_t size = 0; size < bytes.size(); ++size) {
    EXPECT_FALSE(ParseGrammar(bytes.substr(0, size)).ok());
  }
  EXPECT_FALSE(CheckGrammar(Spec::Choice({})).ok());
  EXPECT_FALSE(CheckGrammar(Spec::Literal("")).ok());
  EXPECT_FALSE(CheckGrammar(Spec::Choice({"\xFF"})).ok());
}

}  // namespace
}  // namespace baton::grammar
