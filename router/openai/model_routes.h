// The HTTP routes that tell of the model and its tokenizer, and need no node.
#pragma once

#include <vector>

#include "base/http/http_server.h"
#include "router/dispatcher.h"

namespace baton {

// /v1/models, /v1/models/{id}, /tokenize, /detokenize, /tokenizer_info and /version. `dispatcher`
// must outlive their server.
std::vector<HttpRoute> ModelRoutes(Dispatcher& dispatcher);

}  // namespace baton
