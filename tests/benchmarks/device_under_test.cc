#include "tests/benchmarks/device_under_test.h"

#include <algorithm>
#include <chrono>
#include <string>

#include "absl/flags/flag.h"
#include "backend/cpu/ceilings.h"
#include "backend/cpu/cpu_backend.h"
#include "backend/cpu/resources.h"
#include "backend/cuda/cuda_backend.h"
#include "base/status.h"

ABSL_FLAG(std::string, device, "cpu", "cpu or cuda");
ABSL_FLAG(int, threads, 0, "CPU threads, or 0 for one on each core");
ABSL_FLAG(double, gpu_gbps, 3114, "The GPU's memory ceiling. The default is an H100's");
ABSL_FLAG(double, gpu_tflops, 743, "Its arithmetic ceiling. The default is cuBLASLt's on an H100");

namespace baton {

absl::StatusOr<DeviceUnderTest> DeviceUnderTest::FromFlags() {
  const std::string name = absl::GetFlag(FLAGS_device);
  if (name != "cpu" && name != "cuda") {
    return absl::InvalidArgumentError("--device must be cpu or cuda");
  }
  DeviceUnderTest device;
  device.is_gpu_ = name == "cuda";
  const int threads = absl::GetFlag(FLAGS_threads);
  device.threads_ = threads > 0 ? threads : cpu::UsableCores();
  if (device.is_gpu_) {
    device.bytes_per_second_ = absl::GetFlag(FLAGS_gpu_gbps) * 1e9;
    device.flops_per_second_ = absl::GetFlag(FLAGS_gpu_tflops) * 1e12;
  }
  ASSIGN_OR_RETURN(const std::unique_ptr<Backend> backend, device.NewBackend());
  benchmark::AddCustomContext("numerics", backend->numerics());
  return device;
}

absl::StatusOr<std::unique_ptr<Backend>> DeviceUnderTest::NewBackend() const {
  return is_gpu_ ? NewCudaBackend() : NewCpuBackend(threads_);
}

absl::Status DeviceUnderTest::Time(const Work& work, absl::FunctionRef<absl::Status()> run,
                                   benchmark::State& state) {
  if (!is_gpu_) {
    ASSIGN_OR_RETURN(const CpuCeilings now, MeasureCpuCeilings(threads_));
    bytes_per_second_ = std::max(bytes_per_second_, now.bytes_per_second);
    flops_per_second_ = std::max(flops_per_second_, now.flops_per_second);
  }
  const auto start = std::chrono::steady_clock::now();
  while (state.KeepRunning()) RETURN_IF_ERROR(run());
  const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
  const double seconds = elapsed.count() / state.iterations();
  const double memory_seconds = work.bytes / bytes_per_second_;
  const double arithmetic_seconds = work.flops / flops_per_second_;
  if (work.tokens > 0) state.counters["tokens/s"] = work.tokens / seconds;
  if (memory_seconds > arithmetic_seconds) {
    state.counters["GB/s"] = work.bytes / seconds / 1e9;
    state.counters["peak GB/s"] = bytes_per_second_ / 1e9;
  } else {
    state.counters["GFLOP/s"] = work.flops / seconds / 1e9;
    state.counters["peak GFLOP/s"] = flops_per_second_ / 1e9;
  }
  state.counters["%ceiling"] = 100 * std::max(memory_seconds, arithmetic_seconds) / seconds;
  return absl::OkStatus();
}

}  // namespace baton
