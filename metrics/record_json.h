// A request's record as JSON, for replies and for the log.
#pragma once

#include <string>

namespace google::protobuf {
class Message;
}

namespace baton {

// A message of numbers, strings, lists of int32 and such messages, with its zeros. Protobuf's own
// JSON would quote 64-bit integers.
void AppendJsonRecord(const google::protobuf::Message& message, std::string& out);

}  // namespace baton
