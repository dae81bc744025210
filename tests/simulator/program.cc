#include "tests/simulator/program.h"

namespace baton::sim {

void Program::Terminate() {
  Post([this] {
    if (draining()) return;
    Trace("drains");
    exit_due_ = Now().steady + drain_timeout_;
    Drain();
  });
}

void Program::StartTicking(Duration period) {
  Repeat(period * env_.scenario.tick_multiple, [this] {
    Tick();
    if (Drained()) {
      env_.Reach("drained exits");
      Exit(/*crashed=*/false);
    } else if (draining() && Now().steady > *exit_due_) {
      Fail("its drain outlasts the timeout");
    }
  });
}

void Program::Exit(bool crashed) {
  Trace(crashed ? "is killed" : "exits");
  env_.network.Disconnect(*this, crashed);
  Die();
  on_exit_();
}

}  // namespace baton::sim
