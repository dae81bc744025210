// Runs a whole cluster in one thread, on a virtual clock. The router's core, the nodes' cores and
// roles, both ends of the handoff, the scheduler and the pool are the product's. Their drivers and
// the runner are the simulator's. docs/development.md lists the faults and the checks.
#pragma once

#include <cstdint>
#include <ostream>

#include "tests/simulator/outcome.h"

namespace baton::sim {

// A function of `seed` and `plant` alone. `trace` gets a line for each event.
Outcome Simulate(uint64_t seed, Plant plant = Plant::kNone, std::ostream* trace = nullptr);

// Runs `count` seeds from `first`, up to the first that fails. The failure names its seed, as does
// the last line on stderr if the code under test crashes.
Outcome SimulateMany(uint64_t first, uint64_t count, Plant plant = Plant::kNone);

}  // namespace baton::sim
