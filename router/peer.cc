#include "router/peer.h"

#include <map>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "checkpoint/digest.h"
#include "text/utf8.h"

namespace baton {

v1::NodeState Peer::State() const {
  if (!status) return connected ? v1::NODE_STATE_REFUSED : v1::NODE_STATE_DOWN;
  if (status->stalled()) return v1::NODE_STATE_STALLED;
  return status->draining() ? v1::NODE_STATE_DRAINING : v1::NODE_STATE_UP;
}

v1::NodeInfo Peer::Info() const {
  v1::NodeInfo info;
  info.set_address(address);
  info.set_role(role == wire::ROLE_PREFILL ? v1::NODE_ROLE_PREFILL : v1::NODE_ROLE_DECODE);
  info.set_state(State());
  if (!status) {
    // Whatever listens at a wrong address has a say in the reason.
    const std::string& reason = connected ? refusal : failure;
    info.set_reason(IsValidUtf8(reason) ? reason : absl::CHexEscape(reason));
    return info;
  }
  const wire::Load& load = status->load();
  info.set_name(status->name());
  info.set_system_fingerprint(system_fingerprint);
  info.set_max_model_len(status->max_model_len());
  info.set_running(load.running());
  info.set_waiting(load.waiting());
  info.set_queued_tokens(load.queued_tokens());
  info.set_total_blocks(load.total_blocks());
  info.set_available_blocks(load.available_blocks());
  *info.mutable_unreachable_prefill() = status->unreachable_prefill();
  return info;
}

std::string Peer::Describe() const {
  return absl::StrCat(role == wire::ROLE_PREFILL ? "prefill" : "decode", " node ", address);
}

std::string SystemFingerprint(const wire::Fingerprint& fingerprint) {
  std::string text;
  for (const auto* part : {&fingerprint.model(), &fingerprint.numerics()}) {
    const std::map<std::string, std::string> sorted(part->begin(), part->end());
    for (const auto& [name, value] : sorted) absl::StrAppend(&text, name, "=", value, "\n");
    text += "\n";
  }
  return "fp_" + HexDigest(text);
}

}  // namespace baton
