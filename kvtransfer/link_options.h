#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "backend/rank_layout.h"
#include "base/clock.h"
#include "kvtransfer/ipc_calls.h"
#include "kvtransfer/nccl_calls.h"
#include "kvtransfer/transfer.h"
#include "proto/fingerprint.h"

namespace baton {

// The sizes and deadlines of a node's links. Peers must agree on the first four.
struct LinkLimits {
  int slots = 4;  // Staging buffers at each end of a link.
  size_t slot_bytes = size_t{8} << 20;
  size_t small_slot_bytes = size_t{1} << 20;
  // A piece over IPC needs no slot. Processes take turns on a GPU, so few large copies are best.
  size_t ipc_piece_bytes = size_t{128} << 20;
  size_t min_piece_bytes = size_t{256} << 10;
  int max_links = 512;
  // Every decode node links to every prefill node, so further gRPC links get small slots.
  int max_large_links = 16;
  int max_nccl_links = 4;  // For each rank. A link between groups counts once for each lane.

  Duration heartbeat = std::chrono::seconds(1);
  Duration retry = std::chrono::milliseconds(500);  // From a link's failure until Meet() redials.
  // Each of these three aborts the link.
  Duration silence = std::chrono::seconds(4);  // With a late tick, still under 5 s.
  Duration set_up = std::chrono::seconds(20);
  Duration piece = std::chrono::seconds(10);
  // For an aborted link's copies and transport to stop. It ends the process.
  Duration close = std::chrono::seconds(20);
};

// The ranks of a node. The first has the KvSender or KvReceiver, and each other one a KvRank.
struct LinkRanks {
  RankLayout layout;
  KvShape whole_kv;  // What they hold of a block together. Not needed for a single rank.
  // To ranks 1, 2, ...: blocking stream sockets, which stay open as long as their user lives.
  std::vector<int> sockets;
};

// What both ends of the handoff are configured with.
struct LinkOptions {
  TransportChoice transport = TransportChoice::kAuto;
  wire::Fingerprint fingerprint;
  std::string gpu_uuid;  // Empty on CPU.
  // Called on the loop for each piece that has crossed a link.
  std::function<void(std::string_view transport, int64_t bytes)> on_bytes;
  // Names what fills the pool's draft layers. They travel only between nodes that give the same
  // name, and never under an empty one.
  std::string drafter;
  LinkRanks ranks;
  LinkLimits limits;
  Nccl* nccl = SystemNccl();
  Ipc* ipc = SystemIpc();
};

// For start-up: an error that names --kv-transport if this build, device or number of ranks cannot
// honour `choice`.
absl::Status CheckTransport(TransportChoice choice, bool on_gpu, int ranks = 1);

// The GPU memory that links may come to use, which each rank sets aside before it sizes its pool.
size_t LinkDeviceBytes(TransportChoice choice);

}  // namespace baton
