#pragma once

#include "bench/chart.h"
#include "bench/report.h"

namespace baton::bench {

// Throughput, goodput and latencies against the swept value.
Chart SweepChart(const Report& report);

}  // namespace baton::bench
