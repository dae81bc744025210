#include "text/grammar/match.h"

#include <algorithm>
#include <ranges>

#include "absl/container/flat_hash_set.h"

namespace baton::grammar {
namespace {

// Of one symbol, once some reading has been found.
constexpr int kMaxWork = 16 * Match::kMaxReadings;
// A reading this deep counts as one more, so that the stacks' memory stays linear in the text.
constexpr int kDepthPerReading = 32;
// However deep they are, enough readings are kept for any plain JSON value.
constexpr int kMaxWeight = Match::kMaxReadings / 16;
constexpr int kEdgesPerStep = 8;

// Not Abseil's hash, whose collisions would differ from process to process.
uint64_t Mix(uint64_t hash, uint64_t value) {
  for (const uint64_t input : {value, uint64_t{0x9e3779b97f4a7c15}}) {
    hash = (hash + input) * 0xd6e8feb86659fd93;
    hash = (hash ^ (hash >> 32)) * 0xd6e8feb86659fd93;
    hash ^= hash >> 32;
  }
  return hash;
}

}  // namespace

struct Match::Frame {
  explicit Frame(Thread thread)
      : resume(std::move(thread)), hash(resume.Hash()), depth(resume.depth() + 1) {}
  // A stack is as deep as the text is nested, so it must not be freed by recursion.
  ~Frame() {
    std::shared_ptr<const Frame> next = std::move(resume.caller);
    while (next.use_count() == 1) next = std::shared_ptr(next->resume.caller);
  }

  Thread resume;
  uint64_t hash;
  int depth;
};

uint64_t Match::Thread::Hash() const {
  return Mix(caller == nullptr ? 0 : caller->hash, static_cast<uint64_t>(node) << 32 | count);
}

int Match::Thread::depth() const { return caller == nullptr ? 0 : caller->depth; }

Match::Match(const Grammar& grammar) : Match(grammar, {{grammar.root, 0, nullptr}}, 0) {}

Match::Match(const Grammar& grammar, std::vector<Thread> seeds, int work)
    : grammar_(&grammar), work_(work) {
  std::vector<Thread> stack = std::move(seeds);
  std::ranges::reverse(stack);
  absl::flat_hash_set<uint64_t> seen;
  int readings = 0;
  while (!stack.empty() && readings < kMaxReadings && (work_ < kMaxWork || readings == 0)) {
    Thread thread = std::move(stack.back());
    stack.pop_back();
    const uint64_t hash = thread.Hash();
    if (!seen.insert(hash).second) continue;
    const auto [min, max] = grammar.nodes[thread.node].counts;
    const std::span<const Link> links = grammar.LinksOf(thread.node);
    work_ += 1 + static_cast<int>(links.size());
    if (max == 0 || thread.count < max) {
      // A loop without a limit stops counting at its minimum, so that its states repeat.
      const int count = std::min(thread.count + 1, max == kUnbounded ? min : max);
      for (const Link& link : std::views::reverse(links)) {
        Thread next{link.to, count, thread.caller};
        if (link.rule != Link::kNoRule) next = {link.rule, 0, std::make_shared<Frame>(next)};
        stack.push_back(std::move(next));
      }
    }
    if (thread.count >= min) {
      may_end_ |= thread.caller == nullptr;
      if (thread.caller != nullptr) stack.push_back(thread.caller->resume);
    }
    // A marker alone is no reading to rely on: the vocabulary may lack its token.
    const std::span<const Edge> edges = grammar.EdgesOf(thread.node);
    if (std::ranges::none_of(edges, [](const Edge& edge) { return edge.first < kFirstMarker; })) {
      continue;
    }
    readings += std::min(1 + thread.depth() / kDepthPerReading, kMaxWeight);
    work_ += static_cast<int>(edges.size()) / kEdgesPerStep;
    hash_ = Mix(hash_, hash);
    threads_.push_back(std::move(thread));
  }
  hash_ = Mix(hash_, may_end_);
}

Match Match::After(Symbol symbol) const {
  std::vector<Thread> seeds;
  int work = 0;
  for (const Thread& thread : threads_) {
    const std::span<const Edge> edges = grammar_->EdgesOf(thread.node);
    work += 1 + static_cast<int>(edges.size()) / kEdgesPerStep;
    for (const Edge& edge : edges) {
      if (edge.first <= symbol && symbol <= edge.last) seeds.push_back({edge.to, 0, thread.caller});
    }
  }
  return {*grammar_, std::move(seeds), work};
}

Match Match::Within(int bytes) const {
  // Readings that became equal would change which ones a crowded match drops.
  constexpr size_t kFewReadings = 16;
  Match near = *this;
  if (threads_.size() > kFewReadings) return near;
  near.hash_ = 0;
  for (Thread& thread : near.threads_) {
    if (thread.caller != nullptr) {
      const auto& [loop, count, outer] = thread.caller->resume;
      const auto [min, max] = grammar_->nodes[loop].counts;
      if (count > min && max - count > bytes) {
        thread.caller = std::make_shared<Frame>(Thread{loop, min, outer});
      }
    }
    near.hash_ = Mix(near.hash_, thread.Hash());
  }
  near.hash_ = Mix(near.hash_, may_end_);
  return near;
}

bool Match::Takes(Symbol symbol) const {
  return std::ranges::any_of(threads_, [&](const Thread& thread) {
    return std::ranges::any_of(grammar_->EdgesOf(thread.node), [&](const Edge& edge) {
      return edge.first <= symbol && symbol <= edge.last;
    });
  });
}

std::pair<Symbol, Symbol> Match::RunAround(Symbol byte) const {
  int first = 0;
  int end = kFirstMarker;
  for (const Thread& thread : threads_) {
    for (const Edge& edge : grammar_->EdgesOf(thread.node)) {
      for (const int cut : {int{edge.first}, edge.last + 1}) {
        if (cut <= byte) first = std::max(first, cut);
        if (cut > byte) end = std::min(end, cut);
      }
    }
  }
  return {first, end - 1};
}

}  // namespace baton::grammar
