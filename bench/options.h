// What `baton bench` is asked to do. docs/bench.md describes each field under its flag.
#pragma once

#include <array>
#include <chrono>
#include <optional>
#include <string>
#include <vector>

#include "base/clock.h"
#include "base/security/options.h"

namespace baton::bench {

enum class Protocol { kCompletions, kChat, kGrpc };
enum class Dataset { kRandom, kText, kMooncake };

// As flags and reports spell them, in the order of the enumerators.
inline constexpr std::array<const char*, 3> kProtocols = {"openai", "openai-chat", "grpc"};
inline constexpr std::array<const char*, 3> kDatasets = {"random", "text", "mooncake"};

struct ClientOptions {
  Protocol protocol = Protocol::kCompletions;
  std::string base_url = "http://127.0.0.1:8000";
  std::string address = "127.0.0.1:50051";
  std::string model;    // Empty takes the server's first.
  RouterAccess access;  // HTTP uses only its key and its CA.
  bool ignore_eos = true;
  double temperature = 0;
  std::string extra_body;  // Empty, or a JSON object to merge into each HTTP request.
  Duration request_timeout = std::chrono::seconds(600);
};

struct WorkloadOptions {
  Dataset dataset = Dataset::kRandom;
  std::string path;
  int input_len = 1024;
  int output_len = 128;
  int prefix_len = 0;
  double range_ratio = 0;
  double trace_length_scale = 1;
  int vocab_size = 0;  // 0 is worked out from the server's answer.
  int seed = 0;
};

// What a request must meet to count towards goodput.
struct LatencyLimits {
  std::optional<double> ttft_ms;
  std::optional<double> tpot_ms;
  std::optional<double> e2el_ms;

  bool any() const { return ttft_ms || tpot_ms || e2el_ms; }
};

struct Options {
  ClientOptions client;
  WorkloadOptions workload;
  // Each may be empty. At most one has several values, which makes a sweep.
  std::vector<double> max_concurrencies;
  std::vector<double> request_rates;  // Infinity sends everything at once.
  std::vector<double> trace_speeds;
  int num_prompts = 0;  // 0 is worked out for each run.
  int num_warmups = 1;
  LatencyLimits limits;
  std::string label;
  std::string result_path;
  std::string plot_path;
  bool save_detailed = false;
};

}  // namespace baton::bench
