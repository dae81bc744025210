// What goes wrong in a run. Every fault heals by itself within seconds.
#pragma once

#include "tests/simulator/cluster.h"

namespace baton::sim {

class Faults {
 public:
  Faults(Environment& env, Cluster& cluster) : env_(env), cluster_(cluster) {}

  // Draws one fault and its victim when `time` has come.
  void Schedule(Time time);

  // All that were scheduled have happened, and only restarts may be outstanding.
  bool healed() const { return scheduled_ == 0 && env_.world.now() > heals_at_; }

 private:
  using Member = Cluster::Member;

  void Kill(Member& victim);
  void CutPower(Member& victim);
  void Terminate(Member& victim);
  void Freeze(Member& victim);
  void Isolate(Member& victim);
  void Partition(Member& victim);
  void BreakStreams(Member& victim);
  void HoldSteps(Member& victim);
  void StepClock(Member& victim);

  void Inject();
  // Notes a fault that may make a request fail over.
  void Note(const Member& victim, std::string_view fault);
  // Also draws when it ends: before any deadline, or about when they pass.
  Time NoteOutage(const Member& victim, std::string_view fault);
  void HoldAll(const Member& victim, Time until);

  Environment& env_;
  Cluster& cluster_;
  int scheduled_ = 0;
  Time heals_at_{};
};

}  // namespace baton::sim
