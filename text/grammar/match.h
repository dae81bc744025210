// How far a text has come in a grammar. A plain value, which depends on the text alone.
#pragma once

#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

#include "text/grammar/grammar.h"

namespace baton::grammar {

// It follows every reading of the text at once, up to a limit. Past that it drops the later ones,
// which only narrows what may come: each that is left can still go on.
class Match {
 public:
  static constexpr int kMaxReadings = 1024;

  // Before any text. `grammar` must outlive the match and those that come from it.
  explicit Match(const Grammar& grammar);

  Match After(Symbol symbol) const;

  // A match that takes the same next `bytes` bytes. It has forgotten the length of a string that is
  // far from its limits, so that one mask serves many positions.
  Match Within(int bytes) const;

  bool Takes(Symbol symbol) const;
  // A run of bytes around `byte` that After() treats alike, with both ends.
  std::pair<Symbol, Symbol> RunAround(Symbol byte) const;

  // The text is a whole one of the grammar.
  bool may_end() const { return may_end_; }
  // Nothing can be added. Unless it may end, the text has left the grammar.
  bool is_over() const { return threads_.empty(); }
  // Equal for equal matches of one grammar.
  uint64_t hash() const { return hash_; }
  // The steps that it took to get here from the match before. Each is about one hash look-up.
  int work() const { return work_; }

 private:
  struct Frame;
  // One reading: a node, and where to go on when its rule ends.
  struct Thread {
    NodeId node;
    int count;
    std::shared_ptr<const Frame> caller;

    uint64_t Hash() const;
    int depth() const;
  };

  Match(const Grammar& grammar, std::vector<Thread> seeds, int work);

  const Grammar* grammar_;
  std::vector<Thread> threads_;  // Each at a node that has edges.
  bool may_end_ = false;
  uint64_t hash_ = 0;
  int work_;
};

}  // namespace baton::grammar
