#include "router/sent_jobs.h"

#include <utility>

namespace baton {
namespace {

// Every placement searches these on every node, so a long queue must not lengthen the list.
constexpr int kMaxExpected = 8;

}  // namespace

void SentJobs::Add(const std::string& id, Load load, std::shared_ptr<const PromptKeys> prompt) {
  OnArrived(id);
  loads_[id] = load;
  unreported_.sequences += load.sequences;
  unreported_.queued_tokens += load.queued_tokens;
  unreported_.held_tokens += load.held_tokens;
  if (prompt == nullptr) return;
  if (expected_.size() == kMaxExpected) expected_.erase(expected_.begin());
  expected_.push_back({prompt->keys, std::move(prompt), id});
}

void SentJobs::OnArrived(std::string_view id) {
  const auto it = loads_.find(id);
  if (it == loads_.end()) return;
  unreported_.sequences -= it->second.sequences;
  unreported_.queued_tokens -= it->second.queued_tokens;
  unreported_.held_tokens -= it->second.held_tokens;
  loads_.erase(it);
}

void SentJobs::OnComputed(std::string_view id) {
  if (const auto it = loads_.find(id); it != loads_.end()) {
    unreported_.queued_tokens -= std::exchange(it->second.queued_tokens, 0);
  }
  for (Expected& job : expected_) job.computed |= job.id == id;
}

void SentJobs::OnEnd(std::string_view id) {
  OnArrived(id);
  std::erase_if(expected_, [id](const Expected& job) { return job.id == id && !job.computed; });
}

void SentJobs::OnReport() {
  std::erase_if(expected_, [](const Expected& job) { return job.computed; });
}

int SentJobs::ExpectedBlocks(const PromptKeys& prompt, int cached) const {
  for (const Expected& job : expected_) {
    const std::span<const BlockKey> keys = job.keys;
    // A key names its whole prefix, so one comparison rules out nearly every job.
    if (cached < keys.size() && cached < prompt.keys.size() &&
        keys[cached] == prompt.keys[cached]) {
      cached = SharedBlocks(keys, prompt.keys);
    }
  }
  return cached;
}

}  // namespace baton
