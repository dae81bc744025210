#include "base/http/responder.h"

#include <atomic>
#include <mutex>
#include <utility>

namespace baton {
namespace {

class Responder final : public HttpResponder {
 public:
  Responder(std::shared_ptr<Mailbox> mailbox, std::shared_ptr<Exchange> exchange,
            std::shared_ptr<HttpObserver> observer)
      : mailbox_(std::move(mailbox)),
        exchange_(std::move(exchange)),
        observer_(std::move(observer)) {}
  ~Responder() override {
    if (!responded_) IfOpen(&AnswerSink::Close);
  }

  // No other call goes with this one, so it need not keep its place.
  void Respond(HttpResponse response) override {
    responded_ = true;
    mailbox_->PostAhead([exchange = exchange_, response = std::move(response)]() mutable {
      if (exchange->connection != nullptr) exchange->connection->Respond(std::move(response));
    });
  }
  void BeginStream(std::string content_type) override {
    IfOpen(&AnswerSink::BeginStream, std::move(content_type));
  }
  // When the thread falls behind, one task and one system call serve all that a stream has written.
  void Write(std::string bytes) override {
    const std::scoped_lock lock(outbox_->mutex);
    outbox_->pieces.push_back(std::move(bytes));
    if (outbox_->pieces.size() > 1) return;
    mailbox_->Post([exchange = exchange_, outbox = outbox_] {
      const std::vector<std::string> pieces = outbox->Take();
      if (exchange->connection != nullptr) exchange->connection->Write(pieces, outbox->allowance);
    });
  }
  void EndStream() override { IfOpen(&AnswerSink::EndStream); }

  void AllowBehind(size_t bytes) override { outbox_->allowance = bytes; }

  void OnHangUp(std::function<void()> callback) override {
    mailbox_->Post([exchange = exchange_, callback = std::move(callback)] {
      if (exchange->hung_up) callback();
      if (exchange->connection != nullptr) exchange->on_hang_up = callback;
    });
  }

  const std::shared_ptr<HttpObserver>& observer() const override { return observer_; }

 private:
  struct Outbox {
    std::vector<std::string> Take() {
      const std::scoped_lock lock(mutex);
      return std::exchange(pieces, {});
    }

    std::mutex mutex;
    std::vector<std::string> pieces;
    std::atomic<size_t> allowance = 0;
  };

  template <typename Method, typename... Args>
  void IfOpen(Method method, Args... args) {
    mailbox_->Post([exchange = exchange_, method, ... args = std::move(args)]() mutable {
      if (exchange->connection != nullptr) (exchange->connection->*method)(std::move(args)...);
    });
  }

  const std::shared_ptr<Mailbox> mailbox_;
  const std::shared_ptr<Exchange> exchange_;
  const std::shared_ptr<HttpObserver> observer_;
  const std::shared_ptr<Outbox> outbox_ = std::make_shared<Outbox>();
  std::atomic<bool> responded_ = false;
};

}  // namespace

std::shared_ptr<HttpResponder> MakeResponder(std::shared_ptr<Mailbox> mailbox,
                                             std::shared_ptr<Exchange> exchange,
                                             std::shared_ptr<HttpObserver> observer) {
  return std::make_shared<Responder>(std::move(mailbox), std::move(exchange), std::move(observer));
}

}  // namespace baton
