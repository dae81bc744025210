#include "engine/speculative/depth_control.h"

#include <algorithm>
#include <bit>
#include <cstdlib>

namespace baton {
namespace {

// The yardstick drifts as contexts grow, so it is measured again after this many steps.
constexpr int kMaxStepsWithoutPlain = 32;
// Below this predicted gain, the estimates' noise outweighs it.
constexpr double kMinSpeedUp = 1.05;
// While drafts do not pay, this share of the time goes to finding out whether they do again.
constexpr double kProbeShare = 0.01;
constexpr double kMinProbePeriod = 4;
constexpr double kMaxProbePeriod = 128;
// A network drafts for the step after, and does poorly until the last few slots are its own again.
constexpr int kNetworkProbeSteps = 4;
// How much of an estimate survives one more observation.
constexpr double kKeepPerDraft = 0.95;
constexpr double kKeepPerStep = 0.9;

int Level(int streams) { return std::bit_width(static_cast<unsigned>(streams)); }

}  // namespace

void DepthControl::Ratio::Add(double more_top, double more_bottom, double keep) {
  top = top * keep + more_top;
  bottom = bottom * keep + more_bottom;
}

DepthControl::DepthControl(int max_depth, int max_passes, bool adaptive)
    : max_depth_(max_depth), max_passes_(max_passes), adaptive_(adaptive) {}

DepthControl::Choice DepthControl::Choose(int streams, int spare_rows) const {
  if (!adaptive_ || max_depth_ == 0) return {max_depth_, max_passes_};
  // With no stream to slow down, the network reads the prompts, so that it can draft for them
  // later.
  if (streams == 0) return {0, std::min(ProbeDepth(), max_passes_)};
  // A network drafts for every stream, so it is wasted unless each has room. Lookup is free.
  const int limit = max_passes_ > 0 ? std::clamp(spare_rows / streams, 0, max_depth_) : max_depth_;
  const int depth =
      std::max(BestDepth(streams, limit), ProbeIsDue(streams) ? std::min(ProbeDepth(), limit) : 0);
  // A step with prompt rows is no yardstick, and one such step is often followed by another.
  const bool time_plain = !last_had_prompts_ &&
                          (!YardstickFits(streams) || steps_since_plain_ >= kMaxStepsWithoutPlain);
  // Drafts that the network has made are paid for.
  return {time_plain ? 0 : std::max(depth, last_passes_), std::min(depth, max_passes_)};
}

double DepthControl::Overhead(int streams, int depth) const {
  const Costs& costs = costs_[Level(streams)];
  return std::max(costs.row.value(), 0.0) * depth +
         costs.pass.value() * std::min(depth, max_passes_);
}

int DepthControl::BestDepth(int streams, int limit) const {
  int best_depth = 0;
  double best_speed = kMinSpeedUp;
  double tokens = 1;
  double chance = first_accepted_.value();
  for (int depth = 1; depth <= limit; ++depth) {
    tokens += chance;
    chance *= later_accepted_.value();
    if (const double speed = tokens / (1 + Overhead(streams, depth)); speed > best_speed) {
      best_speed = speed;
      best_depth = depth;
    }
  }
  return best_depth;
}

// With one token a draft, nothing would be learnt of the later ones.
int DepthControl::ProbeDepth() const { return std::min(2, max_depth_); }

int DepthControl::ProbeSteps() const { return max_passes_ > 0 ? kNetworkProbeSteps : 1; }

bool DepthControl::ProbeIsDue(int streams) const {
  const double period =
      std::clamp(Overhead(streams, ProbeDepth()) / kProbeShare, kMinProbePeriod, kMaxProbePeriod);
  return probe_steps_done_ > 0 || steps_since_probe_ >= period * ProbeSteps();
}

// Under load the number of streams changes at nearly every step, and a few more cost little.
bool DepthControl::YardstickFits(int streams) const {
  return std::abs(streams - plain_streams_) <= plain_streams_ / 8;
}

void DepthControl::ObserveDraft(int drafted, int accepted) {
  first_accepted_.Add(accepted > 0 ? 1 : 0, 1, kKeepPerDraft);
  if (accepted > 0 && drafted > 1) {
    later_accepted_.Add(accepted - 1, std::min(accepted, drafted - 1), kKeepPerDraft);
  }
}

void DepthControl::ObserveStep(const Step& step) {
  last_passes_ = step.choice.passes;
  last_had_prompts_ = step.prompt_rows > 0;
  ++steps_since_probe_;
  // With room for only one draft token a stream, a probe cannot go deeper.
  const bool deep = max_passes_ > 0 ? last_passes_ >= std::min(ProbeDepth(), max_passes_) ||
                                          (last_passes_ > 0 && ProbeIsDue(step.streams))
                                    : step.choice.depth >= ProbeDepth();
  // A prompt that the network has just read starts a probe, which no missing KV can spoil.
  if (deep) probe_steps_done_ = step.streams == 0 ? 1 : probe_steps_done_ + 1;
  if (probe_steps_done_ >= ProbeSteps()) steps_since_probe_ = probe_steps_done_ = 0;

  if (step.prompt_rows > 0 || step.streams == 0) return;
  if (step.draft_rows == 0) {
    const bool same = step.streams == plain_streams_;
    plain_seconds_ = same ? (plain_seconds_ + step.model_seconds) / 2 : step.model_seconds;
    plain_streams_ = step.streams;
    steps_since_plain_ = 0;
  }
  if (!YardstickFits(step.streams)) return;
  Costs& costs = costs_[Level(step.streams)];
  if (step.draft_rows > 0) {
    costs.row.Add(step.model_seconds / plain_seconds_ - 1, 1.0 * step.draft_rows / step.streams,
                  kKeepPerStep);
    ++steps_since_plain_;
  }
  if (last_passes_ > 0) {
    costs.pass.Add(step.draft_seconds / plain_seconds_, last_passes_, kKeepPerStep);
  }
}

}  // namespace baton
