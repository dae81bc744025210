// The KV link between a real prefill node and a real decode node, with random weights, on the
// harness's device and transport. The arguments are a fixture and a prompt's length.
// docs/performance.md has the method.
#include <algorithm>
#include <iostream>

#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "backend/cuda/cuda_backend.h"
#include "base/status.h"
#include "cli/placement.h"
#include "tests/benchmarks/bare_nccl.h"
#include "tests/client.h"
#include "tests/fixtures/fixtures.h"

namespace baton {
namespace {

constexpr int kPrompts = 5;

double Median(std::vector<double> values) {
  std::ranges::sort(values);
  return values[values.size() / 2];
}

// NCCL gets two GPUs where there are two. All else shares the first.
absl::Status PlaceOnGpus(ClusterOptions& options) {
  ASSIGN_OR_RETURN(const std::vector<Gpu> gpus, ListGpus());
  const bool apart = gpus.size() > 1 && ExpectedTransport() == "nccl";
  options.prefill.environment = NcclOnSharedGpu("prefill");
  options.decode.environment = NcclOnSharedGpu(apart ? "prefill" : "decode");
  options.prefill.environment["CUDA_VISIBLE_DEVICES"] = gpus[0].uuid;
  options.decode.environment["CUDA_VISIBLE_DEVICES"] = gpus[apart ? 1 : 0].uuid;
  std::cout << "gpus figure=" << (apart ? "two" : "one, shared") << "\n";
  return absl::OkStatus();
}

absl::StatusOr<v1::RequestMetrics> HandOff(Cluster& cluster, int variant, int tokens) {
  const Answer answer = Generate(cluster.router(), MixedRequest(variant, tokens, 2));
  RETURN_IF_ERROR(answer.status);
  const v1::RequestMetrics& record = answer.last.metrics();
  if (record.transfer().transport() == ExpectedTransport()) return record;
  return absl::InternalError("the prompt was not handed off: " + record.decode().fallback_reason());
}

absl::Status Run(const std::string& model, int tokens) {
  ClusterOptions options{.model = FixturePath(model),
                         .model_flags = {"--load-format=dummy"},
                         .node_flags = {absl::StrCat("--max-model-len=", tokens + 16),
                                        absl::StrCat("--num-kv-blocks=", tokens / 8 + 2)},
                         .decode = {.flags = {"--no-enable-prefix-caching"}}};
  if (TestsUseGpu()) RETURN_IF_ERROR(PlaceOnGpus(options));
  ASSIGN_OR_RETURN(std::unique_ptr<Cluster> cluster, Cluster::Start(options));
  RETURN_IF_ERROR(HandOff(*cluster, kPrompts, tokens).status());  // Waits for the link.
  std::vector<double> waits(kPrompts);
  std::vector<double> transfers(kPrompts);
  size_t bytes = 0;
  for (int i = 0; i < kPrompts; ++i) {
    ASSIGN_OR_RETURN(const v1::RequestMetrics fresh, HandOff(*cluster, i, tokens));
    waits[i] = fresh.decode().kv_wait_seconds();
    // Now the prefill node has the prompt cached, so the link does not wait for it.
    ASSIGN_OR_RETURN(const v1::RequestMetrics again, HandOff(*cluster, i, tokens));
    transfers[i] = again.transfer().seconds();
    bytes = again.transfer().bytes();
  }
  cluster.reset();

  const double seconds = Median(transfers);
  std::cout << absl::StrFormat("decoder-start figure=%.2f ms after the first token\n",
                               1e3 * Median(waits))
            << absl::StrFormat("link figure=%.2f GB/s for %d bytes\n", bytes / seconds / 1e9,
                               bytes);
  if (ExpectedTransport() != "nccl") return absl::OkStatus();
  ASSIGN_OR_RETURN(const double bare,
                   BareNcclSeconds(bytes, options.prefill.environment, options.decode.environment));
  std::cout << absl::StrFormat("ncclSend figure=%.2f GB/s, of which the link has %.0f%%\n",
                               bytes / bare / 1e9, 100 * bare / seconds);
  return absl::OkStatus();
}

}  // namespace
}  // namespace baton

int main(int argc, char** argv) {
  const std::vector<std::string> arguments(argv + 1, argv + argc);
  baton::RunIfBareNcclEnd(arguments);
  int tokens = 0;
  if (arguments.size() != 2 || !absl::SimpleAtoi(arguments[1], &tokens) || tokens < 1) {
    std::cerr << "Usage: link_benchmark FIXTURE PROMPT_TOKENS\n";
    return 2;
  }
  const absl::Status status = baton::Run(arguments[0], tokens);
  if (!status.ok()) std::cerr << status << "\n";
  return status.ok() ? 0 : 1;
}
