// Makes the guides of jobs with grammars, on a thread of its own. Destroy it after the loop has
// stopped.
#pragma once

#include <functional>
#include <memory>

#include "absl/status/statusor.h"
#include "base/event_loop.h"
#include "checkpoint/checkpoint.h"
#include "node/intake.h"
#include "text/grammar/guide_maker.h"

namespace baton {

class GuideDriver {
 public:
  // Runs on the loop.
  using OnGuide = std::function<void(SequenceId, absl::StatusOr<grammar::Guide>)>;

  // The thread begins by reading the tokenizer. If that fails, so does every order.
  GuideDriver(EventLoop& loop, const Checkpoint& checkpoint, OnGuide on_guide);

  void Make(GuideOrder order);

 private:
  EventLoop& loop_;
  const OnGuide on_guide_;
  absl::StatusOr<std::unique_ptr<grammar::GuideMaker>> maker_;
  EventLoop thread_{"baton-grammar"};
};

}  // namespace baton
