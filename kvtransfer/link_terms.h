// What a node brings to each of its links, and how two nodes' terms settle on a transport.
#pragma once

#include <cstddef>
#include <string_view>

#include "absl/status/statusor.h"
#include "backend/kv_layout.h"
#include "baton/internal/v1/link.pb.h"
#include "kvtransfer/link_options.h"

namespace baton::handoff {

struct LinkTerms {
  KvShape shape;
  LinkOptions options;

  const LinkLimits& limits() const { return options.limits; }

  // The layers that cross a link.
  KvShape Carried(bool with_draft_layers) const;

  // The most in one piece: the limit's, or more if one block of a carried layer would not fit.
  size_t PieceBytes(const wire::Welcome& welcome) const;

  // This node's side of the bargain, given how many links it has, and how many of them use NCCL.
  // The epoch is left out.
  wire::Hello Offer(int links, int nccl_links) const;
};

// FAILED_PRECONDITION, naming the field or flag, if the two may not pair.
absl::StatusOr<wire::TransportKind> ChooseTransport(const wire::Hello& sender,
                                                    const wire::Hello& receiver);

// That transport and the link's other terms. The rendezvous is left out.
absl::StatusOr<wire::Welcome> AgreeOnTerms(const wire::Hello& sender, const wire::Hello& receiver);

// As metrics and flags spell it.
std::string_view TransportName(wire::TransportKind transport);

}  // namespace baton::handoff
