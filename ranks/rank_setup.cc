#include "ranks/rank_setup.h"

#include <utility>

#include "base/status.h"

namespace baton {
namespace {

class CountedCollectives final : public Collectives {
 public:
  CountedCollectives(std::unique_ptr<Collectives> inner, BoardEntry& entry)
      : inner_(std::move(inner)), entry_(entry) {}

  void AllGather(Axis axis, const void* part, void* parts, size_t bytes) override {
    entry_.Advance();
    inner_->AllGather(axis, part, parts, bytes);
  }

  void AllToAll(Axis axis, const void* from, void* to, size_t bytes) override {
    entry_.Advance();
    inner_->AllToAll(axis, from, to, bytes);
  }

 private:
  const std::unique_ptr<Collectives> inner_;
  BoardEntry& entry_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<ModelRunner>> LoadRank(
    const Checkpoint& checkpoint, const RankSetup& setup, int rank, BoardEntry& entry,
    std::function<absl::StatusOr<PoolPlan>(PoolPlan)> agree_on_pool) {
  ASSIGN_OR_RETURN(ModelRunner::Device device, OpenDevice(setup.device, setup.engine.ranks, rank));
  entry.Join();
  device.collectives = std::make_unique<CountedCollectives>(std::move(device.collectives), entry);
  device.agree_on_pool = std::move(agree_on_pool);
  return ModelRunner::Load(checkpoint, setup.engine, std::move(device), setup.speculation);
}

}  // namespace baton
