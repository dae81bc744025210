#include "tests/traces/node_model.h"

#include <algorithm>
#include <string>
#include <utility>

#include "tests/traces/h100.h"

namespace baton {
namespace {

// The engine's defaults on a GPU.
constexpr int kStepRows = 8192;
constexpr int kPromptRowsBesideStreams = kStepRows / 4;

}  // namespace

std::optional<BlockLease> AcquirePrompt(BlockPool& pool, const TraceRequest& request, int count) {
  std::vector<BlockHash> hashes = request.Hashes();
  hashes.resize((request.prompt_tokens - 1) / kTraceBlockSize);
  return pool.Acquire(hashes, count, /*spare=*/0);
}

NodeModel::NodeModel(wire::Role role, int pool_tokens, const Trace& requests)
    : role_(role),
      pool_blocks_(pool_tokens / kTraceBlockSize),
      requests_(requests),
      pool_(pool_blocks_) {
  pool_.set_cache_listener([this](BlockKey key, bool cached) { cache_changes_[key] = cached; });
}

int NodeModel::BlocksFor(int job) const {
  const TraceRequest& request = requests_[job];
  const int output_tokens = role_ == wire::ROLE_DECODE ? request.output_tokens : 0;
  return (request.prompt_tokens + output_tokens + kTraceBlockSize - 1) / kTraceBlockSize;
}

void NodeModel::Add(int job, bool computes) {
  waiting_.push_back({job, computes});
  arrived_.push_back(job);
  changed_ = true;
}

std::vector<NodeModel::Admission> NodeModel::Admit() {
  std::vector<Admission> admitted;
  // Blocks come free only with a change.
  for (; changed_ && !waiting_.empty(); waiting_.pop_front()) {
    const auto [job, computes] = waiting_.front();
    std::optional<BlockLease> lease = AcquirePrompt(pool_, requests_[job], BlocksFor(job));
    if (!lease) break;
    const int cached = lease->num_cached() * kTraceBlockSize;
    leases_.emplace(job, *std::move(lease));
    if (computes) prompts_.push_back({job, cached});
    admitted.push_back({job, requests_[job].prompt_tokens - cached, computes});
  }
  return admitted;
}

void NodeModel::Publish(int job, int from_token, int to_token) {
  const std::vector<BlockHash> hashes = requests_[job].Hashes();
  const std::vector<BlockId>& blocks = leases_.at(job).blocks();
  for (int i = from_token / kTraceBlockSize; i < to_token / kTraceBlockSize; ++i) {
    pool_.Publish(blocks[i], hashes[i]);
  }
  changed_ = true;
}

void NodeModel::OnKvArrived(int job) {
  Publish(job, leases_.at(job).num_cached() * kTraceBlockSize, requests_[job].prompt_tokens);
  joining_.push_back(job);
}

void NodeModel::Release(int job) {
  leases_.erase(job);
  changed_ = true;
}

void NodeModel::StartStream(int job) {
  streams_.emplace(steps_ + requests_[job].output_tokens - 1, job);
  stream_keys_ += requests_[job].prompt_tokens + 1;
}

std::optional<double> NodeModel::StartStep() {
  if (stepping_) return std::nullopt;
  for (const int job : std::exchange(joining_, {})) StartStream(job);
  if (streams_.empty() && prompts_.empty()) return std::nullopt;
  stepping_ = true;
  const int budget = streams_.empty() ? kStepRows : kPromptRowsBesideStreams;
  int prompt_rows = 0;
  double prompt_keys = 0;
  for (Prompt& prompt : prompts_) {
    prompt.rows =
        std::min(requests_[prompt.job].prompt_tokens - prompt.computed, budget - prompt_rows);
    prompt_rows += prompt.rows;
    prompt_keys += prompt.rows * (prompt.computed + (prompt.rows + 1) / 2.0);
  }
  return h100::StepSeconds(streams_.size() + prompt_rows, prompt_keys, stream_keys_);
}

NodeModel::StepResult NodeModel::FinishStep() {
  StepResult result;
  stepping_ = false;
  ++steps_;
  stream_keys_ += streams_.size();
  for (; !streams_.empty() && streams_.begin()->first == steps_; streams_.erase(streams_.begin())) {
    const int job = streams_.begin()->second;
    stream_keys_ -= requests_[job].prompt_tokens + requests_[job].output_tokens;
    result.finished.push_back(job);
  }
  for (; !prompts_.empty() && prompts_.front().rows > 0; prompts_.pop_front()) {
    Prompt& prompt = prompts_.front();
    Publish(prompt.job, prompt.computed, prompt.computed + prompt.rows);
    prompt.computed += prompt.rows;
    if (prompt.computed < requests_[prompt.job].prompt_tokens) break;
    result.first_tokens.push_back(prompt.job);
    if (role_ == wire::ROLE_PREFILL) continue;
    (requests_[prompt.job].output_tokens > 1 ? joining_ : result.finished).push_back(prompt.job);
  }
  for (const int job : result.finished) Release(job);
  return result;
}

std::optional<wire::NodeStatus> NodeModel::Report() {
  if (!std::exchange(changed_, false)) return std::nullopt;
  wire::NodeStatus status;
  status.set_role(role_);
  status.set_max_model_len(h100::kMaxModelLen);
  status.set_block_size(kTraceBlockSize);
  status.mutable_costs()->set_step_seconds(h100::kStepSeconds);
  status.mutable_costs()->set_row_seconds(h100::kRowSeconds);
  status.mutable_costs()->set_handoff_seconds(h100::kHandoffSeconds);

  int64_t queued_tokens = 0;
  int queued_blocks = 0;
  for (const Prompt& prompt : prompts_) {
    queued_tokens += requests_[prompt.job].prompt_tokens - prompt.computed;
  }
  for (const auto [job, computes] : waiting_) {
    if (computes) queued_tokens += requests_[job].prompt_tokens;
    queued_blocks += BlocksFor(job);
  }
  wire::Load& load = *status.mutable_load();
  load.set_total_blocks(pool_blocks_);
  load.set_available_blocks(pool_.available());
  load.set_running(leases_.size());
  load.set_waiting(waiting_.size());
  load.set_queued_tokens(queued_tokens);
  load.set_queued_blocks(queued_blocks);

  for (const int job : std::exchange(arrived_, {})) status.add_arrived_jobs(std::to_string(job));
  wire::CacheChanges& cache = *status.mutable_cache();
  for (const auto [key, cached] : std::exchange(cache_changes_, {})) {
    (cached ? cache.mutable_added() : cache.mutable_removed())->Add(key);
  }
  return status;
}

}  // namespace baton
