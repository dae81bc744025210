#include "base/http/http_server.h"

#include <arpa/inet.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#include <atomic>
#include <fstream>
#include <future>

#include "absl/log/check.h"
#include "absl/synchronization/notification.h"
#include "base/http/probes.h"
#include "base/security/api_keys.h"
#include "base/testing.h"

namespace baton {
namespace {

using ::testing::AllOf;
using ::testing::EndsWith;
using ::testing::HasSubstr;
using ::testing::StartsWith;

constexpr absl::Duration kPatience = absl::Seconds(30);

// A client that says exactly what the test tells it to.
class Socket {
 public:
  Socket() : fd_(socket(AF_INET, SOCK_STREAM, 0)) {
    const timeval timeout = absl::ToTimeval(kPatience);
    setsockopt(fd_, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof(timeout));
    setsockopt(fd_, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof(timeout));
  }
  ~Socket() { close(fd_); }

  void Connect(int port) {
    const sockaddr_in address = {AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}};
    PCHECK(connect(fd_, reinterpret_cast<const sockaddr*>(&address), sizeof(address)) == 0);
  }

  void Send(std::string_view bytes) { send(fd_, bytes.data(), bytes.size(), MSG_NOSIGNAL); }

  // Reads through `end`, or until the server closes, which it marks.
  std::string ReadThrough(std::string_view end = "<closed>") {
    std::string text;
    while (!text.ends_with(end)) {
      char byte = 0;
      const ssize_t size = recv(fd_, &byte, 1, 0);
      if (size < 0 && errno == EAGAIN) return text + "<timed out>";
      if (size <= 0) return text + "<closed>";
      text += byte;
    }
    return text;
  }

 private:
  int fd_;
};

std::string Post(std::string_view body, std::string_view headers = "") {
  return absl::StrCat("POST /echo HTTP/1.1\r\n", headers, "Content-Length: ", body.size(),
                      "\r\n\r\n", body);
}

class HttpServerTest : public testing::Test {
 protected:
  void Start(HttpOptions options = {}) {
    std::vector<HttpRoute> routes = ProbeRoutes({.healthy = [] { return true; },
                                                 .ready = [this] { return ready_.load(); },
                                                 .metrics = [] { return "baton_up 1\n"; }});
    routes.push_back({"POST", "/echo", [](const std::string& body, const auto& responder) {
                        responder->Respond({.body = "[" + body + "]"});
                      }});
    routes.push_back({.method = "GET", .path = "/items/", .below = [](std::string_view rest) {
                        return HttpResponse{.body = absl::StrCat("[", rest, "]")};
                      }});
    routes.push_back({"GET", "/held", [this](const std::string&, const auto& responder) {
                        responder->OnHangUp([this] { hung_up_.Notify(); });
                        held_.set_value(responder);
                      }});
    ASSERT_OK_AND_ASSIGN(server_, HttpServer::Start("127.0.0.1", 0, routes, std::move(options)));
    client_->Connect(server_->port());
  }

  std::shared_ptr<HttpResponder> Hold(std::string_view version = "1.1") {
    client_->Send(absl::StrCat("GET /held HTTP/", version, "\r\n\r\n"));
    return std::shared_ptr<HttpResponder>(held_.get_future().get());
  }

  std::string Ask(std::string_view request, std::string_view end = "<closed>") {
    client_->Send(request);
    return client_->ReadThrough(end);
  }

  std::atomic<bool> ready_ = false;
  std::promise<std::shared_ptr<HttpResponder>> held_;
  absl::Notification hung_up_;
  std::unique_ptr<HttpServer> server_;
  std::unique_ptr<Socket> client_ = std::make_unique<Socket>();
};

TEST_F(HttpServerTest, AnswersPipelinedRequestsInOrderOnOneConnection) {
  Start();
  EXPECT_THAT(Ask(Post("a") + Post("b"), "]"), AllOf(StartsWith("HTTP/1.1 200"), EndsWith("[a]")));
  EXPECT_THAT(client_->ReadThrough("]"), EndsWith("[b]"));
  EXPECT_THAT(Ask(Post("c", "Connection: close\r\n")), EndsWith("[c]<closed>"));
}

TEST_F(HttpServerTest, InvitesTheBodyAndReadsItInChunks) {
  Start();
  EXPECT_EQ(Ask("POST /echo HTTP/1.1\r\nExpect: 100-continue\r\nTransfer-Encoding: chunked\r\n\r\n",
                "\r\n\r\n"),
            "HTTP/1.1 100 Continue\r\n\r\n");
  EXPECT_THAT(Ask("2\r\nab\r\n1\r\nc\r\n0\r\n\r\n", "]"), EndsWith("[abc]"));
}

TEST_F(HttpServerTest, ServesProbesAndRefusesOtherPathsAndMethods) {
  Start();
  EXPECT_THAT(Ask("GET /health?x=1 HTTP/1.1\r\n\r\n", "healthy\n"), StartsWith("HTTP/1.1 200"));
  EXPECT_THAT(Ask("GET /ready HTTP/1.1\r\n\r\n", "ready\n"), StartsWith("HTTP/1.1 503"));
  ready_ = true;
  EXPECT_THAT(Ask("GET /ready HTTP/1.1\r\n\r\n", "ready\n"), StartsWith("HTTP/1.1 200"));
  EXPECT_THAT(Ask("GET /metrics HTTP/1.1\r\n\r\n", "baton_up 1\n"), HasSubstr("version=0.0.4"));
  EXPECT_THAT(Ask("HEAD /echo HTTP/1.1\r\n\r\n", "\r\n\r\n"),
              AllOf(StartsWith("HTTP/1.1 405"), HasSubstr("Allow: POST")));
  EXPECT_THAT(Ask("GET /other HTTP/1.1\r\n\r\n", "/echo, GET /items/*, GET /held\n"),
              StartsWith("HTTP/1.1 404"));
  EXPECT_THAT(Ask("HEAD /ready HTTP/1.1\r\n\r\n", "\r\n\r\n"),
              AllOf(StartsWith("HTTP/1.1 200"), testing::EndsWith("Length: 6\r\n\r\n")));
}

TEST_F(HttpServerTest, RefusesARequestWithoutAKeyBeforeItsBodyComes) {
  Start({.api_keys = ApiKeys::Load({.keys = {"right"}}).value()});
  EXPECT_THAT(Ask("HEAD /health HTTP/1.1\r\n\r\n", "\r\n\r\n"), StartsWith("HTTP/1.1 200"));
  EXPECT_THAT(Ask(Post("a", "authorization: Bearer right\r\n"), "]"), EndsWith("[a]"));
  // The connection has shown a key, but this request has not.
  EXPECT_THAT(Ask(Post("b")), StartsWith("HTTP/1.1 401"));
  for (const char* header : {
           "POST /echo HTTP/1.1\r\nContent-Length: 9000000\r\nExpect: 100-continue",
           "POST /echo HTTP/1.1\r\nTransfer-Encoding: chunked\r\nAuthorization: Bearer wrong",
           "GET /health HTTP/1.1\r\nContent-Length: 9000000",
           "POST /health HTTP/1.1",
           "GET /health/../items/a HTTP/1.1",
           "GET /items/a?/health HTTP/1.1",
           "GET /other HTTP/1.1",
       }) {
    Socket client;
    client.Connect(server_->port());
    client.Send(absl::StrCat(header, "\r\n\r\n"));
    EXPECT_THAT(client.ReadThrough(), AllOf(StartsWith("HTTP/1.1 401"), EndsWith("<closed>"),
                                            HasSubstr("WWW-Authenticate: Bearer")))
        << header;
  }
}

TEST_F(HttpServerTest, RefusesWhatIsTooLargeOrNotHttpAndCloses) {
  Start({.max_header_bytes = 1000, .max_body_bytes = 1000});
  const std::string filler(200'000, 'a');
  const std::string chunked = "POST /echo HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n";
  const std::pair<std::string, std::string> cases[] = {
      {Post(filler), "413"},
      {chunked + "fff\r\n" + filler, "413"},
      {Post("", "Cookie: " + filler + "\r\n"), "431"},
      {chunked + "1;" + filler, "431"},
      {"\x16\x03\x01 hello\r\n\r\n", "400"},
  };
  for (const auto& [request, status] : cases) {
    client_ = std::make_unique<Socket>();
    client_->Connect(server_->port());
    EXPECT_THAT(Ask(request), AllOf(StartsWith("HTTP/1.1 " + status), EndsWith("\n<closed>")));
  }
}

TEST_F(HttpServerTest, ARouteMayServeAllPathsBelowItsOwnWhichAreDecoded) {
  Start();
  EXPECT_THAT(Ask("GET /items/a%2Fb/c%zz%2?d HTTP/1.1\r\n\r\n", "]"), EndsWith("[a/b/c%zz%2]"));
  EXPECT_THAT(Ask("GET /items HTTP/1.1\r\n\r\n", "/items/*"), StartsWith("HTTP/1.1 404"));
}

TEST_F(HttpServerTest, CapsTheBodiesOfAllConnectionsTogetherButLetsSmallOnesPass) {
  Start({.max_header_bytes = 1000, .max_unhandled_bytes = 30'000});
  const std::string request = Post(std::string(20'000, 'a'));
  const auto ask_anew = [&](const std::string& text) {
    Socket other;
    other.Connect(server_->port());
    other.Send(text);
    return other.ReadThrough("\r\n");
  };
  client_->Send(request.substr(0, request.size() - 1));
  // Each answer takes the server through a turn, in which it also reads the first client.
  for (int i = 0; i < 5; ++i) EXPECT_THAT(ask_anew(Post("small")), HasSubstr("200"));
  EXPECT_THAT(ask_anew(request), HasSubstr("429"));
  EXPECT_THAT(Ask("a", "]"), StartsWith("HTTP/1.1 200"));
  for (int i = 0; i < 3; ++i) EXPECT_THAT(ask_anew(request), HasSubstr("200"));
}

TEST_F(HttpServerTest, AHandlerMayAllowForABurst) {
  Start({.max_unsent_bytes = 1000});
  const auto responder = Hold();
  responder->BeginStream("text/plain");
  responder->AllowBehind(20'000);
  for (int i = 0; i < 10; ++i) responder->Write(std::string(2000, 'x'));
  responder->Write("end");
  EXPECT_THAT(client_->ReadThrough("xx\r\n3\r\nend"), EndsWith("end"));
}

TEST_F(HttpServerTest, StreamsFromAnotherThreadAndKeepsTheConnection) {
  Start();
  const auto responder = Hold();
  responder->BeginStream("text/event-stream");
  responder->Write("");
  responder->Write("0123456789ab");
  EXPECT_THAT(client_->ReadThrough("ab\r\n"), EndsWith("chunked\r\n\r\nc\r\n0123456789ab\r\n"));
  responder->EndStream();
  responder->Write("late");
  EXPECT_THAT(Ask(Post("a"), "]"), StartsWith("0\r\n\r\nHTTP/1.1 200"));
  EXPECT_FALSE(hung_up_.HasBeenNotified());
}

TEST_F(HttpServerTest, StreamsToHttp10WithoutChunks) {
  Start();
  const auto responder = Hold("1.0");
  responder->BeginStream("text/plain");
  responder->Write("abc");
  responder->EndStream();
  EXPECT_THAT(client_->ReadThrough(), EndsWith("\r\n\r\nabc<closed>"));
}

TEST_F(HttpServerTest, WritesKeepTheirOrderHoweverManyPileUp) {
  Start();
  const auto responder = Hold("1.0");
  responder->BeginStream("text/plain");
  std::string expected;
  for (int i = 0; i < 5000; ++i) {
    responder->Write(absl::StrCat(i, ","));
    absl::StrAppend(&expected, i, ",");
  }
  responder->EndStream();
  EXPECT_THAT(client_->ReadThrough(), EndsWith("\r\n\r\n" + expected + "<closed>"));
}

TEST_F(HttpServerTest, CountsAnAnswerUntilItIsSentAndCanEndKeepAlive) {
  Start();
  const auto responder = Hold();
  EXPECT_EQ(server_->open_answers(), 1);
  server_->StopKeepAlive();
  responder->Respond({.body = "done"});
  EXPECT_THAT(client_->ReadThrough(),
              AllOf(HasSubstr("Connection: close"), EndsWith("done<closed>")));
  EXPECT_EQ(server_->open_answers(), 0);
}

TEST_F(HttpServerTest, NoticesAHangUpWhileNothingIsWritten) {
  Start();
  const auto responder = Hold();
  client_.reset();
  EXPECT_TRUE(hung_up_.WaitForNotificationWithTimeout(kPatience));
}

TEST_F(HttpServerTest, DropsAClientThatFallsTooFarBehind) {
  Start({.max_unsent_bytes = 1 << 16});
  const auto responder = Hold();
  responder->BeginStream("text/plain");
  for (int i = 0; i < 512; ++i) responder->Write(std::string(1 << 16, 'x'));
  EXPECT_TRUE(hung_up_.WaitForNotificationWithTimeout(kPatience));
}

TEST_F(HttpServerTest, ClosesIdleAndStalledConnectionsButWaitsForAHandler) {
  const Duration timeout = std::chrono::milliseconds(500);
  Start({.idle_timeout = timeout, .stall_timeout = timeout});
  const auto responder = Hold();
  for (const char* start : {"", "GET /he", "POST /echo HTTP/1.1\r\nContent-Length: 9\r\n\r\nab"}) {
    Socket slow;
    slow.Connect(server_->port());
    slow.Send(start);
    EXPECT_EQ(slow.ReadThrough(), "<closed>");
  }
  responder->Respond({.body = "done"});
  EXPECT_THAT(client_->ReadThrough("done"), StartsWith("HTTP/1.1 200"));
}

TEST_F(HttpServerTest, ClosesWhenTheResponderIsDropped) {
  Start();
  Hold();
  held_ = {};
  EXPECT_EQ(client_->ReadThrough(), "<closed>");
}

TEST_F(HttpServerTest, ResponderMayOutliveTheServer) {
  Start();
  const auto responder = Hold();
  server_.reset();
  responder->Respond({.body = "late"});
  EXPECT_EQ(client_->ReadThrough(), "<closed>");
}

TEST_F(HttpServerTest, SaysThatThePortIsTaken) {
  Start();
  EXPECT_THAT(HttpServer::Start("127.0.0.1", server_->port(), {}),
              IsError(absl::StatusCode::kUnavailable, "the port is taken"));
}

TEST_F(HttpServerTest, ABurstOfClientsConnectsWhileTheThreadIsBusy) {
  constexpr int kClients = 400;
  int kernel_limit = 0;
  std::ifstream("/proc/sys/net/core/somaxconn") >> kernel_limit;
  if (kernel_limit < kClients) GTEST_SKIP() << "net.core.somaxconn is " << kernel_limit;
  absl::Notification busy;
  absl::Notification go_on;
  const HttpRoute route = {"POST", "/echo", [&](const std::string&, const auto& responder) {
                             if (!busy.HasBeenNotified()) busy.Notify();
                             go_on.WaitForNotification();
                             responder->Respond({.body = "[]"});
                           }};
  ASSERT_OK_AND_ASSIGN(const auto server, HttpServer::Start("127.0.0.1", 0, {route}));
  client_->Connect(server->port());
  client_->Send(Post("a"));
  busy.WaitForNotification();
  std::vector<Socket> burst(kClients);
  for (Socket& socket : burst) socket.Connect(server->port());
  go_on.Notify();
  burst.back().Send(Post("b"));
  EXPECT_THAT(burst.back().ReadThrough("]"), EndsWith("[]"));
}

TEST_F(HttpServerTest, AcceptsAgainOnceADescriptorIsFree) {
  Start();
  ASSERT_THAT(Ask(Post("a"), "]"), EndsWith("[a]"));
  Socket waiting;
  rlimit usual;
  getrlimit(RLIMIT_NOFILE, &usual);
  const rlimit none = {0, usual.rlim_max};
  ASSERT_EQ(setrlimit(RLIMIT_NOFILE, &none), 0);
  waiting.Connect(server_->port());
  waiting.Send(Post("b"));
  // By the end of two more requests the server has met the waiting client.
  for (int i = 0; i < 2; ++i) EXPECT_THAT(Ask(Post("c"), "]"), EndsWith("[c]"));
  setrlimit(RLIMIT_NOFILE, &usual);
  EXPECT_THAT(waiting.ReadThrough("]"), EndsWith("[b]"));
}

}  // namespace
}  // namespace baton
