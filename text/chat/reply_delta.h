// What is new of a chat's reply.
#pragma once

#include <string>
#include <vector>

namespace baton {

struct ToolCallDelta {
  int index = 0;          // Counts the reply's calls from 0.
  std::string name;       // Whole in a call's first delta, and empty in the others.
  std::string arguments;  // The next part of the JSON text, as the model wrote it.

  bool operator==(const ToolCallDelta&) const = default;
};

struct ReplyDelta {
  std::string reasoning;
  std::string content;
  std::vector<ToolCallDelta> tool_calls;  // At most one for each index, in order.

  // Makes this the sum of both. All the deltas of a reply add up to the unstreamed reply.
  void Append(const ReplyDelta& next);

  bool operator==(const ReplyDelta&) const = default;
};

}  // namespace baton
