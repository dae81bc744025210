// The host's side of the steps that are on a stream: the pinned memory that their metadata leaves
// from and their samples return to, and the events that say when. Two steps may be in it, so that
// the GPU has the next one by the time it ends the first.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "backend/backend.h"
#include "backend/cuda/runtime.h"

namespace baton::gpu {

class StepQueue {
 public:
  static absl::StatusOr<std::unique_ptr<StepQueue>> Create(const StepLimits& limits,
                                                           StreamRef stream);

  // A pass is these calls in order, with its kernels after Upload(). One that has failed may go
  // straight to EndPass().
  void BeginPass(Pass pass, LayerListener listener);
  // Room for the pass's metadata, aligned to 16 bytes.
  std::byte* Stage(size_t max_bytes);
  void Upload(std::byte* device, size_t bytes);
  // The layer's KV is written once the stream gets here. Does nothing without a listener.
  void MarkLayer(int layer);
  void EndPass(const Sample* device_samples, int count, const absl::Status& error);

  bool has_listener() const { return listener_ != nullptr; }

  // As Backend::Wait().
  absl::StatusOr<std::vector<Sample>> Wait();

 private:
  struct Step {
    Buffer samples = NoBuffer();
    Event done;
    int num_passes = 0;
    size_t num_samples = 0;
    std::vector<std::pair<LayerListener, int>> unheard_layers;
    absl::Status error;
  };

  StepQueue(int max_draft_passes, StreamRef stream)
      : max_draft_passes_(max_draft_passes), stream_(stream) {}

  Step& newest() { return steps_[(begun_ - 1) % steps_.size()]; }

  const int max_draft_passes_;
  StreamRef stream_;
  std::array<Step, 2> steps_;
  uint64_t begun_ = 0;
  uint64_t ended_ = 0;
  LayerListener listener_;  // Of the pass that is being launched.
  std::vector<Event> layer_events_;

  // Passes are staged one after another, and from the start again once `uploaded_` has passed.
  Buffer staging_ = NoBuffer();
  size_t staging_bytes_ = 0;
  size_t staged_bytes_ = 0;
  Event uploaded_;
};

}  // namespace baton::gpu
