#include "text/grammar/builder.h"

#include <algorithm>

#include "absl/strings/str_cat.h"

namespace baton::grammar {
namespace {

constexpr size_t kMaxMarkers = 64;
constexpr int kNodeUnits = 8;
constexpr int kEdgeUnits = 4;

bool Overlaps(const Edge& edge, const Alphabet& alphabet) {
  for (Symbol byte = edge.first; byte <= edge.last && byte < kFirstMarker; ++byte) {
    if (alphabet[byte]) return true;
  }
  return false;
}

bool IsLive(const Link& link, const std::vector<bool>& live) {
  return live[link.to] && (link.rule == Link::kNoRule || live[link.rule]);
}

}  // namespace

Builder::Builder(Budget& budget) : budget_(budget), nodes_(1) { nodes_[kEnd].counts.min = 0; }

NodeId Builder::NewNode() {
  if (nodes_.size() >= kMaxNodes) budget_.FailAsTooComplex();
  if (!budget_.Spend(kNodeUnits)) return kEnd;
  nodes_.emplace_back();
  return static_cast<NodeId>(nodes_.size()) - 1;
}

NodeId Builder::NewLoop(NodeId rule, int min, int max) {
  const NodeId loop = NewNode();
  if (min > max || !budget_.ok()) return loop;
  nodes_[loop].counts = {min, max};
  if (max > 0) nodes_[loop].links.push_back({rule, loop});
  return loop;
}

void Builder::AddRange(NodeId from, uint8_t first, uint8_t last, NodeId to) {
  if (budget_.Spend(kEdgeUnits)) nodes_[from].edges.push_back({first, last, to});
}

void Builder::AddText(NodeId from, std::string_view bytes, NodeId to) {
  if (bytes.empty()) return AddSkip(from, to);
  for (size_t i = 0; i < bytes.size() && budget_.ok(); ++i) {
    const NodeId next = i + 1 == bytes.size() ? to : NewNode();
    AddRange(from, bytes[i], bytes[i], next);
    from = next;
  }
}

void Builder::AddMarker(NodeId from, const std::string& marker, NodeId to) {
  if (!budget_.Spend(kEdgeUnits + std::ssize(marker))) return;
  const size_t index = std::ranges::find(markers_, marker) - markers_.begin();
  if (index == kMaxMarkers) budget_.Fail(absl::StrCat("more than ", kMaxMarkers, " markers"));
  if (index == markers_.size()) markers_.push_back(marker);
  const auto symbol = static_cast<Symbol>(kFirstMarker + index);
  nodes_[from].edges.push_back({symbol, symbol, to});
}

void Builder::AddSkip(NodeId from, NodeId to) {
  if (budget_.Spend(kEdgeUnits)) nodes_[from].links.push_back({Link::kNoRule, to});
}

void Builder::AddCall(NodeId from, NodeId rule, NodeId to) {
  if (to == kEnd) return AddSkip(from, rule);
  if (budget_.Spend(kEdgeUnits)) nodes_[from].links.push_back({rule, to});
}

NodeId Builder::Text(NodeId from, std::string_view bytes) {
  const NodeId to = NewNode();
  AddText(from, bytes, to);
  return to;
}

NodeId Builder::Call(NodeId from, NodeId rule) {
  const NodeId to = NewNode();
  AddCall(from, rule, to);
  return to;
}

// A marker never makes a node live: the vocabulary may have no such token.
std::vector<bool> Builder::FindLive(const Alphabet& alphabet) const {
  // Node `from` is live once both ends of `needs` are.
  struct Way {
    NodeId from;
    Link needs;
  };
  std::vector<std::vector<Way>> waiting(nodes_.size());
  std::vector<bool> live(nodes_.size());
  std::vector<NodeId> found;
  for (NodeId id = 0; id < std::ssize(nodes_); ++id) {
    const Node& node = nodes_[id];
    if (node.counts.min == 0) found.push_back(id);
    for (const Edge& edge : node.edges) {
      if (Overlaps(edge, alphabet)) waiting[edge.to].push_back({id, {Link::kNoRule, edge.to}});
    }
    for (Link link : node.links) {
      if (node.counts.max > 0) link = {Link::kNoRule, link.rule};
      waiting[link.to].push_back({id, link});
      if (link.rule != Link::kNoRule) waiting[link.rule].push_back({id, link});
    }
  }
  while (!found.empty()) {
    const NodeId id = found.back();
    found.pop_back();
    if (live[id]) continue;
    live[id] = true;
    for (const Way& way : waiting[id]) {
      if (IsLive(way.needs, live)) found.push_back(way.from);
    }
  }
  return live;
}

std::optional<Grammar> Builder::Finish(NodeId root, const Alphabet& alphabet) const {
  const std::vector<bool> live = FindLive(alphabet);
  if (!live[root]) return std::nullopt;
  Grammar grammar{.root = root, .markers = markers_};
  const auto begin_node = [&grammar](Counts counts) {
    grammar.nodes.push_back(
        {static_cast<int>(grammar.edges.size()), static_cast<int>(grammar.links.size()), counts});
  };
  for (const Node& node : nodes_) {
    begin_node(node.counts);
    for (const Edge& edge : node.edges) {
      const bool can_come = edge.first >= kFirstMarker || Overlaps(edge, alphabet);
      if (can_come && live[edge.to]) grammar.edges.push_back(edge);
    }
    for (const Link& link : node.links) {
      if (IsLive(link, live)) grammar.links.push_back(link);
    }
  }
  begin_node({});
  grammar.nodes.shrink_to_fit();
  grammar.edges.shrink_to_fit();
  grammar.links.shrink_to_fit();
  return grammar;
}

}  // namespace baton::grammar
