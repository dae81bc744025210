#include "router/openai/structure_json.h"

#include <optional>
#include <string_view>

#include "absl/strings/str_cat.h"

namespace baton {
namespace {

constexpr Unsupported kUnsupported[] = {
    {"guided_grammar"},
    {"guided_whitespace_pattern"},
    {"guided_decoding_backend", R"("auto")"},
    {"structural_tag"},
};
constexpr Unsupported kUnsupportedInOutputs[] = {
    {"grammar"},
    {"structural_tag"},
    {"whitespace_pattern"},
    {"disable_any_whitespace", "false"},
    {"disable_additional_properties", "false"},
};

class Reader {
 public:
  explicit Reader(v1::GenerateRequest& request) : request_(request) {}

  void ReadResponseFormat(const Fields& body) {
    if (!body.Find("response_format")) return;
    const Fields format = body.Object("response_format");
    const std::string type = format.Text("type");
    if (type == "json_object") {
      Claim(body, "response_format").set_json_object(true);
    } else if (type == "json_schema") {
      format.Require("json_schema");
      const Fields named = format.Object("json_schema");
      named.Require("schema");
      Claim(body, "response_format").set_json_schema(named.ObjectText("schema"));
    } else if (type != "text") {
      format.Fail("type", "must be text, json_object or json_schema");
    }
  }

  // The fields `prefix` + "json", "regex", "choice" and "json_object".
  void ReadForms(const Fields& fields, const std::string& prefix) {
    std::string name = prefix + "json";
    if (const std::optional<JsonView> schema = fields.Find(name)) {
      Claim(fields, name)
          .set_json_schema(schema->is_string() ? schema->String() : fields.ObjectText(name));
    }
    name = prefix + "regex";
    if (fields.Find(name)) Claim(fields, name).set_regex(fields.Text(name));
    name = prefix + "choice";
    if (fields.Find(name)) {
      fields.ReadStrings(name, *Claim(fields, name).mutable_choice()->mutable_values());
    }
    name = prefix + "json_object";
    if (fields.Flag(name)) Claim(fields, name).set_json_object(true);
  }

  const std::string& field() const { return field_; }

 private:
  v1::StructuredOutput& Claim(const Fields& fields, std::string_view name) {
    if (!field_.empty()) fields.Fail(name, absl::StrCat("cannot go with ", field_));
    field_ = fields.PathOf(name);
    return *request_.mutable_structured_output();
  }

  v1::GenerateRequest& request_;
  std::string field_;
};

}  // namespace

std::string ReadStructure(const Fields& body, v1::GenerateRequest& request) {
  const Fields outputs = body.Object("structured_outputs");
  body.Refuse(kUnsupported);
  outputs.Refuse(kUnsupportedInOutputs);
  Reader reader(request);
  reader.ReadResponseFormat(body);
  reader.ReadForms(outputs, "");
  reader.ReadForms(body, "guided_");
  // A misspelled name must not give a reply with no form.
  if (body.Find("structured_outputs") && reader.field().empty()) {
    body.Fail("structured_outputs", "must give json, regex, choice or json_object");
  }
  return reader.field();
}

}  // namespace baton
