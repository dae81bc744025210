#include "backend/cuda/step_queue.h"

#include <algorithm>

#include "absl/log/check.h"
#include "backend/cuda/step_layout.h"
#include "base/status.h"

namespace baton::gpu {

absl::StatusOr<std::unique_ptr<StepQueue>> StepQueue::Create(const StepLimits& limits,
                                                             StreamRef stream) {
  std::unique_ptr<StepQueue> queue(new StepQueue(limits.max_draft_passes, stream));
  for (const Pass pass : limits.Passes()) {
    // Draft passes are nearly always far below their limit, so all of them fit in twice that.
    const size_t bytes = MaxStepBytes(limits.For(pass)) * (pass == Pass::kModel ? 1 : 2);
    queue->staging_bytes_ = std::max(queue->staging_bytes_, bytes);
  }
  ASSIGN_OR_RETURN(queue->staging_, Allocate(queue->staging_bytes_, Memory::kHost));
  ASSIGN_OR_RETURN(queue->uploaded_, NewEvent());
  const int samples = std::max(limits.max_samples, limits.max_draft_passes * limits.max_chunks);
  for (Step& step : queue->steps_) {
    ASSIGN_OR_RETURN(step.samples, Allocate(samples * sizeof(Sample), Memory::kHost));
    ASSIGN_OR_RETURN(step.done, NewEvent());
  }
  queue->layer_events_.resize(limits.kv.num_layers());
  for (Event& event : queue->layer_events_) {
    ASSIGN_OR_RETURN(event, NewEvent());
  }
  return queue;
}

void StepQueue::BeginPass(Pass pass, LayerListener listener) {
  if (pass == Pass::kNextDraft) {
    CHECK(begun_ > ended_ && newest().num_passes < max_draft_passes_);
  } else {
    CHECK_LT(begun_ - ended_, steps_.size());
    ++begun_;
  }
  ++newest().num_passes;
  listener_ = std::move(listener);
}

std::byte* StepQueue::Stage(size_t max_bytes) {
  if (staged_bytes_ + max_bytes > staging_bytes_) {
    // A step's upload is the first thing that it does, so this does not wait for a running step.
    newest().error.Update(Synchronize(uploaded_));
    staged_bytes_ = 0;
  }
  return staging_.get() + staged_bytes_;
}

void StepQueue::Upload(std::byte* device, size_t bytes) {
  Copy(device, staging_.get() + staged_bytes_, bytes, stream_);
  Record(uploaded_, stream_);
  staged_bytes_ += (bytes + 15) / 16 * 16;
}

void StepQueue::MarkLayer(int layer) {
  if (!has_listener()) return;
  Record(layer_events_[layer], stream_);
  newest().unheard_layers.emplace_back(listener_, layer);
}

void StepQueue::EndPass(const Sample* device_samples, int count, const absl::Status& error) {
  Step& step = newest();
  if (count > 0) {
    Copy(step.samples.get() + step.num_samples * sizeof(Sample), device_samples,
         count * sizeof(Sample), stream_);
    step.num_samples += count;
  }
  Record(step.done, stream_);
  step.error.Update(error);
  step.error.Update(TakeError());  // Now, because Wait() may come from another thread.
  listener_ = nullptr;
}

absl::StatusOr<std::vector<Sample>> StepQueue::Wait() {
  CHECK_GT(begun_, ended_);
  Step& step = steps_[ended_++ % steps_.size()];
  for (const auto& [listener, layer] : std::exchange(step.unheard_layers, {})) {
    step.error.Update(Synchronize(layer_events_[layer]));
    if (step.error.ok()) listener(layer);
  }
  step.error.Update(Synchronize(step.done));
  if (begun_ == ended_) staged_bytes_ = 0;
  step.num_passes = 0;
  const size_t count = std::exchange(step.num_samples, 0);
  RETURN_IF_ERROR(std::exchange(step.error, absl::OkStatus()));
  const auto* samples = reinterpret_cast<const Sample*>(step.samples.get());
  return std::vector<Sample>(samples, samples + count);
}

}  // namespace baton::gpu
