// An asynchronous HTTP/1.1 server on one thread of its own.
#pragma once

#include <chrono>
#include <cstddef>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "base/clock.h"
#include "base/header_lookup.h"

namespace baton {

class ApiKeys;
class TlsIdentity;

struct HttpResponse {
  int status = 200;
  std::string content_type = "text/plain; charset=utf-8";
  std::string body;
  std::vector<std::pair<std::string, std::string>> headers;
};

// Follows one request from its header on, even if the server itself refuses it. The server keeps it
// until the answer begins or the connection ends.
class HttpObserver {
 public:
  virtual ~HttpObserver() = default;

  // On the server's thread, at most once. It may add headers.
  virtual void OnAnswer(HttpResponse& response) = 0;
};

// The answer to one request: either Respond(), or BeginStream(), any number of Write() and
// EndStream(). Thread-safe, and never blocks. Calls do nothing once the client or the server is
// gone. Dropping an unfinished responder closes the connection.
class HttpResponder {
 public:
  virtual ~HttpResponder() = default;

  virtual void Respond(HttpResponse response) = 0;
  virtual void BeginStream(std::string content_type) = 0;
  virtual void Write(std::string bytes) = 0;
  virtual void EndStream() = 0;
  // From the next Write() on, the client may be this many bytes behind beyond `max_unsent_bytes`.
  // For a burst that no client could take as fast as it is written.
  virtual void AllowBehind(size_t bytes) = 0;

  // `callback` runs at most once, on the server's thread, if the connection ends before the answer
  // is complete: the client closed it (even only its sending half), or passed a limit.
  virtual void OnHangUp(std::function<void()> callback) = 0;

  // What HttpOptions::observe gave for this request, or null.
  virtual const std::shared_ptr<HttpObserver>& observer() const = 0;
};

// What a request needs on a server that has keys or TLS. One with a body always needs both.
enum class HttpAccess {
  kKey,    // A key, and TLS.
  kNoKey,  // Only TLS.
  kProbe,  // Neither.
};

struct HttpRoute {
  std::string method;
  std::string path;  // Matched after percent-decoding. A query string is ignored.
  // Runs on the server's thread, so it must not block.
  std::function<void(std::string body, std::shared_ptr<HttpResponder> responder)> handler;
  // In place of `handler`: answers for every path that begins with `path`, given the rest of it.
  std::function<HttpResponse(std::string_view rest)> below;
  HttpAccess access = HttpAccess::kKey;
};

struct HttpOptions {
  size_t max_header_bytes = 32 << 10;  // Past it, 431.
  size_t max_body_bytes = 16 << 20;    // Past it, 413.
  // For the requests that are being read, on all connections together. Past it, large ones get 429.
  size_t max_unhandled_bytes = 256 << 20;
  // A stream whose client falls this far behind is closed.
  size_t max_unsent_bytes = 16 << 20;
  // For the next request's header to arrive. Longer than the 60 s that load balancers keep a
  // connection, so that they are the ones to close it.
  Duration idle_timeout = std::chrono::seconds(75);
  // For a whole body to arrive, and for a client that takes no bytes to take some.
  Duration stall_timeout = std::chrono::seconds(60);
  // With these, a request that lacks a key gets 401 as soon as its header is read, whether or not
  // its path exists.
  std::shared_ptr<const ApiKeys> api_keys;
  // With this, the port speaks TLS. It still answers probes in plain HTTP, and the rest with 400.
  std::shared_ptr<const TlsIdentity> tls;
  // Words the server's own refusals: 400, 401, 404, 405, 413, 429 and 431.
  std::function<HttpResponse(int status, std::string_view message)> refusal =
      [](int status, std::string_view message) {
        return HttpResponse{.status = status, .body = std::string(message) + "\n"};
      };
  // Optional. Runs on the server's thread for each request but a probe. `path` is empty if the
  // header was unreadable.
  std::function<std::shared_ptr<HttpObserver>(std::string_view path, HeaderLookup header)> observe;
};

class HttpServer {
 public:
  // Port 0 takes a free one.
  static absl::StatusOr<std::unique_ptr<HttpServer>> Start(const std::string& host, int port,
                                                           std::vector<HttpRoute> routes,
                                                           HttpOptions options = {});

  // Closes every connection. No handler or hang-up callback runs afterwards.
  virtual ~HttpServer() = default;

  virtual int port() const = 0;

  // From now on each answer ends its connection, so that a client's next one goes elsewhere.
  virtual void StopKeepAlive() = 0;
  // The requests that have been read, and whose answers the socket has not taken in full.
  virtual int open_answers() const = 0;
};

}  // namespace baton
