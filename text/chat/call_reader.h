// Reads the JSON object of one tool call, a byte at a time.
//
// Its members are "name", and "arguments" or "parameters", in any order; a "type" or an "id" is
// passed over. The arguments are an object, or a string that holds one. An object is handed on as
// it comes and is not validated, so a call that goes wrong halfway is still a call, and what the
// model wrote reaches the client.
#pragma once

#include <set>
#include <string>
#include <utility>

namespace baton {

using ToolNames = std::set<std::string>;

class CallReader {
 public:
  enum class Result { kMore, kDone, kRefused };

  // Null if a marker has announced the call. Otherwise the object is just JSON, unless it has
  // arguments and names one of `tools`, which must outlive the reader.
  explicit CallReader(const ToolNames* tools) : tools_(tools) {}

  // kRefused: `byte` cannot come next, and was not taken. Call it no more after that or kDone.
  Result Take(char byte);

  // Whether the name is known and the arguments have begun. Only then is it a call.
  bool begun() const { return !name_.empty() && has_arguments_; }
  const std::string& name() const { return name_; }

  // What has come of them since the last time.
  std::string TakeArguments() { return std::exchange(arguments_, ""); }

  // The bytes that a begun call does not account for: all of them, until it has begun.
  const std::string& leftover() const { return leftover_; }

 private:
  enum class State {
    kStart,
    kBeforeKey,
    kKey,
    kColon,
    kBeforeValue,
    kString,
    kObject,
    kAfterValue
  };
  enum class Member { kName, kArguments, kOther };

  // These return whether the byte fits.
  bool TakeBetweenTokens(char byte);
  bool TakeInString(char byte);
  bool TakeInObject(char byte);
  bool SetKey(const std::string& key);
  bool SetValue(std::string value);

  Result Close();
  // Follows quotes and escapes.
  void Scan(char byte);

  const ToolNames* tools_;
  State state_ = State::kStart;
  Member member_ = Member::kOther;
  bool in_string_ = false;
  bool escaped_ = false;
  int depth_ = 0;       // Of the arguments' braces.
  std::string string_;  // The key or value so far, with its quotes and escapes.
  std::string name_;
  bool has_arguments_ = false;
  std::string arguments_;
  std::string leftover_;
};

}  // namespace baton
