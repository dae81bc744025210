#include "tests/benchmarks/stream_crowd.h"

#include <arpa/inet.h>
#include <sys/epoll.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <map>
#include <span>
#include <string_view>
#include <utility>

#include "absl/log/check.h"
#include "absl/strings/str_cat.h"

namespace baton {
namespace {

int Post(int port, const std::string& body) {
  const int connection = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
  PCHECK(connection >= 0);
  const sockaddr_in address{
      .sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
  PCHECK(connect(connection, reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0);
  // With "close", the end of the reply is the end of the connection.
  const std::string request = absl::StrCat(
      "POST /v1/completions HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\nContent-Length: ",
      body.size(), "\r\n\r\n", body);
  PCHECK(send(connection, request.data(), request.size(), MSG_NOSIGNAL) == request.size());
  return connection;
}

}  // namespace

StreamCrowd::StreamCrowd(int port, std::vector<std::string> bodies) {
  rlimit limit{};
  PCHECK(getrlimit(RLIMIT_NOFILE, &limit) == 0);
  limit.rlim_cur = limit.rlim_max;
  PCHECK(setrlimit(RLIMIT_NOFILE, &limit) == 0);
  thread_ = std::jthread([this, port, bodies = std::move(bodies)](const std::stop_token& stop) {
    Run(stop, port, bodies);
  });
}

void StreamCrowd::Run(const std::stop_token& stop, int port,
                      const std::vector<std::string>& bodies) {
  const int poller = epoll_create1(EPOLL_CLOEXEC);
  std::map<int, bool> begun;  // By descriptor.
  for (const std::string& body : bodies) {
    epoll_event event{.events = EPOLLIN, .data = {.fd = Post(port, body)}};
    PCHECK(epoll_ctl(poller, EPOLL_CTL_ADD, event.data.fd, &event) == 0);
    begun[int{event.data.fd}] = false;
  }
  std::array<epoll_event, 256> events{};
  std::array<char, 1 << 16> buffer{};
  while (!stop.stop_requested()) {
    const int count = epoll_wait(poller, events.data(), events.size(), /*timeout=*/100);
    for (const epoll_event& event : std::span(events).first(std::max(count, 0))) {
      const int connection = event.data.fd;
      const ssize_t size = read(connection, buffer.data(), buffer.size());
      if (size <= 0) {
        open_ -= begun[connection] ? 1 : 0;
        ++ended_;
        begun.erase(connection);
        close(connection);
        continue;
      }
      if (std::string_view(buffer.data(), size).starts_with("HTTP/1.1 200")) {
        begun[connection] = true;
        ++open_;
      }
    }
  }
  for (const auto& [connection, ignored] : begun) close(connection);
  close(poller);
}

}  // namespace baton
