// Results for a terminal. Text from a server or a user cannot command it, or begin a line.
#pragma once

#include <string>

#include "bench/report.h"

namespace baton::bench {

// One line that names the model, the server and the prompts.
std::string Heading(const Report& report);

std::string RunText(const RunResult& run);

// A table with a row for each run.
std::string SweepText(const Report& report);

}  // namespace baton::bench
