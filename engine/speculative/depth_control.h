// Chooses the draft length that gives the most tokens a second, from measured acceptance and step
// times. It has no clock: the driver reports each step.
#pragma once

#include <array>
#include <limits>

namespace baton {

class DepthControl {
 public:
  struct Choice {
    int depth = 0;   // The longest draft that the step checks.
    int passes = 0;  // Of the draft network after it, for the next step's drafts.
  };

  struct Step {
    Choice choice;
    int streams = 0;      // Sequences with one token to compute.
    int draft_rows = 0;   // What the drafter made of the depth.
    int prompt_rows = 0;  // All other rows.
    double model_seconds = 0;
    double draft_seconds = 0;
  };

  // `max_passes` is 0 without a network.
  DepthControl(int max_depth, int max_passes, bool adaptive);

  // The step has room for `spare_rows` draft tokens.
  Choice Choose(int streams, int spare_rows = std::numeric_limits<int>::max()) const;
  void ObserveDraft(int drafted, int accepted);
  void ObserveStep(const Step& step);

 private:
  // A quotient of two sums, in which older terms fade.
  struct Ratio {
    double top;
    double bottom;

    double value() const { return top / bottom; }
    void Add(double more_top, double more_bottom, double keep);
  };

  // In plain steps.
  struct Costs {
    // First guesses, which the first measurement outweighs.
    Ratio row{0.03, 0.1};   // One more row for every stream.
    Ratio pass{0.01, 0.1};  // One pass of the network.
  };

  // The time that drafts of `depth` add to a plain step, in plain steps.
  double Overhead(int streams, int depth) const;
  int BestDepth(int streams, int limit) const;
  int ProbeDepth() const;
  int ProbeSteps() const;
  bool ProbeIsDue(int streams) const;
  bool YardstickFits(int streams) const;

  const int max_depth_;
  const int max_passes_;
  const bool adaptive_;

  // The chance that a draft's first token is accepted, and that a later one is if it is reached.
  Ratio first_accepted_{1, 2};
  Ratio later_accepted_{1.4, 2};
  std::array<Costs, 32> costs_;  // For each power of two of streams.

  // The yardstick: the model's time in recent steps with no drafts, and with this many streams.
  int plain_streams_ = 0;
  double plain_seconds_ = 0;
  int steps_since_plain_ = 0;

  // Any run of ProbeSteps() at the depth of a probe or more counts as one.
  int steps_since_probe_ = 0;
  int probe_steps_done_ = 0;

  int last_passes_ = 0;
  bool last_had_prompts_ = false;
};

}  // namespace baton
