#include "kvtransfer/link_terms.h"

#include <algorithm>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_join.h"
#include "base/status.h"
#include "kvtransfer/transfer_plan.h"

namespace baton::handoff {
namespace {

wire::TransportKind Wanted(TransportChoice choice) {
  if (choice == TransportChoice::kGrpc) return wire::TRANSPORT_KIND_GRPC;
  if (choice == TransportChoice::kNccl) return wire::TRANSPORT_KIND_NCCL;
  if (choice == TransportChoice::kIpc) return wire::TRANSPORT_KIND_IPC;
  return wire::TRANSPORT_KIND_UNSPECIFIED;
}

// With the shape, so that one name for two sizes cannot break a link.
std::string DescribeDrafter(const std::string& name, const KvShape& shape) {
  if (name.empty() || shape.draft_layers == 0) return "";
  return absl::StrCat(name, " ", shape.draft_head_size, "x",
                      absl::StrJoin(std::span(shape.kv_heads).last(shape.draft_layers), ","));
}

}  // namespace

LinkTerms LinkTerms::Of(const KvStore& store, LinkOptions options) {
  KvShape whole = options.ranks.sockets.empty() ? store.layout().shape() : options.ranks.whole_kv;
  return {std::move(whole), std::move(options)};
}

KvShape LinkTerms::Carried(bool with_draft_layers) const {
  return with_draft_layers ? shape : shape.WithoutDraftLayers();
}

size_t LinkTerms::PieceBytes(const wire::Welcome& welcome) const {
  size_t bytes = welcome.small_slots() ? limits().small_slot_bytes : limits().slot_bytes;
  if (welcome.transport() == wire::TRANSPORT_KIND_IPC) bytes = limits().ipc_piece_bytes;
  const KvShape carried = Carried(welcome.with_draft_layers());
  for (int layer = 0; layer < carried.num_layers(); ++layer) {
    bytes = std::max(bytes, carried.LayerBytes(layer));
  }
  return bytes;
}

wire::Hello LinkTerms::Offer(int links, int nccl_lanes) const {
  wire::Hello hello;
  *hello.mutable_fingerprint() = options.fingerprint;
  hello.set_drafter(DescribeDrafter(options.drafter, shape));
  if (options.nccl != nullptr || options.ipc != nullptr) hello.set_gpu_uuid(options.gpu_uuid);
  hello.set_wants_small_slots(links >= limits().max_large_links);
  hello.set_wanted(Wanted(options.transport));
  const auto allows = [&](TransportChoice choice) {
    return !options.gpu_uuid.empty() &&
           (options.transport == choice || options.transport == TransportChoice::kAuto);
  };
  hello.set_nccl_room(limits().max_nccl_links - nccl_lanes);
  hello.set_offers_nccl(options.nccl != nullptr && allows(TransportChoice::kNccl) &&
                        hello.nccl_room() > 0);
  hello.set_offers_ipc(options.ipc != nullptr && allows(TransportChoice::kIpc));
  *hello.mutable_ranks() = ToProto(layout());
  return hello;
}

wire::Ranks ToProto(const RankLayout& layout) {
  wire::Ranks ranks;
  ranks.set_tensor(layout.tensor);
  ranks.set_context(layout.context);
  ranks.set_interleave(layout.context == 1 ? 1 : layout.interleave);
  return ranks;
}

absl::StatusOr<wire::TransportKind> ChooseTransport(const wire::Hello& sender,
                                                    const wire::Hello& receiver) {
  RETURN_IF_ERROR(CheckMayPair(sender.fingerprint(), receiver.fingerprint()));
  constexpr auto kAuto = wire::TRANSPORT_KIND_UNSPECIFIED;
  wire::TransportKind wanted = sender.wanted() == kAuto ? receiver.wanted() : sender.wanted();
  if (receiver.wanted() != kAuto && receiver.wanted() != wanted) {
    return absl::FailedPreconditionError(absl::StrCat(
        "--kv-transport is ", TransportName(sender.wanted()), " on the prefill node and ",
        TransportName(receiver.wanted()), " on the decode node"));
  }
  const bool on_gpus = !sender.gpu_uuid().empty() && !receiver.gpu_uuid().empty();
  const bool on_one_gpu = on_gpus && sender.gpu_uuid() == receiver.gpu_uuid();
  if (wanted == wire::TRANSPORT_KIND_NCCL && !on_gpus) {
    return absl::FailedPreconditionError("--kv-transport nccl needs a GPU on both nodes");
  }
  if (wanted == wire::TRANSPORT_KIND_IPC && !on_one_gpu) {
    return absl::FailedPreconditionError("--kv-transport ipc needs both nodes on one GPU");
  }
  const auto is_single = [](const wire::Hello& hello) {
    return LayoutIn(hello).tensor == 1 && LayoutIn(hello).context == 1;
  };
  if (!is_single(sender) || !is_single(receiver)) {
    if (wanted == wire::TRANSPORT_KIND_IPC) {
      return absl::FailedPreconditionError("--kv-transport ipc needs a single rank on both nodes");
    }
    if (wanted == kAuto && on_one_gpu) return wire::TRANSPORT_KIND_GRPC;
  }
  // On one GPU, NCCL works only between processes set up for it, so it must be asked for.
  if (wanted == kAuto) wanted = on_one_gpu ? wire::TRANSPORT_KIND_IPC : wire::TRANSPORT_KIND_NCCL;
  const auto offers = [&](const wire::Hello& hello) {
    return (wanted == wire::TRANSPORT_KIND_NCCL && hello.offers_nccl()) ||
           (wanted == wire::TRANSPORT_KIND_IPC && hello.offers_ipc());
  };
  return offers(sender) && offers(receiver) ? wanted : wire::TRANSPORT_KIND_GRPC;
}

absl::StatusOr<wire::Welcome> LinkTerms::Agree(const wire::Hello& sender,
                                               const wire::Hello& receiver) const {
  ASSIGN_OR_RETURN(wire::TransportKind transport, ChooseTransport(sender, receiver));
  wire::Welcome welcome;
  *welcome.mutable_ranks() = sender.ranks();
  welcome.set_with_draft_layers(!sender.drafter().empty() &&
                                sender.drafter() == receiver.drafter());
  const KvShape carried = Carried(welcome.with_draft_layers());
  RETURN_IF_ERROR(CheckLayout(carried, LayoutIn(receiver)));
  if (transport == wire::TRANSPORT_KIND_NCCL) {
    const std::vector<Lane> lanes = PlanLanes(carried, layout(), LayoutIn(receiver));
    if (MostLanes(lanes, Direction::kSend) > sender.nccl_room() ||
        MostLanes(lanes, Direction::kReceive) > receiver.nccl_room()) {
      transport = wire::TRANSPORT_KIND_GRPC;
    }
  }
  welcome.set_transport(transport);
  welcome.set_small_slots(transport == wire::TRANSPORT_KIND_GRPC &&
                          (sender.wants_small_slots() || receiver.wants_small_slots()));
  return welcome;
}

std::string_view TransportName(wire::TransportKind transport) {
  if (transport == wire::TRANSPORT_KIND_GRPC) return "grpc";
  if (transport == wire::TRANSPORT_KIND_NCCL) return "nccl";
  if (transport == wire::TRANSPORT_KIND_IPC) return "ipc";
  return "";
}

}  // namespace baton::handoff
