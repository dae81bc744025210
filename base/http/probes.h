// The routes that every Baton process serves.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "base/http/http_server.h"

namespace baton {

// Each runs on the HTTP server's thread, so that a busy process still answers. None may block.
struct Probes {
  std::function<bool()> healthy;         // GET /health: 200 or 503.
  std::function<bool()> ready;           // GET /ready: 200 or 503.
  std::function<bool()> accepted;        // GET /accepted: 200 or 503. Only nodes have it.
  std::function<std::string()> metrics;  // GET /metrics, in Prometheus's text format.
};

// A route that answers at once. `answer` must not block.
HttpRoute GetRoute(std::string path, std::function<HttpResponse()> answer,
                   HttpAccess access = HttpAccess::kKey);

std::vector<HttpRoute> ProbeRoutes(Probes probes);

}  // namespace baton
