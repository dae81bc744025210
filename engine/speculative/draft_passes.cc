#include "engine/speculative/draft_passes.h"

#include <algorithm>
#include <functional>
#include <utility>

namespace baton {
namespace {

// Samples the token after `token` with the noise and the penalties that the model will use there.
// The mask there is not known yet, so the scheduler cuts a draft where it leaves the grammar.
SampleRow SampleAfter(SampleRow before, TokenId token) {
  ++before.position;
  before.params.logprobs = false;
  before.params.top_logprobs = 0;
  before.write_mask = nullptr;
  if (HasPenalty(before.params)) CountSeen(token, before.seen);
  return before;
}

}  // namespace

int CountAccepted(std::span<const TokenId> draft, std::span<const Sample> samples) {
  return std::ranges::mismatch(draft, samples, {}, {}, &Sample::token).in1 - draft.begin();
}

DraftPasses::DraftPasses(const Batch& step, std::span<const Sample> samples,
                         const DraftOrder& order, bool is_head)
    : num_chunks_(static_cast<int>(step.chunks.size())) {
  Batch first{.pass = Pass::kFirstDraft};
  int first_sample = 0;
  for (int i = 0; i < num_chunks_; ++i) {
    const Chunk& chunk = step.chunks[i];
    const DraftOrder::Item& item = order.items[i];
    first_sample += item.scores;
    const auto rows = std::span(step.tokens).subspan(chunk.first_row, chunk.num_rows);
    const auto own = samples.subspan(first_sample, item.samples);
    const int drafted = std::max(item.samples - 1, 0);
    const int accepted = CountAccepted(rows.last(drafted), own);
    const int true_rows = chunk.num_rows - drafted + accepted;
    const int next_position = chunk.first_position + true_rows;
    const TokenId next = own.empty() ? item.next_token : own[accepted].token;
    const int depth = own.empty() ? 0 : std::min(order.passes, item.end - next_position - 1);

    const int first_row = static_cast<int>(first.tokens.size());
    first.tokens.insert(first.tokens.end(), rows.begin() + (is_head ? 1 : 0),
                        rows.begin() + true_rows);
    if (is_head || depth > 0) first.tokens.push_back(next);
    const int last_row = static_cast<int>(first.tokens.size()) - 1;
    // A head keeps the rows of rejected drafts, so that its rows line up with the model's states.
    if (is_head) first.tokens.resize(first_row + chunk.num_rows, next);
    first.chunks.push_back({first_row, static_cast<int>(first.tokens.size()) - first_row,
                            chunk.first_position, chunk.blocks});
    if (depth > 0) {
      streams_.push_back({i, depth, chunk.first_position + last_row - first_row,
                          SampleAfter(step.samples[first_sample + accepted], next)});
      streams_.back().sample.row = last_row;
    }
    first_sample += item.samples;
  }
  std::ranges::stable_sort(streams_, std::greater(), &Stream::depth);
  for (const Stream& stream : streams_) first.samples.push_back(stream.sample);
  batches_.push_back(std::move(first));
  while (!streams_.empty() && streams_.front().depth > std::ssize(batches_)) AddNextPass(step);
}

// The tokens of earlier passes stay on the device, so the penalties here leave them out.
void DraftPasses::AddNextPass(const Batch& step) {
  const int done = static_cast<int>(batches_.size());
  Batch& batch = batches_.emplace_back(Batch{.pass = Pass::kNextDraft});
  for (int row = 0; row < streams_.size() && streams_[row].depth > done; ++row) {
    const Stream& stream = streams_[row];
    batch.tokens.push_back(Carried(row));
    batch.chunks.push_back({row, 1, stream.slot + done, step.chunks[stream.chunk].blocks});
    SampleRow& sample = batch.samples.emplace_back(stream.sample);
    sample.row = row;
    sample.position += done;
  }
}

Drafts DraftPasses::Collect(std::span<const Sample> samples) const {
  Drafts drafts(num_chunks_);
  for (const Batch& batch : batches_) {
    for (size_t i = 0; i < batch.samples.size(); ++i) {
      drafts[streams_[i].chunk].push_back(samples[i].token);
    }
    samples = samples.subspan(batch.samples.size());
  }
  return drafts;
}

}  // namespace baton
