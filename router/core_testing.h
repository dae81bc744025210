// A RouterCore on a virtual clock, among nodes that answer heartbeats and otherwise do as a test
// says. Each byte of a test's text is a token.
#pragma once

#include <deque>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "router/router_core.h"
#include "router/testing.h"

namespace baton {

namespace act = router_action;

class CoreTest : public testing::Test {
 protected:
  static constexpr char kEos = '$';
  static constexpr char kOtherWeights[] = "fingerprint { model { key: 'weights' value: 'new' } }";

  struct Attempt {
    StreamId stream;
    RequestId id;
    std::string node;
    wire::DecodeRequest::Start start;
  };

  // Builds the core from `options_`.
  void Start();
  void Pass(Duration time);
  // Logs the actions, and plays the name server's and the nodes' part in them.
  void Run(const RouterActions& actions);

  // An address that begins with "p" is a prefill node's. Lists it under the name of its role, "p"
  // or "d", and makes it answer. `more` is added to its status.
  void Add(const std::string& address, const std::string& more = "");
  // Adds to the node's status, and sends that at once.
  void Report(const std::string& address, const std::string& more);
  // Ends its Watch stream, and refuses new ones.
  void Kill(const std::string& address);
  v1::NodeInfo Info(const std::string& address) const;

  RequestId Arrive();
  // `job` is added to a job with a prompt of two tokens.
  void Prepare(RequestId id, const std::string& job = "", std::vector<std::string> stop = {});
  RequestId Begin(const std::string& job = "", std::vector<std::string> stop = {});

  std::vector<Attempt> AttemptsAt(RequestId id) const;
  Attempt Latest(RequestId id) const { return AttemptsAt(id).at(AttemptsAt(id).size() - 1); }
  // `index` is that of the first token in the output. `rest` is more of the reply.
  void Hear(const Attempt& attempt, int index, std::string_view tokens,
            const std::string& rest = "");
  void Hear(RequestId id, int index, std::string_view tokens, const std::string& rest = "") {
    Hear(Latest(id), index, tokens, rest);
  }
  void Break(RequestId id, const absl::Status& status);

  std::vector<std::string> Texts(RequestId id) const;
  // Nothing while the request is open.
  std::optional<absl::Status> EndOf(RequestId id) const;
  // The response that completed the request.
  v1::GenerateResponse Last(RequestId id) const;
  int CountNotices(std::string_view part) const;

  const std::string length_ = "finish { reason: FINISH_REASON_LENGTH }";
  const std::string stop_ = "finish { reason: FINISH_REASON_STOP }";
  const std::string full_ = "load { waiting: 4 max_waiting: 4 }";
  const std::string roomy_ = "load { max_waiting: 5 }";

  RoutingOptions options_ = {.prefill = {"p"}, .decode = {"d"}};
  // What Prepare() starts from. Its prompts come after the job's own.
  PreparedRequest base_ = {.request_id = "mine", .return_metrics = true};
  std::map<std::string, std::vector<std::string>> dns_;
  absl::Status dns_status_;
  std::map<std::string, wire::NodeStatus> nodes_;
  std::set<std::string> frozen_;
  std::map<std::string, StreamId> watches_;          // The latest to each address.
  std::map<std::string, wire::WatchRequest> heard_;  // The latest heartbeat to each address.
  std::vector<Attempt> attempts_;
  RouterActions log_;
  Instant now_ = {Deadline(), 1000};
  MetricRegistry registry_;
  RouterMetrics metrics_{registry_, "model"};
  std::optional<RouterCore> core_;

 private:
  void Do(const act::Resolve& resolve);
  void Do(const act::OpenWatch& open);
  void Do(const act::WriteWatch& write);
  void Do(const act::OpenJob& open);
  void Do(const act::WriteJob& write);
  void Do(const auto& /*other*/) {}

  std::map<StreamId, std::string> addresses_;  // By watch.
  std::deque<std::function<RouterActions()>> events_;
  RequestId last_id_ = 0;
};

inline auto EndedWith(absl::StatusCode code, const char* part) {
  return testing::Optional(IsError(code, part));
}

}  // namespace baton
