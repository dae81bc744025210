// Carries a handler's answer from any thread to its connection on the HTTP server's thread.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "base/http/http_server.h"
#include "base/http/mailbox.h"

namespace baton {

// What a connection does with the calls on an HttpResponder.
class AnswerSink {
 public:
  virtual ~AnswerSink() = default;

  virtual void Respond(HttpResponse response) = 0;
  virtual void BeginStream(std::string content_type) = 0;
  virtual void Write(const std::vector<std::string>& pieces, size_t allowance) = 0;
  virtual void EndStream() = 0;
  virtual void Close() = 0;
};

// A request that is with its handler. Touched by the server's thread alone.
struct Exchange {
  AnswerSink* connection = nullptr;  // Null once answered or hung up.
  bool hung_up = false;
  std::function<void()> on_hang_up;
};

std::shared_ptr<HttpResponder> MakeResponder(std::shared_ptr<Mailbox> mailbox,
                                             std::shared_ptr<Exchange> exchange,
                                             std::shared_ptr<HttpObserver> observer);

}  // namespace baton
