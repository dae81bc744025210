// OpenAI's completions and chat, as a skin over the dispatcher.
#pragma once

#include <cstddef>
#include <vector>

#include "base/http/http_server.h"
#include "router/dispatcher.h"

namespace baton {

// /v1/completions and /v1/chat/completions. A reply that is not streamed is given up once it has
// more than `max_reply_bytes`. `dispatcher` must outlive their server, which must observe with
// OpenHttpCall().
std::vector<HttpRoute> GenerateRoutes(Dispatcher& dispatcher, size_t max_reply_bytes);

}  // namespace baton
