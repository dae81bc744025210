#include "metrics/record_json.h"

#include <google/protobuf/message.h>

#include <cmath>
#include <utility>

#include "absl/log/log.h"
#include "absl/strings/str_cat.h"
#include "text/json_text.h"

namespace baton {
namespace {

using google::protobuf::FieldDescriptor;

void AppendField(const google::protobuf::Message& message, const FieldDescriptor* field,
                 std::string& out) {
  const google::protobuf::Reflection& reflection = *message.GetReflection();
  if (field->is_repeated()) {
    out += '[';
    for (int i = 0; i < reflection.FieldSize(message, field); ++i) {
      absl::StrAppend(&out, i == 0 ? "" : ",", reflection.GetRepeatedInt32(message, field, i));
    }
    out += ']';
    return;
  }
  switch (field->cpp_type()) {
    case FieldDescriptor::CPPTYPE_MESSAGE:
      return AppendJsonRecord(reflection.GetMessage(message, field), out);
    case FieldDescriptor::CPPTYPE_BOOL:
      return absl::StrAppend(&out, reflection.GetBool(message, field) ? "true" : "false");
    case FieldDescriptor::CPPTYPE_DOUBLE: {
      // It may be a peer's.
      const double number = reflection.GetDouble(message, field);
      return std::isfinite(number) ? AppendJsonNumber(number, out) : absl::StrAppend(&out, "null");
    }
    case FieldDescriptor::CPPTYPE_INT32:
      return absl::StrAppend(&out, reflection.GetInt32(message, field));
    case FieldDescriptor::CPPTYPE_INT64:
      return absl::StrAppend(&out, reflection.GetInt64(message, field));
    case FieldDescriptor::CPPTYPE_STRING:
      return AppendJsonString(reflection.GetString(message, field), out);
    default:
      LOG(FATAL) << "No JSON form for " << field->full_name();
  }
}

}  // namespace

void AppendJsonRecord(const google::protobuf::Message& message, std::string& out) {
  out += '{';
  const char* separator = "";
  for (int i = 0; i < message.GetDescriptor()->field_count(); ++i) {
    const FieldDescriptor* field = message.GetDescriptor()->field(i);
    if (field->has_presence() && !message.GetReflection()->HasField(message, field)) continue;
    absl::StrAppend(&out, std::exchange(separator, ","), "\"", field->name(), "\":");
    AppendField(message, field, out);
  }
  out += '}';
}

}  // namespace baton
