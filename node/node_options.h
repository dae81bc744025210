#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <vector>

#include "base/clock.h"
#include "checkpoint/checkpoint.h"
#include "engine/engine_options.h"

namespace baton {

enum class DeviceChoice : uint8_t { kAuto, kCpu, kCuda };

// What a prefill node and a decode node are both started with.
struct NodeOptions {
  CheckpointSpec checkpoint;
  std::string name;  // Empty: "<host name>:<gRPC port>".
  std::string host = "127.0.0.1";
  int port = 0;
  int grpc_port = 0;
  DeviceChoice device = DeviceChoice::kAuto;
  int threads = 0;  // Of all its ranks together. 0: one for each core.
  EngineOptions engine;
  bool ranks_share_gpus = false;
  // With a rank's number appended, they make this program one of the node's other ranks.
  std::vector<std::string> rank_arguments;
  bool allow_unlike_numerics = false;
  std::string speculative_config;  // JSON, which each role resolves for itself.
  int stream_interval = 1;  // Tokens in each of a decode node's replies, after a stream's first.
  // New requests are refused while this many wait.
  int max_queued_requests = 4096;
  Duration drain_timeout = std::chrono::seconds(300);
  // /health fails once the engine has had work and made no progress for this long.
  Duration stall_timeout = std::chrono::seconds(60);
};

}  // namespace baton
