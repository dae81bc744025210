#include "text/grammar/guide.h"

#include <algorithm>
#include <atomic>

#include "absl/log/check.h"

namespace baton::grammar {
namespace {

// The table's and the allocator's share of an entry.
constexpr size_t kEntryBytes = 128;

uint64_t NewGrammarId() {
  static std::atomic<uint64_t> count = 0;
  return count.fetch_add(1);
}

}  // namespace

MaskCache::MaskCache(Vocabulary vocabulary, size_t max_bytes)
    : vocabulary_(std::move(vocabulary)),
      max_recent_(max_bytes / 2 /
                  (sizeof(uint32_t) * TokenMask::WordsFor(vocabulary_.size()) + kEntryBytes)) {}

void MaskCache::Allow(const Grammar& grammar, uint64_t grammar_id, const Match& match,
                      TokenMask mask) {
  CHECK_EQ(mask.vocab_size(), vocabulary_.size());
  const std::pair key(grammar_id, match.hash());
  {
    const absl::MutexLock lock(mutex_);
    if (auto node = older_.extract(key)) recent_.insert(std::move(node));
    if (const auto it = recent_.find(key); it != recent_.end()) {
      std::ranges::copy(it->second, mask.words().begin());
      return;
    }
  }
  vocabulary_.Allow(grammar, match, mask);
  const absl::MutexLock lock(mutex_);
  if (recent_.size() >= max_recent_) older_ = std::exchange(recent_, {});
  // Masks that moved back can have filled it past its share.
  while (older_.size() > max_recent_) older_.erase(older_.begin());
  recent_.try_emplace(key, mask.words().begin(), mask.words().end());
}

Guide::Guide(Grammar grammar, std::shared_ptr<MaskCache> masks)
    : shared_(std::make_shared<Shared>(std::move(grammar), NewGrammarId(), std::move(masks))),
      match_(std::make_shared<Match>(shared_->grammar)) {}

std::optional<Guide> Guide::After(TokenId token) const {
  Match match = shared_->masks->vocabulary().After(shared_->grammar, *match_, token);
  if (match.is_over() && !match.may_end()) return std::nullopt;
  Guide next = *this;
  next.match_ = std::make_shared<Match>(std::move(match));
  return next;
}

void Guide::Allow(TokenMask mask) const {
  MaskCache& masks = *shared_->masks;
  masks.Allow(shared_->grammar, shared_->id, match_->Within(masks.vocabulary().longest()), mask);
}

}  // namespace baton::grammar
