// How the CUDA back end lets a forward pass put other work than its own ops on its stream.
#pragma once

#include <functional>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "backend/cuda/kernels/kernels.h"

namespace baton::gpu {

// What NewCudaBackend() makes is also this.
class StepStream {
 public:
  // For work outside a forward pass.
  virtual StreamRef stream() const = 0;

  // For the forward pass alone. Calls `enqueue` where an op would launch its kernel, which is into
  // a step or a graph, and never while Start() only surveys the pass. Its error is the step's.
  virtual void EnqueueInPass(absl::FunctionRef<absl::Status(StreamRef)> enqueue) = 0;

  // Wait() calls `check` once a step has ended, and returns its error in place of the samples.
  virtual void CheckAfterSteps(std::function<absl::Status()> check) = 0;

 protected:
  ~StepStream() = default;
};

}  // namespace baton::gpu
