#include "kvtransfer/sender_protocol.h"
#include "prefill_node/prefill_role.h"
#include "tests/simulator/roles.h"
#include "tests/simulator/wires.h"

namespace baton::sim {
namespace {

class PrefillNode final : public Node {
 public:
  PrefillNode(Environment& env, const std::string& address, const NodeSpec& spec)
      : Node(env, address, wire::ROLE_PREFILL, spec),
        role_(context()),
        terms_(TermsOf(env.scenario, spec)),
        streams_(env.network, *this, "Compute", Port::kServer, Bind(role_, &PrefillRole::OnRequest),
                 CallEnder(), CallOpener()),
        control_(
            env.network, *this, "Control", Port::kServer,
            [this](StreamId id, const wire::LinkMessage& message) {
              Run(sender_.OnMessage(id, message, Now().steady));
            },
            [this](StreamId id, const absl::Status&) {
              Run(sender_.OnStreamEnd(id, Now().steady));
            }),
        wires_(*this, Port::kServer, runner(), audit(),
               {.on_wire =
                    [this](LinkEpoch epoch, const handoff::WireEvent& event) {
                      Run(sender_.OnWire(epoch, event, Now().steady));
                    },
                .on_done = Bind(role_, &PrefillRole::OnKvDone)}) {
    Serve(role_, streams_);
  }

 private:
  void TickLinks() override { Run(sender_.Tick(Now().steady)); }
  bool CloseLinks() override {
    Run(sender_.Close(Now().steady));
    return sender_.closed();
  }

  void Perform() override {
    for (PrefillRole::Action& action : role_.TakeActions()) {
      std::visit([this](auto& a) { Do(a); }, action);
    }
  }
  void Do(PrefillRole::Reply& a) { streams_.Write(a.id, std::move(a.message)); }
  void Do(PrefillRole::EndStream& a) { FinishCall(a.id, a.status); }
  void Do(PrefillRole::BeginKv& a) {
    Run(sender_.Begin(a.id, a.link, a.peer_id, std::move(a.blocks), Now().steady));
  }
  void Do(PrefillRole::MarkKvReady& a) {
    Run(sender_.MarkReady(a.id, a.blocks, a.layers, Now().steady));
  }
  void Do(PrefillRole::CancelKv& a) { Run(sender_.Cancel(a.id, Now().steady)); }

  void Run(handoff::Actions actions) {
    for (handoff::Action& action : actions) {
      if (auto* write = std::get_if<handoff::Write>(&action)) {
        control_.Write(write->stream, std::move(write->message));
      } else if (const auto* hang_up = std::get_if<handoff::HangUp>(&action)) {
        control_.Close(hang_up->stream, hang_up->reason);
      } else {
        wires_.Perform(std::move(action));
      }
    }
  }

  PrefillRole role_;
  const handoff::LinkTerms terms_;
  handoff::SenderProtocol sender_{terms_};
  Streams<wire::PrefillRequest, wire::PrefillReply> streams_;
  Streams<wire::LinkMessage, wire::LinkMessage> control_;
  Wires wires_;
};

}  // namespace

std::unique_ptr<Node> NewPrefillNode(Environment& env, const std::string& address,
                                     const NodeSpec& spec) {
  return std::make_unique<PrefillNode>(env, address, spec);
}

}  // namespace baton::sim
