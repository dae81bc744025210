#include <set>

#include "decode_node/decode_role.h"
#include "kvtransfer/receiver_protocol.h"
#include "tests/simulator/roles.h"
#include "tests/simulator/wires.h"

namespace baton::sim {
namespace {

class DecodeNode final : public Node {
 public:
  DecodeNode(Environment& env, const std::string& address, const NodeSpec& spec)
      : Node(env, address, wire::ROLE_DECODE, spec),
        role_(context(), env.random().Pick({1, 1, 3})),
        terms_(TermsOf(env.scenario, spec)),
        receiver_(terms_, env.random().Bits()),
        streams_(env.network, *this, "Generate", Port::kServer, Bind(role_, &DecodeRole::OnRequest),
                 CallEnder(), CallOpener()),
        calls_(env.network, *this, "Compute", Port::kClient,
               Bind(role_, &DecodeRole::OnPrefillReply), Bind(role_, &DecodeRole::OnPrefillEnd)),
        control_(
            env.network, *this, "Control", Port::kClient,
            [this](StreamId id, const wire::LinkMessage& message) {
              Run(receiver_.OnMessage(id, message, Now().steady));
            },
            [this](StreamId id, const absl::Status& status) {
              Run(receiver_.OnStreamEnd(id, status, Now().steady));
            }),
        wires_(*this, Port::kClient, runner(), audit(),
               {.on_wire =
                    [this](LinkEpoch epoch, const handoff::WireEvent& event) {
                      Run(receiver_.OnWire(epoch, event, Now().steady));
                    },
                .on_done = std::bind_front(&DecodeNode::OnKvDone, this)}) {
    Serve(role_, streams_);
  }

  std::string Leftovers() override {
    return calls_.num_open() > 0 ? "a call to a prefill node" : Node::Leftovers();
  }

 private:
  void TickLinks() override { Run(receiver_.Tick(Now().steady)); }

  void OnKvDone(TransferId id, const TransferResult& result) {
    if (env().plant == Plant::kLostWakeUp) return role_.OnKvDone(id, result, Now());
    Bind(role_, &DecodeRole::OnKvDone)(id, result);
  }

  void Perform() override {
    for (DecodeRole::Action& action : role_.TakeActions()) {
      std::visit([this](auto& a) { Do(a); }, action);
    }
  }
  void Do(DecodeRole::Reply& a) { streams_.Write(a.id, std::move(a.message)); }
  void Do(DecodeRole::EndStream& a) { FinishCall(a.id, a.status); }
  void Do(DecodeRole::MeetPrefill& a) { Run(receiver_.Meet(a.address, Now().steady)); }
  void Do(DecodeRole::ExpectKv& a) {
    Run(receiver_.Expect(a.id, a.address, std::move(a.blocks), Now().steady));
  }
  // On a channel of its own, so it may reach a later life of the node than its link does.
  void Do(DecodeRole::CallPrefill& a) {
    calls_.Open(a.id, env().network.Dial(a.address));
    calls_.Write(a.id, std::move(a.message));
  }
  void Do(DecodeRole::CancelHandoff& a) {
    calls_.Close(a.id);
    newly_linked_.erase(a.id);
    Run(receiver_.Cancel(a.id, Now().steady));
    if (env().plant == Plant::kEarlyFree) {
      Post([this, id = a.id] { OnKvDone(id, {absl::CancelledError()}); });
    }
  }

  void Run(handoff::Actions actions) {
    for (handoff::Action& action : actions) {
      if (const auto* call = std::get_if<handoff::Call>(&action)) {
        control_.Open(call->stream, env().network.Dial(call->address));
      } else if (auto* write = std::get_if<handoff::Write>(&action)) {
        control_.Write(write->stream, std::move(write->message));
      } else if (const auto* hang_up = std::get_if<handoff::HangUp>(&action)) {
        control_.Close(hang_up->stream);
      } else if (const auto* linked = std::get_if<handoff::Linked>(&action)) {
        Notify(*linked);
      } else if (const auto* change = std::get_if<handoff::LinkChanged>(&action)) {
        Post([this, news = *change] {
          Bind(role_, &DecodeRole::OnLinkChanged)(news.address, news.status);
        });
      } else {
        wires_.Perform(std::move(action));
      }
    }
  }

  void Notify(handoff::Linked linked) {
    newly_linked_.insert(linked.id);
    Post([this, linked] {
      if (newly_linked_.erase(linked.id) == 0) return;
      Bind(role_, &DecodeRole::OnLinked)(linked.id, linked.epoch);
    });
  }

  DecodeRole role_;
  const handoff::LinkTerms terms_;
  handoff::ReceiverProtocol receiver_;
  std::set<TransferId> newly_linked_;
  Streams<wire::DecodeRequest, wire::DecodeReply> streams_;
  Streams<wire::PrefillReply, wire::PrefillRequest> calls_;
  Streams<wire::LinkMessage, wire::LinkMessage> control_;
  Wires wires_;
};

}  // namespace

std::unique_ptr<Node> NewDecodeNode(Environment& env, const std::string& address,
                                    const NodeSpec& spec) {
  return std::make_unique<DecodeNode>(env, address, spec);
}

}  // namespace baton::sim
