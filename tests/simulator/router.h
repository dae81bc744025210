// A router: RouterCore, with the simulator in place of gRPC, DNS and the tokenizing threads.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "router/router_core.h"
#include "tests/simulator/client.h"
#include "tests/simulator/program.h"

namespace baton::sim {

class Router final : public Program {
 public:
  using Dns = std::function<absl::StatusOr<std::vector<std::string>>(const std::string& name)>;

  Router(Environment& env, std::string address, const RoutingOptions& options, Dns dns);

  // `client` outlives the router's events.
  RequestId Submit(Client& client);
  void HangUp(RequestId id);
  // Once the router has exited.
  void AbandonClients();

  int NodesUp() const;
  std::string Leftovers() override;

 private:
  void Tick() override { Run(core_.OnTick(Now())); }
  void Drain() override { Run(core_.OnDrain(Now())); }
  bool Drained() const override { return core_.drained(); }

  void Run(RouterActions actions);
  void Do(const router_action::Resolve& resolve);
  void Do(const router_action::OpenWatch& open);
  void Do(router_action::WriteWatch& write) {
    watches_.Write(write.watch, std::move(write.message));
  }
  void Do(const router_action::CancelWatch& cancel) { watches_.Close(cancel.watch); }
  void Do(const router_action::Tokenize& tokenize);
  void Do(const router_action::OpenJob& open) { jobs_.Open(open.stream, channels_.at(open.watch)); }
  void Do(router_action::WriteJob& write) { jobs_.Write(write.stream, std::move(write.message)); }
  void Do(const router_action::CancelJob& cancel) { jobs_.Close(cancel.stream); }
  void Do(const router_action::Respond& respond);
  void Do(const router_action::End& end);
  void Do(const router_action::Notice& notice) { Trace("logs: ", notice.text); }

  const Dns dns_;
  MetricRegistry registry_;
  RouterMetrics metrics_{registry_, "model"};
  RouterCore core_;
  bool has_been_ready_ = false;
  std::vector<Client*> clients_;  // [RequestId - 1]
  std::map<StreamId, std::shared_ptr<Channel>> channels_;
  Streams<wire::NodeStatus, wire::WatchRequest> watches_;
  Streams<wire::DecodeReply, wire::DecodeRequest> jobs_;
};

}  // namespace baton::sim
