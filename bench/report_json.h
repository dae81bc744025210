#pragma once

#include <string>

#include "bench/report.h"

namespace baton::bench {

// The settings and each run's figures, under the names that `vllm bench serve` gives them. A figure
// that a run lacks is null.
std::string ReportJson(const Report& report);

}  // namespace baton::bench
