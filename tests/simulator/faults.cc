#include "tests/simulator/faults.h"

#include <algorithm>

namespace baton::sim {

void Faults::Schedule(Time time) {
  ++scheduled_;
  env_.world.At(time, nullptr, [this] {
    --scheduled_;
    Inject();
  });
}

void Faults::Inject() {
  Random& random = env_.random();
  Member* victim = &random.Pick(cluster_.members());
  // A router's death ends its requests, and leaves little to check.
  if (victim->router != nullptr) victim = &random.Pick(cluster_.members());
  if (victim->program() == nullptr) return;
  const auto fault = random.Pick(
      {&Faults::Kill, &Faults::Kill, &Faults::Kill, &Faults::CutPower, &Faults::Terminate,
       &Faults::Terminate, &Faults::Terminate, &Faults::Freeze, &Faults::Freeze, &Faults::Isolate,
       &Faults::Partition, &Faults::Partition, &Faults::BreakStreams, &Faults::BreakStreams,
       &Faults::BreakStreams, &Faults::HoldSteps, &Faults::StepClock});
  (this->*fault)(*victim);
}

void Faults::Kill(Member& victim) {
  Note(victim, "kills");
  victim.program()->Kill();
}

// Its peers hear nothing until the host is back.
void Faults::CutPower(Member& victim) {
  HoldAll(victim, NoteOutage(victim, "power cuts"));
  victim.program()->Kill();
}

void Faults::Terminate(Member& victim) {
  env_.Reach("drains");
  env_.had_drain = true;
  // A router that hears of the drain too late cannot tell the exit from a crash.
  if (victim.node != nullptr && (victim.spec.drain_timeout < 1s || env_.scenario.stall_odds > 0)) {
    env_.had_failure = true;
  }
  victim.terminated = true;
  victim.program()->Terminate();
}

void Faults::Freeze(Member& victim) { victim.program()->Freeze(NoteOutage(victim, "freezes")); }

void Faults::Isolate(Member& victim) { HoldAll(victim, NoteOutage(victim, "isolations")); }

void Faults::Partition(Member& victim) {
  const Time until = NoteOutage(victim, "partitions");
  const std::string other = env_.random().Pick(cluster_.members()).address();
  env_.world.Trace(victim.address(), "cannot reach ", other);
  env_.network.Hold(victim.address(), other, until);
  if (env_.random().OneIn(2)) env_.network.Hold(other, victim.address(), until);
}

void Faults::BreakStreams(Member& victim) {
  Note(victim, "broken streams");
  env_.network.BreakStreams(*victim.program(), env_.random().Between(1, 4));
}

void Faults::HoldSteps(Member& victim) {
  if (victim.node != nullptr) victim.node->HoldSteps(NoteOutage(victim, "stuck steps"));
}

void Faults::StepClock(Member& victim) {
  env_.Reach("steps of the wall clock");
  victim.program()->StepWallClock(env_.random().Between(-3600, 3600));
}

void Faults::Note(const Member& victim, std::string_view fault) {
  env_.world.Trace(victim.address(), "FAULT: ", fault);
  env_.Reach(fault);
  env_.had_failure = true;
}

Time Faults::NoteOutage(const Member& victim, std::string_view fault) {
  Note(victim, fault);
  Random& random = env_.random();
  const Duration length = random.OneIn(2) ? random.Between(0s, 1s) : random.Between(3s, 7s);
  const Time until = env_.world.now() + length;
  env_.world.Trace(victim.address(), "recovers at ", ToSeconds(until));
  heals_at_ = std::max(heals_at_, until);
  return until;
}

void Faults::HoldAll(const Member& victim, Time until) {
  for (const Member& other : cluster_.members()) {
    env_.network.Hold(victim.address(), other.address(), until);
    env_.network.Hold(other.address(), victim.address(), until);
  }
}

}  // namespace baton::sim
