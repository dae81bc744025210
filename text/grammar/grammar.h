// A compiled grammar: a pushdown automaton over bytes.
//
// A rule is a node from which text leads to an end. A link may call a rule, and then goes on where
// it points once that rule has ended.
//
// Every node can reach an end, by bytes of the alphabet that it was built for. So text that has
// matched so far can always be completed.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "text/grammar/budget.h"

namespace baton::grammar {

using NodeId = int32_t;
// A byte, or kFirstMarker + i for a special token that is spelled as the grammar's marker i.
using Symbol = uint16_t;
inline constexpr Symbol kFirstMarker = 256;

struct Edge {
  Symbol first;
  Symbol last;
  NodeId to;
};

// A move that takes no text by itself.
struct Link {
  static constexpr NodeId kNoRule = -1;

  NodeId rule;
  NodeId to;
};

// A loop is a node with one link, back to itself, whose passes are counted. Elsewhere the count is
// 0.
struct Counts {
  int min = kUnbounded;  // The rule may end at the node from this count on.
  int max = 0;           // Above 0 only for a loop.
};

struct Grammar {
  struct Node {
    int first_edge = 0;
    int first_link = 0;
    Counts counts;
  };

  std::span<const Edge> EdgesOf(NodeId id) const {
    return {edges.begin() + nodes[id].first_edge, edges.begin() + nodes[id + 1].first_edge};
  }
  std::span<const Link> LinksOf(NodeId id) const {
    return {links.begin() + nodes[id].first_link, links.begin() + nodes[id + 1].first_link};
  }
  size_t bytes() const {
    return sizeof(Node) * nodes.size() + sizeof(Edge) * edges.size() + sizeof(Link) * links.size();
  }

  NodeId root = 0;
  std::vector<Node> nodes;  // And one more, for where the last one's edges and links end.
  std::vector<Edge> edges;
  std::vector<Link> links;
  std::vector<std::string> markers;
};

}  // namespace baton::grammar
