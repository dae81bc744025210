// Where the process's log goes, and in what form.
#pragma once

#include <cstdint>
#include <string>

namespace baton {

enum class LogFormat : uint8_t { kText, kJson };

// Call once. From then on each message is one line of standard error: "12:34:56 NAME: message", or
// a JSON object. The second starts a thread, and adds a line for each request.
void StartLog(std::string name, LogFormat format);

}  // namespace baton
