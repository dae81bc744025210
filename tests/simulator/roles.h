// The two kinds of node. Each mirrors its gRPC driver, and that of its end of the handoff.
#pragma once

#include <memory>
#include <string>

#include "tests/simulator/node.h"

namespace baton::sim {

std::unique_ptr<Node> NewPrefillNode(Environment& env, const std::string& address,
                                     const NodeSpec& spec);
std::unique_ptr<Node> NewDecodeNode(Environment& env, const std::string& address,
                                    const NodeSpec& spec);

}  // namespace baton::sim
