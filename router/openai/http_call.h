// Gives each HTTP request an ApiCall, and its answer the call's id.
#pragma once

#include <memory>
#include <string_view>

#include "base/http/http_server.h"
#include "router/api_call.h"

namespace baton {

inline constexpr char kCompletionsPath[] = "/v1/completions";
inline constexpr char kChatPath[] = "/v1/chat/completions";

// For HttpOptions::observe.
std::shared_ptr<HttpObserver> OpenHttpCall(const CallLedger& ledger, std::string_view path,
                                           HeaderLookup header);

// Only on a server that observes with the function above.
std::shared_ptr<ApiCall> CallOf(const HttpResponder& responder);

}  // namespace baton
