#include "bench/curl_loop.h"

#include <sys/epoll.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>

#include "absl/log/check.h"

namespace baton::bench {

using Clock = std::chrono::steady_clock;

CurlLoop::CurlLoop() : epoll_(epoll_create1(EPOLL_CLOEXEC)) {
  PCHECK(epoll_ >= 0);
  static const CURLcode started = curl_global_init(CURL_GLOBAL_DEFAULT);
  multi_ = curl_multi_init();
  CHECK(started == CURLE_OK && multi_ != nullptr);
  curl_multi_setopt(multi_, CURLMOPT_SOCKETFUNCTION, OnSocket);
  curl_multi_setopt(multi_, CURLMOPT_SOCKETDATA, this);
  curl_multi_setopt(multi_, CURLMOPT_TIMERFUNCTION, OnTimer);
  curl_multi_setopt(multi_, CURLMOPT_TIMERDATA, this);
}

CurlLoop::~CurlLoop() {
  curl_multi_cleanup(multi_);
  close(epoll_);
}

void CurlLoop::Add(CURL* transfer) { CHECK_EQ(curl_multi_add_handle(multi_, transfer), CURLM_OK); }

std::vector<CurlLoop::Ended> CurlLoop::Run(Deadline until) {
  std::vector<Ended> ended;
  do {
    Poll(until);
    int left = 0;
    while (const CURLMsg* message = curl_multi_info_read(multi_, &left)) {
      ended.push_back({message->easy_handle, message->data.result});
    }
  } while (ended.empty() && Clock::now() < until);
  return ended;
}

void CurlLoop::Poll(Deadline until) {
  using std::chrono::milliseconds;
  const auto wait = std::chrono::ceil<milliseconds>(std::min(until, timer_) - Clock::now());
  std::array<epoll_event, 64> events;
  const int ready = epoll_wait(epoll_, events.data(), events.size(),
                               std::clamp(wait, milliseconds(0), milliseconds(1000)).count());
  int running = 0;
  for (int i = 0; i < ready; ++i) {
    const uint32_t got = events[i].events;
    const int flags = (got & (EPOLLIN | EPOLLHUP) ? CURL_CSELECT_IN : 0) |
                      (got & EPOLLOUT ? CURL_CSELECT_OUT : 0) |
                      (got & EPOLLERR ? CURL_CSELECT_ERR : 0);
    curl_multi_socket_action(multi_, events[i].data.fd, flags, &running);
  }
  if (timer_ <= Clock::now()) {
    timer_ = Deadline::max();
    curl_multi_socket_action(multi_, CURL_SOCKET_TIMEOUT, 0, &running);
  }
}

int CurlLoop::OnSocket(CURL* /*transfer*/, curl_socket_t socket, int wanted, void* self,
                       void* /*unused*/) {
  const int epoll = static_cast<CurlLoop*>(self)->epoll_;
  epoll_event event{.data = {.fd = socket}};
  if (wanted & CURL_POLL_IN) event.events |= EPOLLIN;
  if (wanted & CURL_POLL_OUT) event.events |= EPOLLOUT;
  if (wanted == CURL_POLL_REMOVE) {
    epoll_ctl(epoll, EPOLL_CTL_DEL, socket, nullptr);
  } else if (epoll_ctl(epoll, EPOLL_CTL_MOD, socket, &event) != 0) {
    PCHECK(epoll_ctl(epoll, EPOLL_CTL_ADD, socket, &event) == 0);
  }
  return 0;
}

int CurlLoop::OnTimer(CURLM* /*multi*/, long milliseconds, void* self) {
  static_cast<CurlLoop*>(self)->timer_ =
      milliseconds < 0 ? Deadline::max() : Clock::now() + std::chrono::milliseconds(milliseconds);
  return 0;
}

}  // namespace baton::bench
