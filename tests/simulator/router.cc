#include "tests/simulator/router.h"

#include <utility>

#include "router/prefix_index.h"

namespace baton::sim {
namespace {

const Tokenizer& SharedTokenizer() {
  static const Tokenizer tokenizer = Tokenizer::Synthetic(kVocabSize);
  return tokenizer;
}

}  // namespace

Router::Router(Environment& env, std::string address, const RoutingOptions& options, Dns dns)
    : Program(env, std::move(address), options.drain_timeout),
      dns_(std::move(dns)),
      core_(options, wire::Fingerprint(), SharedTokenizer(), metrics_),
      watches_(
          env.network, *this, "Watch", Port::kClient,
          [this](StreamId id, wire::NodeStatus& status) {
            Run(core_.OnStatus(id, std::move(status), Now()));
            has_been_ready_ = has_been_ready_ || core_.ready();
          },
          [this](StreamId id, const absl::Status& status) {
            Run(core_.OnWatchEnd(id, status, Now()));
          }),
      jobs_(
          env.network, *this, "Generate", Port::kClient,
          [this](StreamId id, const wire::DecodeReply& reply) {
            Run(core_.OnReply(id, reply, Now()));
          },
          [this](StreamId id, const absl::Status& status) {
            Run(core_.OnJobEnd(id, status, Now()));
          }) {
  StartTicking(RouterCore::kTickPeriod);
}

RequestId Router::Submit(Client& client) {
  clients_.push_back(&client);
  const RequestId id = clients_.size();
  Post([this, id] {
    Trace("accepts request ", clients_[id - 1]->request().job.id());
    Run(core_.OnArrival(id, Now()));
  });
  return id;
}

void Router::HangUp(RequestId id) {
  Post([this, id] {
    Trace("loses the client of request ", clients_[id - 1]->request().job.id());
    clients_[id - 1]->HangUp();
    Run(core_.OnHangUp(id));
    if (!clients_[id - 1]->ended()) Fail("a request outlives its client");
  });
}

void Router::AbandonClients() {
  for (Client* client : clients_) client->Abandon();
}

int Router::NodesUp() const {
  return static_cast<int>(metrics_.prefill_nodes_up.Value() + metrics_.decode_nodes_up.Value());
}

std::string Router::Leftovers() {
  if (jobs_.num_open() == 0 && metrics_.in_flight.Value() == 0) return "";
  return absl::StrCat(jobs_.num_open(), " calls, ", metrics_.in_flight.Value(), " requests");
}

void Router::Run(RouterActions actions) {
  for (RouterAction& action : actions) std::visit([this](auto& what) { Do(what); }, action);
}

void Router::Do(const router_action::Resolve& resolve) {
  After(world().Delay(1ms), [this, name = resolve.name, addresses = dns_(resolve.name)] {
    Run(core_.OnResolved(name, addresses, Now()));
  });
}

void Router::Do(const router_action::OpenWatch& open) {
  watches_.Open(open.watch, channels_[open.watch] = env().network.Dial(open.address));
}

void Router::Do(const router_action::Tokenize& tokenize) {
  After(world().Delay(1ms), [this, tokenize] {
    PreparedRequest prepared = clients_[tokenize.id - 1]->request();
    const auto& tokens = prepared.job.prompt();
    prepared.prompts.push_back({.tokens = {tokens.begin(), tokens.end()},
                                .keys = std::make_shared<PromptKeys>(HashPrompt(
                                    tokens, tokenize.block_size, prepared.job.cache_salt()))});
    Run(core_.OnPrepared(tokenize.id, std::move(prepared), Now()));
  });
}

void Router::Do(const router_action::Respond& respond) {
  clients_.at(respond.id - 1)->OnResponse(respond.response);
}

void Router::Do(const router_action::End& end) {
  Client& client = *clients_.at(end.id - 1);
  if (world().tracing()) {
    // Payloads print in an order that differs from run to run.
    Trace("ends request ", client.request().job.id(), ": ",
          end.status.ToString(absl::StatusToStringMode::kWithNoExtraData));
  }
  client.OnEnd(end.status, {.draining = draining(), .has_been_ready = has_been_ready_});
}

}  // namespace baton::sim
