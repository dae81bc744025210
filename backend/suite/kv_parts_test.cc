// Packing some heads and slots of blocks. A back end's order of elements is its own, so larger
// parts are judged by smaller ones, and those by the KV that it computes into smaller blocks.
#include <algorithm>
#include <random>
#include <tuple>
#include <utility>
#include <vector>

#include "backend/suite/attention_rig.h"
#include "base/testing.h"

namespace baton::suite {
namespace {

using Bytes = std::vector<std::byte>;

AttentionShape Shape(int block_size, bool fp8, std::vector<int> kv_heads = {4, 2}) {
  return {4,
          {.block_size = block_size, .head_size = 64, .kv_heads = std::move(kv_heads), .fp8 = fp8}};
}

KvRegion AllLayers(AttentionRig& rig, std::vector<BlockId> blocks) {
  return {0, rig->kv().layout().shape().num_layers(), std::move(blocks)};
}

void Scramble(AttentionRig& rig, const KvRegion& region) {
  Bytes bytes = rig.Pack(region);
  std::mt19937 random(bytes.size());
  std::ranges::generate(bytes, [&] { return static_cast<std::byte>(random()); });
  rig.Unpack(region, bytes);
}

bool IsUntouched(const Bytes& bytes) { return bytes == Bytes(bytes.size(), std::byte{0xff}); }

TEST_P(BackendTest, ARunOfSlotsIsPackedAsASmallerBlockOfThoseTokens) {
  for (const bool fp8 : {false, true}) {
    AttentionRig large(GetParam(), Shape(32, fp8));
    AttentionRig small(GetParam(), Shape(8, fp8));
    large.Run({{0, 32}});
    small.Run({{0, 32}});
    for (int run = 0; run < 4; ++run) {
      EXPECT_TRUE(large.Pack({0, 2, {0}}, {.slots = {4, run, 8}}) == small.Pack({0, 2, {run}}));
    }
    const Bytes layer = small.Pack({0, 1, {3}});
    EXPECT_TRUE(large.Pack({0, 2, {0}}, {{{1, 2}, {0, 0}}, {4, 3, 8}}) ==
                Bytes(layer.begin() + layer.size() / 4, layer.end() - layer.size() / 4));
  }
}

TEST_P(BackendTest, InterleavedSlotsArePackedAsABlockOfThoseSlots) {
  const std::vector<IndexRange> heads = {{2, 2}, {1, 1}};
  for (const bool fp8 : {false, true}) {
    AttentionRig large(GetParam(), Shape(32, fp8));
    AttentionRig small(GetParam(), Shape(8, fp8, {2, 1}));
    const KvRegion region = AllLayers(large, {5, 2});
    Scramble(large, region);
    for (const int interleave : {1, 2, 4, 8}) {
      const ContextShard slots{4, 1 + interleave % 3, interleave};
      for (int slot = 0; slot < 8; ++slot) {
        small.Unpack(region, large.Pack(region, {heads, {32, slots.Position(slot), 1}}),
                     {.slots = {8, slot, 1}});
      }
      EXPECT_TRUE(large.Pack(region, {heads, slots}) == small.Pack(region)) << interleave;
    }
  }
}

TEST_P(BackendTest, PartsAddUpToTheBlockAndTouchNothingElse) {
  for (const auto& [block_size, interleave, fp8] :
       {std::tuple(16, 1, false), std::tuple(16, 2, true), std::tuple(4096, 256, true)}) {
    AttentionRig rig(GetParam(), Shape(block_size, fp8, {2}));
    const KvRegion from = AllLayers(rig, {3});
    const KvRegion to = AllLayers(rig, {1});
    Scramble(rig, from);
    for (int i = 0; i < 4; ++i) {
      const KvPart part{{{i % 2, 1}}, {2, i / 2, interleave}};
      EXPECT_TRUE(IsUntouched(rig.Pack(to, part))) << block_size << " " << i;
      rig.Unpack(to, rig.Pack(from, part), part);
    }
    EXPECT_TRUE(rig.Pack(to) == rig.Pack(from)) << block_size;
    EXPECT_TRUE(IsUntouched(rig.Pack(AllLayers(rig, {0, 2})))) << block_size;
  }
}

TEST_P(BackendTest, APartOfMoreBlocksThanOneLaunchTakesIsPackedInOrder) {
  AttentionRig rig(GetParam(), Shape(8, /*fp8=*/true, {1}));
  const KvPart part{.slots = {8, 5, 1}};
  Scramble(rig, AllLayers(rig, {0, 1}));
  std::vector<BlockId> blocks(500, 0);
  blocks.back() = 1;
  const Bytes all = rig.Pack(AllLayers(rig, blocks), part);
  const Bytes last = rig.Pack(AllLayers(rig, {0, 1}), part);
  EXPECT_TRUE(Bytes(all.end() - last.size(), all.end()) == last);
}

TEST_P(BackendTest, APartOutsideTheBlockIsRefused) {
  AttentionRig rig(GetParam(), Shape(8, /*fp8=*/false));
  ASSERT_OK_AND_ASSIGN(const Staging staging, rig->kv().NewStaging(1 << 16, Memory::kHost));
  for (const KvPart& part : {KvPart{{{3, 2}, {0, 1}}}, KvPart{{{0, 1}}}, KvPart{.slots = {2, 2, 1}},
                             KvPart{.slots = {2, 0, 8}}}) {
    EXPECT_THAT(rig->kv().UnpackPart({0, 2, {0}}, part, staging.get()),
                IsError(absl::StatusCode::kInvalidArgument, "no such heads or slots"));
  }
}

}  // namespace
}  // namespace baton::suite
