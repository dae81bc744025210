// What a node brings to each of its links, and how two nodes' terms settle on a transport.
#pragma once

#include <cstddef>
#include <string_view>

#include "absl/status/statusor.h"
#include "backend/kv_store.h"
#include "baton/internal/v1/link.pb.h"
#include "kvtransfer/link_options.h"

namespace baton::handoff {

struct LinkTerms {
  // `store` is the first rank's.
  static LinkTerms Of(const KvStore& store, LinkOptions options);

  KvShape shape;  // Of a block on all ranks together.
  LinkOptions options;

  const LinkLimits& limits() const { return options.limits; }
  const RankLayout& layout() const { return options.ranks.layout; }

  // The layers that cross a link.
  KvShape Carried(bool with_draft_layers) const;

  // The most in one piece: the limit's, or more if one block of a carried layer would not fit.
  size_t PieceBytes(const wire::Welcome& welcome) const;

  // This node's side of the bargain, given how many links it has, and how many NCCL lanes a rank
  // may have for them. The epoch is left out.
  wire::Hello Offer(int links, int nccl_lanes) const;

  // At the sender: the transport and the link's other terms. The rendezvous is left out.
  absl::StatusOr<wire::Welcome> Agree(const wire::Hello& sender, const wire::Hello& receiver) const;
};

// The layout in a hello or a welcome, unchecked.
template <typename Message>
RankLayout LayoutIn(const Message& message) {
  if (!message.has_ranks()) return {};
  return {message.ranks().tensor(), message.ranks().context(), message.ranks().interleave()};
}
wire::Ranks ToProto(const RankLayout& layout);

// FAILED_PRECONDITION, naming the field or flag, if the two may not pair.
absl::StatusOr<wire::TransportKind> ChooseTransport(const wire::Hello& sender,
                                                    const wire::Hello& receiver);

// As metrics and flags spell it.
std::string_view TransportName(wire::TransportKind transport);

}  // namespace baton::handoff
