#include "tests/benchmarks/bare_nccl.h"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdlib>
#include <iostream>
#include <memory>
#include <string_view>

#include "absl/log/check.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "kvtransfer/nccl_calls.h"
#include "kvtransfer/testing/test_gpu.h"
#include "tests/harness/process.h"

namespace baton {
namespace {

constexpr char kEndFlag[] = "--bare-nccl-end";
constexpr int kSends = 6;

// An end's output may also hold NCCL's own log.
void Tell(std::string_view text) { std::cout << "<said>" << text << "</said>\n" << std::flush; }

absl::StatusOr<std::string> Hear(Process& end) {
  RETURN_IF_ERROR(end.WaitForOutput("</said>"));
  const std::string output = end.Output();
  const size_t first = output.find("<said>") + std::string_view("<said>").size();
  return output.substr(first, output.find("</said>") - first);
}

absl::Status AwaitIdle(NcclComm& comm) {
  for (const auto done : {&NcclComm::Settled, &NcclComm::StreamIdle}) {
    absl::StatusOr<bool> state = false;
    while (state.ok() && !*state) state = (comm.*done)();
    RETURN_IF_ERROR(state.status());
  }
  return absl::OkStatus();
}

// The sender is the end that is given no id. It says its id, and the receiver its time.
absl::Status RunEnd(size_t bytes, std::string_view hex_id) {
  RETURN_IF_ERROR(handoff::FindTestGpu().status());
  const bool sends = hex_id.empty();
  const Staging buffer = handoff::NewGpuStaging(bytes);
  std::string id;
  CHECK(absl::HexStringToBytes(hex_id, &id));
  if (sends) {
    ASSIGN_OR_RETURN(id, SystemNccl()->NewUniqueId());
    Tell(absl::BytesToHexString(id));
  }
  ASSIGN_OR_RETURN(const std::unique_ptr<NcclComm> comm, SystemNccl()->Join(id, sends ? 0 : 1));
  RETURN_IF_ERROR(AwaitIdle(*comm));
  double best = INFINITY;
  for (int i = 0; i < kSends; ++i) {
    const auto start = std::chrono::steady_clock::now();
    RETURN_IF_ERROR(sends ? comm->Send(buffer.get(), bytes) : comm->Receive(buffer.get(), bytes));
    RETURN_IF_ERROR(AwaitIdle(*comm));
    const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
    best = std::min(best, elapsed.count());
  }
  if (!sends) Tell(absl::StrCat(best));
  // A sender that left could take its last bytes with it. The parent kills both.
  pause();
  return absl::OkStatus();
}

}  // namespace

void RunIfBareNcclEnd(std::span<const std::string> arguments) {
  if (arguments.size() != 3 || arguments[0] != kEndFlag) return;
  std::cerr << RunEnd(std::stoull(arguments[1]), arguments[2]) << "\n";
  std::_Exit(1);
}

absl::StatusOr<double> BareNcclSeconds(size_t bytes, const Environment& sender,
                                       const Environment& receiver) {
  const auto start = [&](const std::string& id, const Environment& environment) {
    return Process::Start({"/proc/self/exe", {kEndFlag, absl::StrCat(bytes), id}, environment});
  };
  ASSIGN_OR_RETURN(const std::unique_ptr<Process> sending, start("", sender));
  ASSIGN_OR_RETURN(const std::string id, Hear(*sending));
  ASSIGN_OR_RETURN(const std::unique_ptr<Process> receiving, start(id, receiver));
  ASSIGN_OR_RETURN(const std::string seconds, Hear(*receiving));
  return std::stod(seconds);
}

}  // namespace baton
