// One client's connection to the HTTP server: reading requests, routing them and sending answers.
#pragma once

#include <atomic>
#include <boost/asio/ip/tcp.hpp>
#include <memory>
#include <vector>

#include "base/http/http_server.h"
#include "base/http/mailbox.h"

namespace baton {

// What all connections of a server share.
struct HttpSite {
  std::vector<HttpRoute> routes;
  HttpOptions options;
  std::shared_ptr<Mailbox> mailbox;
  std::atomic<bool> keep_alive = true;
  std::atomic<int> open_answers = 0;
  size_t unhandled_bytes = 0;  // Received, and not yet given to a handler.
};

// On the server's thread. `site` must outlive the socket's io_context.
void Serve(boost::asio::ip::tcp::socket socket, HttpSite& site);

}  // namespace baton
