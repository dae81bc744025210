// Puts a Grammar together. Each Add method adds a way from one node to another, beside any others.
#pragma once

#include <bitset>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "text/grammar/budget.h"
#include "text/grammar/grammar.h"

namespace baton::grammar {

// The bytes that a reply can be made of.
using Alphabet = std::bitset<256>;

class Builder {
 public:
  // Where a rule ends. No way leads from it.
  static constexpr NodeId kEnd = 0;
  static constexpr int kMaxNodes = 500'000;

  explicit Builder(Budget& budget);

  Budget& budget() { return budget_; }

  NodeId NewNode();
  // A rule of `min` to `max` times `rule`, which must not match the empty text.
  NodeId NewLoop(NodeId rule, int min, int max);

  void AddRange(NodeId from, uint8_t first, uint8_t last, NodeId to);
  void AddText(NodeId from, std::string_view bytes, NodeId to);
  // For a special token with that spelling.
  void AddMarker(NodeId from, const std::string& marker, NodeId to);
  void AddSkip(NodeId from, NodeId to);
  // A rule may call itself only after some text, or with `to` kEnd.
  void AddCall(NodeId from, NodeId rule, NodeId to);

  // The same, to a new node, which they return.
  NodeId Text(NodeId from, std::string_view bytes);
  NodeId Call(NodeId from, NodeId rule);

  // Leaves out every way that cannot be completed within `alphabet`. Gives nothing if the root's
  // cannot.
  std::optional<Grammar> Finish(NodeId root, const Alphabet& alphabet) const;

 private:
  struct Node {
    std::vector<Edge> edges;
    std::vector<Link> links;
    Counts counts;
  };

  std::vector<bool> FindLive(const Alphabet& alphabet) const;

  Budget& budget_;
  std::vector<Node> nodes_;
  std::vector<std::string> markers_;
};

}  // namespace baton::grammar
