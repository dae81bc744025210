// How rank_accuracy_test.cc gets its ranks. A program links one of three definitions: threads on
// the CPU, threads on the CUDA back end's emulator, or processes on the harness's device.
#pragma once

#include <memory>

#include "engine/model_runner.h"

namespace baton {

// Every pool starts full of NaN. A step does not succeed unless all ranks sample alike.
absl::StatusOr<std::unique_ptr<Runner>> LoadRanks(const CheckpointSpec& model,
                                                  const EngineOptions& options,
                                                  const SpeculativeConfig& speculation = {});

}  // namespace baton
