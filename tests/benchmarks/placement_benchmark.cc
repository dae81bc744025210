// The thread's CPU time for one cache-aware placement among 256 nodes whose caches are full.
// docs/placement.md has the method.
#include <time.h>

#include <algorithm>
#include <memory>
#include <numeric>
#include <random>
#include <string>
#include <vector>

#include "absl/strings/str_format.h"
#include "baton/internal/v1/node.pb.h"
#include "router/placer.h"

namespace baton {
namespace {

constexpr int kPrefillNodes = 160;
constexpr int kNodes = 256;
constexpr int kBlockSize = 16;
constexpr int kPoolBlocks = 27'200;  // Llama-3.1-8B on an H100.
constexpr int kSystemBlocks = 32;
constexpr int kPromptBlocks = 750;
constexpr int kPromptsPerNode = (kPoolBlocks - kSystemBlocks) / (kPromptBlocks - kSystemBlocks);
constexpr int kJobsInFlight = 256;
constexpr int kRounds = 20'000;

double ThreadMicroseconds() {
  timespec now{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  return now.tv_sec * 1e6 + now.tv_nsec / 1e3;
}

// A system prompt that all share, then a conversation's own blocks.
std::shared_ptr<const PromptKeys> Prompt(BlockKey conversation) {
  std::vector<BlockKey> keys(kPromptBlocks);
  std::iota(keys.begin(), keys.begin() + kSystemBlocks, 0);
  std::iota(keys.begin() + kSystemBlocks, keys.end(), (conversation + 1) << 16);
  return std::make_shared<PromptKeys>(kBlockSize, std::move(keys));
}

wire::NodeStatus FullNode(NodeId id, std::mt19937& random) {
  wire::NodeStatus status;
  status.set_role(id < kPrefillNodes ? wire::ROLE_PREFILL : wire::ROLE_DECODE);
  status.set_max_model_len(131'072);
  status.set_block_size(kBlockSize);
  wire::Load& load = *status.mutable_load();
  load.set_total_blocks(kPoolBlocks);
  load.set_available_blocks(kPoolBlocks / 4 + random() % (kPoolBlocks / 2));
  load.set_running(random() % 32);
  load.set_queued_tokens(id < kPrefillNodes ? random() % 20'000 : 0);
  for (int i = 0; i < kPromptsPerNode; ++i) {
    const auto prompt = Prompt(id * kPromptsPerNode + i);
    status.mutable_cache()->mutable_added()->Add(prompt->keys.begin(), prompt->keys.end());
  }
  return status;
}

// `evict_bytes` of other memory are written before each placement, as a router's other work would.
void Measure(std::string_view name, int rounds, int evict_bytes) {
  std::mt19937 random(1);
  Placer placer;
  for (NodeId id = 0; id < kNodes; ++id) placer.OnStatus(id, "", FullNode(id, random));

  const Demand demand{.known_tokens = kPromptBlocks * kBlockSize, .total_tokens = 16'384};
  std::vector<char> other_memory(evict_bytes);
  std::vector<double> times(rounds);
  for (int round = 0; round < rounds; ++round) {
    // Half of the prompts are cached on some node.
    auto prompt = Prompt(random() % (2 * kNodes * kPromptsPerNode));
    const std::string id = std::to_string(round);
    const std::string oldest = std::to_string(round - kJobsInFlight);
    for (int i = 0; i < evict_bytes; i += 64) ++other_memory[i];
    const double start = ThreadMicroseconds();
    std::get<Placement>(placer.Place(id, demand, std::move(prompt)));
    placer.OnJobEnd(oldest);
    times[round] = ThreadMicroseconds() - start;
  }
  std::ranges::sort(times);
  absl::PrintF("%s: median %.0f us, p99 %.0f us\n", name, times[rounds / 2],
               times[rounds * 99 / 100]);
}

void MeasureHashing() {
  constexpr int kRepeats = 200;
  const std::vector<TokenId> prompt(kPromptBlocks * kBlockSize);
  const double start = ThreadMicroseconds();
  for (int i = 0; i < kRepeats; ++i) HashPrompt(prompt, kBlockSize);
  absl::PrintF("hashing the prompt beforehand: mean %.0f us\n",
               (ThreadMicroseconds() - start) / kRepeats);
}

}  // namespace
}  // namespace baton

int main() {
  baton::Measure("one placement after another", baton::kRounds, 0);
  baton::Measure("with 4 MiB written in between", baton::kRounds / 4, 4 << 20);
  baton::MeasureHashing();
}
