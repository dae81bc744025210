// The device that a benchmark's flags choose, and timing against its ceilings.
#pragma once

#include <benchmark/benchmark.h>

#include <memory>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "backend/backend.h"

namespace baton {

// The least that something must do.
struct Work {
  double bytes = 0;
  double flops = 0;
  double tokens = 0;  // What it is done for, if anything.
};

class DeviceUnderTest {
 public:
  static absl::StatusOr<DeviceUnderTest> FromFlags();

  bool is_gpu() const { return is_gpu_; }
  int threads() const { return threads_; }
  absl::StatusOr<std::unique_ptr<Backend>> NewBackend() const;

  // Runs the benchmark's loop on `run`, and reports its rates and its share of the lower ceiling.
  absl::Status Time(const Work& work, absl::FunctionRef<absl::Status()> run,
                    benchmark::State& state);

 private:
  bool is_gpu_ = false;
  int threads_ = 0;
  // On a CPU, the highest so far: a disturbed measurement would flatter the shares.
  double bytes_per_second_ = 0;
  double flops_per_second_ = 0;
};

}  // namespace baton
