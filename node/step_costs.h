// Fits `step_seconds + rows * row_seconds` to the steps that a node has run.
#pragma once

#include <array>

namespace baton {

class StepCosts {
 public:
  // Neither is negative. `row_seconds` is 0 until the steps have told the two apart.
  struct Line {
    double step_seconds = 0;
    double row_seconds = 0;
  };

  void Observe(int rows, double seconds);
  Line Fit() const;

 private:
  // The recent steps with about this many rows.
  struct Point {
    int count = 0;
    double rows = 0;
    double seconds = 0;
  };

  // One for each power of two, so that a long run of small steps does not erase what the last
  // prompt showed.
  std::array<Point, 32> points_;
};

}  // namespace baton
