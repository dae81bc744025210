// Wire actions and events as the bytes that pass between the ranks of one node. Those are one
// program, so bytes that do not parse are a bug.
#pragma once

#include <string>
#include <utility>

#include "kvtransfer/link_actions.h"
#include "kvtransfer/link_terms.h"

namespace baton::handoff {

std::string EncodeAction(const WireAction& action);
WireAction DecodeAction(const std::string& bytes, const LinkTerms& terms);

// An error comes out with the name of `rank`.
std::string EncodeEvent(LinkEpoch epoch, const WireEvent& event, int rank);
std::pair<LinkEpoch, WireEvent> DecodeEvent(const std::string& bytes);

}  // namespace baton::handoff
