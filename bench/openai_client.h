#pragma once

#include <memory>

#include "bench/client.h"
#include "bench/options.h"

namespace baton::bench {

// Streams completions or chat from `options.base_url`, over HTTP/1.1 with a connection for each
// request. It uses no proxy and follows no redirect, so the API key goes to that host alone.
std::unique_ptr<Client> MakeOpenAiClient(ClientOptions options);

}  // namespace baton::bench
