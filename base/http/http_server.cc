#include "base/http/http_server.h"

#include <pthread.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>
#include <mutex>
#include <optional>
#include <thread>

#include "absl/log/log.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "base/http/mailbox.h"
#include "base/http/request_parser.h"
#include "base/status.h"

namespace baton {
namespace {

namespace asio = boost::asio;
using asio::ip::tcp;
using boost::system::error_code;
using Clock = std::chrono::steady_clock;

// How many new connections the thread takes before it looks at its sockets again.
constexpr int kAcceptsPerTurn = 64;
// The kernel lowers this to its own limit. Asio's largest is SOMAXCONN, only 128 in old headers,
// and a client or a probe that finds the backlog full loses a second.
constexpr int kBacklog = 65535;

// What all connections of a server share.
struct Site {
  std::vector<HttpRoute> routes;
  HttpOptions options;
  std::shared_ptr<Mailbox> mailbox;
  std::atomic<bool> keep_alive = true;
  std::atomic<int> open_answers = 0;
};

// A client whose base URL lacks a prefix, or has it twice, can see so from the list.
std::string NoSuchPath(const std::vector<HttpRoute>& routes) {
  const auto describe = [](std::string* out, const HttpRoute& route) {
    absl::StrAppend(out, route.method, " ", route.path);
  };
  return "no such path: this server has " + absl::StrJoin(routes, ", ", describe);
}

class Connection;

// A request that is with its handler. Touched by the server's thread alone.
struct Exchange {
  Connection* connection = nullptr;  // Null once answered or hung up.
  bool hung_up = false;
  std::function<void()> on_hang_up;
};

// One client's socket, kept alive by its pending operations. A read is always pending, so that a
// hang-up shows at once whatever the handler does. Requests are answered one at a time.
class Connection : public std::enable_shared_from_this<Connection> {
 public:
  Connection(tcp::socket socket, Site& site)
      : site_(site), socket_(std::move(socket)), timer_(socket_.get_executor()) {}
  ~Connection() { ReleaseExchange(); }

  void Start() {
    error_code ignored;
    socket_.set_option(tcp::no_delay(true), ignored);
    AwaitRequest();
    Read();
    WatchDeadline();
  }

  void Respond(HttpResponse response) {
    response.headers.emplace_back("Content-Length", absl::StrCat(response.body.size()));
    Send(absl::StrCat(Header(response), head_only_ ? "" : std::string_view(response.body)));
    ReleaseExchange();
  }

  void BeginStream(std::string content_type) {
    HttpResponse response{.content_type = std::move(content_type),
                          .headers = {{"Cache-Control", "no-cache"}}};
    if (chunked_) response.headers.emplace_back("Transfer-Encoding", "chunked");
    Send(Header(response));
  }

  void Write(const std::vector<std::string>& pieces) {
    const size_t unsent = sending_.size() - sent_ + queued_.size();
    std::string bytes;
    for (const std::string& piece : pieces) {
      if (unsent + bytes.size() > site_.options.max_unsent_bytes) return Close();
      if (piece.empty()) continue;  // An empty chunk would end the stream.
      bytes += chunked_ ? absl::StrCat(absl::Hex(piece.size()), "\r\n", piece, "\r\n") : piece;
    }
    Send(bytes);
  }

  void EndStream() {
    ReleaseExchange();
    Send(chunked_ ? "0\r\n\r\n" : "");
  }

  void Close() {
    const std::shared_ptr<Exchange> exchange = exchange_;
    const std::function<void()> on_hang_up = exchange ? exchange->on_hang_up : nullptr;
    ReleaseExchange();
    Enter(Phase::kLingering);
    error_code ignored;
    socket_.close(ignored);
    timer_.cancel();
    if (exchange) exchange->hung_up = true;
    if (on_hang_up) on_hang_up();
  }

 private:
  enum class Phase { kReading, kAnswering, kLingering };

  void Enter(Phase phase) {
    site_.open_answers += (phase == Phase::kAnswering) - (phase_ == Phase::kAnswering);
    phase_ = phase;
  }

  void AwaitRequest() {
    Enter(Phase::kReading);
    in_body_ = false;
    parser_.emplace(site_.options);
    deadline_ = Clock::now() + site_.options.idle_timeout;
    Parse();
  }

  void Read() {
    socket_.async_read_some(
        asio::buffer(buffer_),
        [self = shared_from_this()](error_code error, size_t size) { self->OnRead(error, size); });
  }

  void OnRead(error_code error, size_t size) {
    if (error || !socket_.is_open()) return Close();
    if (phase_ != Phase::kLingering) input_.append(buffer_.data(), size);
    if (phase_ == Phase::kReading) Parse();
    // A client may send ahead, but no more than one request's worth.
    const HttpOptions& options = site_.options;
    if (input_.size() > options.max_header_bytes + options.max_body_bytes) return Close();
    Read();
  }

  void Parse() {
    using enum ParsedRequest::Progress;
    ParsedRequest& request = parser_->Feed(input_);
    if (request.progress == kInHeader) return;
    if (request.progress == kInBody) {
      if (std::exchange(in_body_, true)) return;
      deadline_ = Clock::now() + site_.options.stall_timeout;
      if (request.expects_continue) Send(StatusLine(100) + "\r\n");
      return;
    }
    Enter(Phase::kAnswering);
    deadline_ = Deadline::max();
    keep_alive_ = request.keep_alive;
    chunked_ = request.http_1_1;
    head_only_ = request.method == "HEAD";
    if (request.progress == kRefused) return Respond(std::move(request.refusal));
    Route(request);
  }

  void Route(ParsedRequest& request) {
    std::vector<std::string_view> methods;
    for (const HttpRoute& route : site_.routes) {
      if (route.path != request.path) continue;
      if (route.method == request.method || (head_only_ && route.method == "GET")) {
        return route.handler(std::move(request.body), Open());
      }
      methods.push_back(route.method);
    }
    if (methods.empty()) return Respond(site_.options.refusal(404, NoSuchPath(site_.routes)));
    const std::string allowed = absl::StrJoin(methods, ", ");
    HttpResponse response = site_.options.refusal(405, "this path takes only " + allowed);
    response.headers.emplace_back("Allow", allowed);
    Respond(std::move(response));
  }

  // Begins an exchange.
  std::shared_ptr<HttpResponder> Open();

  void ReleaseExchange() {
    if (const std::shared_ptr<Exchange> exchange = std::move(exchange_)) *exchange = {};
  }

  std::string Header(const HttpResponse& response) {
    keep_alive_ &= site_.keep_alive;
    std::string text = StatusLine(response.status);
    absl::StrAppend(&text, "Content-Type: ", response.content_type, "\r\n");
    for (const auto& [name, value] : response.headers) {
      absl::StrAppend(&text, name, ": ", value, "\r\n");
    }
    return absl::StrCat(text, keep_alive_ ? "" : "Connection: close\r\n", "\r\n");
  }

  void Send(std::string_view bytes) {
    queued_.append(bytes);
    if (!writing_) Flush();
  }

  // Writes what is unsent, or moves on if nothing is.
  void Flush() {
    if (sent_ == sending_.size()) {
      sending_ = std::exchange(queued_, {});
      sent_ = 0;
    }
    writing_ = !sending_.empty();
    if (!writing_) return OnFlushed();
    deadline_ = Clock::now() + site_.options.stall_timeout;
    socket_.async_write_some(asio::buffer(sending_) + sent_,
                             [self = shared_from_this()](error_code error, size_t size) {
                               if (error || !self->socket_.is_open()) return self->Close();
                               self->sent_ += size;
                               self->Flush();
                             });
  }

  void OnFlushed() {
    if (phase_ != Phase::kAnswering) return;
    if (exchange_) {
      deadline_ = Deadline::max();
    } else if (keep_alive_) {
      AwaitRequest();
    } else {
      // Closing with unread input would reset the connection, and could cost the client the answer.
      Enter(Phase::kLingering);
      deadline_ = Clock::now() + site_.options.stall_timeout;
      error_code ignored;
      socket_.shutdown(tcp::socket::shutdown_send, ignored);
    }
  }

  // Wakes at least once in the shortest timeout, so that moving `deadline_` needs no system call.
  void WatchDeadline() {
    const Duration shortest = std::min(site_.options.idle_timeout, site_.options.stall_timeout);
    timer_.expires_at(std::min(deadline_, Clock::now() + shortest));
    timer_.async_wait([self = shared_from_this()](error_code /*error*/) {
      if (!self->socket_.is_open() || Clock::now() >= self->deadline_) return self->Close();
      self->WatchDeadline();
    });
  }

  Site& site_;
  tcp::socket socket_;
  asio::steady_timer timer_;
  Deadline deadline_;
  Phase phase_ = Phase::kReading;

  std::array<char, 8192> buffer_;
  std::string input_;  // Read and not yet parsed.
  std::optional<RequestParser> parser_;
  bool in_body_ = false;

  std::shared_ptr<Exchange> exchange_;
  bool keep_alive_ = false;
  bool chunked_ = false;  // An HTTP/1.0 stream ends with its connection instead.
  bool head_only_ = false;

  bool writing_ = false;
  std::string sending_;  // The socket has taken `sent_` of these bytes.
  size_t sent_ = 0;
  std::string queued_;
};

class Responder final : public HttpResponder {
 public:
  Responder(std::shared_ptr<Mailbox> mailbox, std::shared_ptr<Exchange> exchange)
      : mailbox_(std::move(mailbox)), exchange_(std::move(exchange)) {}
  ~Responder() override {
    if (!responded_) IfOpen(&Connection::Close);
  }

  // No other call goes with this one, so it need not keep its place.
  void Respond(HttpResponse response) override {
    responded_ = true;
    mailbox_->PostAhead([exchange = exchange_, response = std::move(response)]() mutable {
      if (exchange->connection != nullptr) exchange->connection->Respond(std::move(response));
    });
  }
  void BeginStream(std::string content_type) override {
    IfOpen(&Connection::BeginStream, std::move(content_type));
  }
  // When the thread falls behind, one task and one system call serve all that a stream has written.
  void Write(std::string bytes) override {
    const std::scoped_lock lock(outbox_->mutex);
    outbox_->pieces.push_back(std::move(bytes));
    if (outbox_->pieces.size() > 1) return;
    mailbox_->Post([exchange = exchange_, outbox = outbox_] {
      const std::vector<std::string> pieces = outbox->Take();
      if (exchange->connection != nullptr) exchange->connection->Write(pieces);
    });
  }
  void EndStream() override { IfOpen(&Connection::EndStream); }

  void OnHangUp(std::function<void()> callback) override {
    mailbox_->Post([exchange = exchange_, callback = std::move(callback)] {
      if (exchange->hung_up) callback();
      if (exchange->connection != nullptr) exchange->on_hang_up = callback;
    });
  }

 private:
  struct Outbox {
    std::vector<std::string> Take() {
      const std::scoped_lock lock(mutex);
      return std::exchange(pieces, {});
    }

    std::mutex mutex;
    std::vector<std::string> pieces;
  };

  template <typename Method, typename... Args>
  void IfOpen(Method method, Args... args) {
    mailbox_->Post([exchange = exchange_, method, ... args = std::move(args)]() mutable {
      if (exchange->connection != nullptr) (exchange->connection->*method)(std::move(args)...);
    });
  }

  const std::shared_ptr<Mailbox> mailbox_;
  const std::shared_ptr<Exchange> exchange_;
  const std::shared_ptr<Outbox> outbox_ = std::make_shared<Outbox>();
  std::atomic<bool> responded_ = false;
};

std::shared_ptr<HttpResponder> Connection::Open() {
  exchange_ = std::make_shared<Exchange>(Exchange{.connection = this});
  return std::make_shared<Responder>(site_.mailbox, exchange_);
}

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
          std::make_shared<Connection>(std::move(socket), site_)->Start();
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

  Site site_;  // Outlives the connections, which `io_` owns.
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
