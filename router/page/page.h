// The router's page for people: the nodes, a prompt box and the timeline of a request.
#pragma once

#include "base/http/http_server.h"

namespace baton {

// GET /. It needs no API key, because it holds nothing of the cluster: its script asks for a key,
// and calls the public routes with it.
HttpRoute PageRoute();

}  // namespace baton
