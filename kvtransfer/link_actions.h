// What the two ends' protocols ask for, and what they hear back from a link's wire: its staging
// slots, its transport and the threads that work on them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "absl/base/log_severity.h"
#include "absl/status/status.h"
#include "backend/kv_store.h"
#include "base/clock.h"
#include "base/stream_id.h"
#include "baton/internal/v1/link.pb.h"
#include "kvtransfer/transfer.h"
#include "proto/fingerprint.h"

namespace baton::handoff {

// The control stream.
struct Call {
  StreamId stream;
  std::string address;
};
struct Write {
  StreamId stream;
  wire::LinkMessage message;
};
struct HangUp {
  StreamId stream;
  absl::Status reason;
};

// Answered by WirePrepared and then WireUp. At any time WireFailed may take an answer's place.
struct OpenWire {
  LinkEpoch epoch;
  wire::TransportKind transport;
  KvShape carried;
  size_t piece_bytes;  // The most in one piece.
  // At the receiving end: the sender's address, and the rendezvous from its welcome.
  std::string address;
  std::string rendezvous;
  RankLayout from;
  RankLayout to;
};
// Packs or unpacks or, over IPC, copies from the sender's pool. Always answered by PieceCopied, in
// the order asked.
struct CopyPiece {
  LinkEpoch epoch;
  uint64_t sequence;
  int slot;
  KvRegion region;
  std::vector<BlockId> sources;  // Over IPC: the region's blocks in the sender's pool.
  KvRegion zeroed;               // At a receiver: draft layers that nothing will fill. Often empty.
};
// Sends or receives, in the order asked. Answered by PieceMoved. Never over IPC.
struct MovePiece {
  LinkEpoch epoch;
  uint64_t sequence;
  int slot;
  size_t bytes;
  // From these, each rank knows its share.
  int first_layer;
  int num_layers;
  int num_blocks;
};
// The last action for a wire. Answered by WireClosed.
struct CloseWire {
  LinkEpoch epoch;
};

// Sizes and shapes in these are those of all of a node's ranks together.
using WireAction = std::variant<OpenWire, CopyPiece, MovePiece, CloseWire>;

// News for the role and the operator.
struct Linked {
  TransferId id;
  LinkEpoch epoch;
};
struct LinkChanged {
  std::string address;
  absl::Status status;
};
struct Done {
  TransferId id;
  TransferResult result;
};
struct Crossed {
  std::string_view transport;
  int64_t bytes;
};
struct Log {
  absl::LogSeverity severity;
  std::string text;
};
struct EndProcess {
  std::string reason;
};

using Action = std::variant<Call, Write, HangUp, OpenWire, CopyPiece, MovePiece, CloseWire, Linked,
                            LinkChanged, Done, Crossed, Log, EndProcess>;
using Actions = std::vector<Action>;

struct WirePrepared {
  std::string rendezvous;
};
struct WireUp {
  double trial_bytes_per_second;  // 0 at an end that runs no trial.
};
struct WireFailed {
  absl::Status status;
};
struct PieceCopied {
  uint64_t sequence;
  absl::Status status;
};
struct PieceMoved {
  uint64_t sequence;
};
struct WireClosed {};

using WireEvent =
    std::variant<WirePrepared, WireUp, WireFailed, PieceCopied, PieceMoved, WireClosed>;

// The handling of one event: its time, and the actions that it has led to so far.
struct Turn {
  Deadline now;
  Actions actions;
};

}  // namespace baton::handoff
