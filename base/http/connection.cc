#include "base/http/connection.h"

#include <algorithm>
#include <array>
#include <boost/asio/steady_timer.hpp>
#include <optional>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/http/client_socket.h"
#include "base/http/request_parser.h"
#include "base/http/responder.h"
#include "base/security/api_keys.h"

namespace baton {
namespace {

namespace asio = boost::asio;
using asio::ip::tcp;
using boost::system::error_code;
using Clock = std::chrono::steady_clock;

// A client whose base URL lacks a prefix, or has it twice, can see so from the list.
std::string NoSuchPath(const std::vector<HttpRoute>& routes) {
  const auto describe = [](std::string* out, const HttpRoute& route) {
    absl::StrAppend(out, route.method, " ", route.path, route.below ? "*" : "");
  };
  return "no such path: this server has " + absl::StrJoin(routes, ", ", describe);
}

bool HasPath(const HttpRoute& route, const ParsedRequest& request) {
  return route.below ? request.path.starts_with(route.path) : request.path == route.path;
}

bool Answers(const HttpRoute& route, const ParsedRequest& request) {
  return HasPath(route, request) &&
         (route.method == request.method || (request.method == "HEAD" && route.method == "GET"));
}

HttpAccess AccessFor(const std::vector<HttpRoute>& routes, const ParsedRequest& request) {
  const auto route =
      std::ranges::find_if(routes, [&](const HttpRoute& each) { return Answers(each, request); });
  return route == routes.end() || request.has_body ? HttpAccess::kKey : route->access;
}

// One client's socket, kept alive by its pending operations. A read is always pending, so that a
// hang-up shows at once whatever the handler does. Requests are answered one at a time.
class Connection final : public AnswerSink, public std::enable_shared_from_this<Connection> {
 public:
  Connection(tcp::socket socket, HttpSite& site)
      : site_(site), timer_(socket.get_executor()), socket_(std::move(socket)) {}
  ~Connection() override {
    ReleaseExchange();
    Hold(0);
  }

  void Start() {
    AwaitRequest();
    socket_.Open(site_.options.tls.get(),
                 [self = shared_from_this()](error_code error, size_t /*size*/) {
                   error ? self->Close() : self->Read();
                 });
    WatchDeadline();
  }

  void Respond(HttpResponse response) override {
    response.headers.emplace_back("Content-Length", absl::StrCat(response.body.size()));
    queued_ += Header(response);
    Send(head_only_ ? "" : std::string_view(response.body));
    ReleaseExchange();
  }

  void BeginStream(std::string content_type) override {
    HttpResponse response{.content_type = std::move(content_type),
                          .headers = {{"Cache-Control", "no-cache"}}};
    if (chunked_) response.headers.emplace_back("Transfer-Encoding", "chunked");
    Send(Header(response));
  }

  void Write(const std::vector<std::string>& pieces, size_t allowance) override {
    for (const std::string& piece : pieces) {
      if (sending_.size() - sent_ + queued_.size() > site_.options.max_unsent_bytes + allowance) {
        return Close();
      }
      if (!chunked_) {
        queued_ += piece;
      } else if (!piece.empty()) {  // An empty chunk would end the stream.
        absl::StrAppend(&queued_, absl::Hex(piece.size()), "\r\n", piece, "\r\n");
      }
    }
    if (!writing_) Flush();
  }

  void EndStream() override {
    ReleaseExchange();
    Send(chunked_ ? "0\r\n\r\n" : "");
  }

  void Close() override {
    const std::shared_ptr<Exchange> exchange = exchange_;
    const std::function<void()> on_hang_up = exchange ? exchange->on_hang_up : nullptr;
    ReleaseExchange();
    observer_.reset();
    Enter(Phase::kLingering);
    socket_.Close();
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
    has_header_ = false;
    in_body_ = false;
    parser_.emplace(site_.options);
    deadline_ = Clock::now() + site_.options.idle_timeout;
    Parse();
  }

  void Read() {
    socket_.Read(asio::buffer(buffer_), [self = shared_from_this()](error_code error, size_t size) {
      self->OnRead(error, size);
    });
  }

  void OnRead(error_code error, size_t size) {
    if (error || !socket_.is_open()) return Close();
    if (phase_ != Phase::kLingering) {
      input_.append(buffer_.data(), size);
      Hold(held_ + size);
    }
    if (phase_ == Phase::kReading) Parse();
    // A client may send ahead, but no more than one request's worth.
    const HttpOptions& options = site_.options;
    if (input_.size() > options.max_header_bytes + options.max_body_bytes || HoldsTooMuch()) {
      return Close();
    }
    Read();
  }

  void Hold(size_t bytes) { site_.unhandled_bytes += bytes - std::exchange(held_, bytes); }

  // Small requests always pass, so that large ones cannot shut out probes and ordinary clients.
  bool HoldsTooMuch() const {
    return held_ > 2 * site_.options.max_header_bytes &&
           site_.unhandled_bytes > site_.options.max_unhandled_bytes;
  }

  // Once for each request, before its body is waited for.
  void OnHeader(const ParsedRequest& request) {
    const HttpOptions& options = site_.options;
    const HttpAccess access = AccessFor(site_.routes, request);
    if (access != HttpAccess::kProbe && options.observe) {
      observer_ =
          options.observe(request.path, [&](const char* name) { return request.Header(name); });
    }
    if (request.progress == ParsedRequest::Progress::kRefused) return;
    if (access != HttpAccess::kProbe && options.tls && !socket_.encrypted()) {
      return parser_->Refuse(400, "this server needs TLS: use https://");
    }
    if (access != HttpAccess::kKey || !options.api_keys) return;
    const absl::Status known = options.api_keys->Check(request.Header("Authorization"));
    if (!known.ok()) parser_->Refuse(401, std::string(known.message()));
  }

  void Parse() {
    using enum ParsedRequest::Progress;
    ParsedRequest& request = parser_->Feed(input_);
    if (request.progress == kInHeader) return;
    if (!std::exchange(has_header_, true)) OnHeader(request);
    if (request.progress == kInBody && HoldsTooMuch()) {
      parser_->Refuse(429, "the server is reading too many large bodies at once");
    }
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
    ParsedRequest whole = std::move(request);
    parser_.reset();
    if (whole.progress == kRefused) input_.clear();
    if (input_.empty()) input_.shrink_to_fit();
    Hold(input_.size());
    if (whole.progress == kRefused) return Respond(std::move(whole.refusal));
    Route(whole);
  }

  void Route(ParsedRequest& request) {
    std::vector<std::string_view> methods;
    for (const HttpRoute& route : site_.routes) {
      if (Answers(route, request)) {
        if (route.below)
          return Open()->Respond(route.below(request.path.substr(route.path.size())));
        return route.handler(std::move(request.body), Open());
      }
      if (HasPath(route, request)) methods.push_back(route.method);
    }
    if (methods.empty()) return Respond(site_.options.refusal(404, NoSuchPath(site_.routes)));
    const std::string allowed = absl::StrJoin(methods, ", ");
    HttpResponse response = site_.options.refusal(405, "this path takes only " + allowed);
    response.headers.emplace_back("Allow", allowed);
    Respond(std::move(response));
  }

  // Begins an exchange.
  std::shared_ptr<HttpResponder> Open() {
    exchange_ = std::make_shared<Exchange>(Exchange{.connection = this});
    return MakeResponder(site_.mailbox, exchange_, observer_);
  }

  void ReleaseExchange() {
    if (const std::shared_ptr<Exchange> exchange = std::move(exchange_)) *exchange = {};
  }

  std::string Header(HttpResponse& response) {
    if (const std::shared_ptr<HttpObserver> observer = std::move(observer_))
      observer->OnAnswer(response);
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
    socket_.WriteSome(asio::buffer(sending_) + sent_,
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
      socket_.EndWrites(shared_from_this());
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

  HttpSite& site_;
  asio::steady_timer timer_;
  ClientSocket socket_;
  Deadline deadline_;
  Phase phase_ = Phase::kReading;

  std::array<char, 8192> buffer_;
  std::string input_;  // Read and not yet parsed.
  std::optional<RequestParser> parser_;
  bool has_header_ = false;
  bool in_body_ = false;
  size_t held_ = 0;  // This connection's part of `unhandled_bytes`.

  std::shared_ptr<HttpObserver> observer_;
  std::shared_ptr<Exchange> exchange_;
  bool keep_alive_ = false;
  bool chunked_ = false;  // An HTTP/1.0 stream ends with its connection instead.
  bool head_only_ = false;

  bool writing_ = false;
  std::string sending_;  // The socket has taken `sent_` of these bytes.
  size_t sent_ = 0;
  std::string queued_;
};

}  // namespace

void Serve(tcp::socket socket, HttpSite& site) {
  std::make_shared<Connection>(std::move(socket), site)->Start();
}

}  // namespace baton
