#include "node/step_costs.h"

#include <algorithm>
#include <bit>

namespace baton {
namespace {

// A point is the mean of about this many steps.
constexpr int kMemory = 16;
// Over a narrower range of rows, noise would decide the slope.
constexpr double kMinSpread = 2;

}  // namespace

void StepCosts::Observe(int rows, double seconds) {
  Point& point = points_[std::bit_width(static_cast<unsigned>(rows))];
  point.count = std::min(point.count + 1, kMemory);
  point.rows += (rows - point.rows) / point.count;
  point.seconds += (seconds - point.seconds) / point.count;
}

// Least squares, with each point weighted by its count.
StepCosts::Line StepCosts::Fit() const {
  double weight = 0, x = 0, y = 0, xx = 0, xy = 0, fewest_rows = 0, most_rows = 0;
  for (const Point& point : points_) {
    if (point.count == 0) continue;
    if (weight == 0) fewest_rows = point.rows;
    most_rows = point.rows;
    weight += point.count;
    x += point.count * point.rows;
    y += point.count * point.seconds;
    xx += point.count * point.rows * point.rows;
    xy += point.count * point.rows * point.seconds;
  }
  if (weight == 0) return {};
  if (most_rows < kMinSpread * fewest_rows) return {.step_seconds = y / weight};
  const double slope = std::clamp((weight * xy - x * y) / (weight * xx - x * x), 0.0, y / x);
  return {.step_seconds = std::max(0.0, y - slope * x) / weight, .row_seconds = slope};
}

}  // namespace baton
