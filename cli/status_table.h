#pragma once

#include <string>

#include "baton/v1/cluster.pb.h"

namespace baton {

// A line for the router, and a table with one line for each node. Whatever the texts hold, they
// neither command the terminal nor add a line.
std::string StatusTable(const v1::GetStatusResponse& cluster);

}  // namespace baton
