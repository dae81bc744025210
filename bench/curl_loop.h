// Advances many libcurl transfers on the calling thread. It waits with epoll, because
// curl_multi_perform() would visit every open stream for each chunk that arrives.
#pragma once

#include <curl/curl.h>

#include <vector>

#include "base/clock.h"

namespace baton::bench {

class CurlLoop {
 public:
  struct Ended {
    CURL* transfer;
    CURLcode code;
  };

  CurlLoop();
  CurlLoop(const CurlLoop&) = delete;
  CurlLoop& operator=(const CurlLoop&) = delete;
  ~CurlLoop();

  // Cleaning up a transfer removes it from the loop, which must outlive it.
  void Add(CURL* transfer);

  // Until a transfer has ended or `until` has passed. It always does the work that is ready.
  std::vector<Ended> Run(Deadline until);

 private:
  static int OnSocket(CURL* transfer, curl_socket_t socket, int wanted, void* self, void* unused);
  static int OnTimer(CURLM* multi, long milliseconds, void* self);

  void Poll(Deadline until);

  int epoll_;
  CURLM* multi_;
  Deadline timer_ = Deadline::max();
};

}  // namespace baton::bench
