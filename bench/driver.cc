#include "bench/driver.h"

#include <algorithm>
#include <chrono>
#include <utility>

namespace baton::bench {
namespace {

using Clock = std::chrono::steady_clock;

constexpr Duration kLongestWait = std::chrono::milliseconds(100);

class Driver {
 public:
  Driver(const RunPlan& plan, const Workload& workload, Client& client)
      : plan_(plan), workload_(workload), client_(client) {}

  std::vector<Exchange> Run(const std::function<bool(const Progress&)>& go_on) && {
    while (go_on(progress_) && progress_.ended < plan_.requests) {
      // One at a time, so that a burst does not hold up the reading of the open streams.
      if (NextSend() <= Clock::now()) Send();
      for (Reply& reply : client_.Wait(std::min(NextSend(), Clock::now() + kLongestWait))) {
        Record(std::move(reply));
      }
    }
    const Deadline now = Clock::now();
    for (Exchange& exchange : exchanges_) {
      exchange.reply.ended = std::min(exchange.reply.ended, now);
    }
    return std::move(exchanges_);
  }

 private:
  // Never, while no request may be sent.
  Deadline NextSend() const {
    if (exchanges_.size() == plan_.requests || progress_.open == plan_.load.max_concurrency) {
      return Deadline::max();
    }
    if (plan_.arrivals.empty()) return start_;
    const std::chrono::duration<double> offset(plan_.arrivals[exchanges_.size()]);
    return start_ + std::chrono::ceil<Duration>(offset);
  }

  void Send() {
    const int id = exchanges_.size();
    const Request request = workload_.Make(plan_.round, id);
    Exchange exchange{
        .max_tokens = request.max_tokens,
        .reply = {
            .id = id, .sent = Clock::now(), .ended = Deadline::max(), .error = "interrupted"}};
    if (!plan_.arrivals.empty()) exchange.due = NextSend();
    if (const auto* ids = std::get_if<TokenIds>(&request.prompt)) exchange.prompt_ids = ids->size();
    exchanges_.push_back(std::move(exchange));
    ++progress_.open;
    client_.Send(id, request);
  }

  void Record(Reply reply) {
    --progress_.open;
    ++progress_.ended;
    if (!reply.error.empty()) ++progress_.failed;
    Exchange& exchange = exchanges_[reply.id];
    exchange.reply = std::move(reply);
  }

  const RunPlan& plan_;
  const Workload& workload_;
  Client& client_;
  const Deadline start_ = Clock::now();
  std::vector<Exchange> exchanges_;
  Progress progress_;
};

}  // namespace

std::vector<Exchange> Drive(const RunPlan& plan, const Workload& workload, Client& client,
                            const std::function<bool(const Progress&)>& go_on) {
  return Driver(plan, workload, client).Run(go_on);
}

}  // namespace baton::bench
