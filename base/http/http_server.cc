#include "base/http/http_server.h"

#include <pthread.h>

#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>
#include <thread>

#include "absl/log/log.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "base/http/connection.h"
#include "base/status.h"

namespace baton {
namespace {

namespace asio = boost::asio;
using asio::ip::tcp;
using boost::system::error_code;

// How many new connections the thread takes before it looks at its sockets again.
constexpr int kAcceptsPerTurn = 64;
// The kernel lowers this to its own limit. Asio's largest is SOMAXCONN, only 128 in old headers,
// and a client or a probe that finds the backlog full loses a second.
constexpr int kBacklog = 65535;

class Server final : public HttpServer {
 public:
  Server(std::vector<HttpRoute> routes, HttpOptions options)
      : site_{std::move(routes), std::move(options)} {
    site_.mailbox = std::make_shared<Mailbox>(io_);
  }

  ~Server() override {
    // Stopping in turn lets the answers that are already posted reach their sockets.
    site_.mailbox->Post([this] { asio::post(io_, [this] { io_.stop(); }); });
    if (thread_.joinable()) thread_.join();
    site_.mailbox->Close();
  }

  absl::Status Listen(const std::string& host, int port) {
    error_code error;
    const std::string_view bare_host = absl::StripSuffix(absl::StripPrefix(host, "["), "]");
    const auto found = tcp::resolver(io_).resolve(bare_host, absl::StrCat(port),
                                                  tcp::resolver::numeric_service, error);
    if (!error) acceptor_.open(found.begin()->endpoint().protocol(), error);
    if (!error) acceptor_.set_option(tcp::acceptor::reuse_address(true), error);
    if (!error) acceptor_.bind(found.begin()->endpoint(), error);
    if (!error) acceptor_.listen(kBacklog, error);
    if (!error) acceptor_.non_blocking(true, error);
    if (!error) port_ = acceptor_.local_endpoint(error).port();
    if (error) {
      const bool taken = error == asio::error::address_in_use;
      return absl::UnavailableError(absl::StrCat("cannot listen for HTTP on ", host, " port ", port,
                                                 ": ",
                                                 taken ? "the port is taken" : error.message()));
    }
    Accept();
    thread_ = std::thread([this] { io_.run(); });
    pthread_setname_np(thread_.native_handle(), "http");
    return absl::OkStatus();
  }

  int port() const override { return port_; }
  void StopKeepAlive() override { site_.keep_alive = false; }
  int open_answers() const override { return site_.open_answers; }

 private:
  void Accept() {
    acceptor_.async_accept([this](error_code error, tcp::socket socket) {
      if (!error) {
        // Many at a time, so that a probe gets through a burst of clients soon.
        for (int i = 1; !error; ++i) {
          Serve(std::move(socket), site_);
          if (i == kAcceptsPerTurn) break;
          socket = acceptor_.accept(error);
        }
        return Accept();
      }
      // Usually no descriptor is free. The client waits in the backlog; trying at once would spin.
      LOG_EVERY_N_SEC(WARNING, 10) << "Cannot accept an HTTP connection: " << error.message();
      pause_.expires_after(std::chrono::milliseconds(50));
      pause_.async_wait([this](error_code /*error*/) { Accept(); });
    });
  }

  HttpSite site_;  // Outlives the connections, which `io_` owns.
  asio::io_context io_{1};
  tcp::acceptor acceptor_{io_};
  asio::steady_timer pause_{io_};
  int port_ = 0;
  std::thread thread_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<HttpServer>> HttpServer::Start(const std::string& host, int port,
                                                              std::vector<HttpRoute> routes,
                                                              HttpOptions options) {
  if (port < 0 || port > 65535) {
    return absl::InvalidArgumentError(absl::StrCat("HTTP port ", port, " is not in [0, 65535]"));
  }
  auto server = std::make_unique<Server>(std::move(routes), std::move(options));
  RETURN_IF_ERROR(server->Listen(host, port));
  return server;
}

}  // namespace baton
