// How each rank of a group loads its share of the model.
//
//   rank 0 -> each: Enlistment, RankSetup
//   each -> rank 0: its PoolPlan
//   rank 0 -> each: the smallest
//   each -> rank 0: RankReport
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <tuple>
#include <vector>

#include "absl/status/statusor.h"
#include "checkpoint/checkpoint.h"
#include "engine/model_runner.h"
#include "ranks/board.h"
#include "ranks/codec.h"
#include "ranks/rank_device.h"

namespace baton {

struct RankSetup {
  CheckpointSpec checkpoint;
  EngineOptions engine;
  SpeculativeConfig speculation;
  DeviceSetup device;
  // For the rank's end of the handoff.
  bool sends_kv = false;
  std::string host;
};

struct RankReport {
  std::string numerics;
  std::vector<std::string> tensor_digests;
};

// `checkpoint` is the setup's. Each collective advances `entry`, which outlives the result.
absl::StatusOr<std::unique_ptr<ModelRunner>> LoadRank(
    const Checkpoint& checkpoint, const RankSetup& setup, int rank, BoardEntry& entry,
    std::function<absl::StatusOr<PoolPlan>(PoolPlan)> agree_on_pool);

// Each of these names every field, so that a new one cannot be left out.

auto FieldsOf(MaybeConst<CheckpointSpec> auto& spec) {
  auto& [model, revision, dummy_weights] = spec;
  return std::tie(model, revision, dummy_weights);
}

auto FieldsOf(MaybeConst<SpeculativeConfig> auto& config) {
  auto& [method, tokens, steps, min_ngram, max_ngram, adaptive, with_ngram, model, revision] =
      config;
  return std::tie(method, tokens, steps, min_ngram, max_ngram, adaptive, with_ngram, model,
                  revision);
}

auto FieldsOf(MaybeConst<DeviceSetup> auto& setup) {
  auto& [is_gpu, threads, set_aside, shares_gpu, meeting_memory, rendezvous] = setup;
  return std::tie(is_gpu, threads, set_aside, shares_gpu, meeting_memory, rendezvous);
}

auto FieldsOf(MaybeConst<RankSetup> auto& setup) {
  auto& [checkpoint, engine, speculation, device, sends_kv, host] = setup;
  return std::tie(checkpoint, engine, speculation, device, sends_kv, host);
}

auto FieldsOf(MaybeConst<RankReport> auto& report) {
  auto& [numerics, tensor_digests] = report;
  return std::tie(numerics, tensor_digests);
}

}  // namespace baton
