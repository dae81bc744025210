// Draft networks with the real scheduler and runner in one process, where the pool can be seen. It
// runs on the CPU, on a GPU and on the emulator.
#include <map>
#include <nlohmann/json.hpp>
#include <numeric>

#include "backend/cpu/cpu_backend.h"
#include "backend/cuda/cuda_backend.h"
#include "base/files/file.h"
#include "base/files/json_file.h"
#include "base/files/temp_folder.h"
#include "base/testing.h"
#include "engine/model_runner.h"
#include "engine/scheduler.h"
#include "engine/speculative/network_drafter.h"
#include "tests/fixtures/fixtures.h"

namespace baton {
namespace {

using nlohmann::json;
using enum SpeculativeMethod;
using Outputs = std::map<SequenceId, std::vector<std::pair<TokenId, float>>>;

constexpr int kDepth = 3;

SpeculativeConfig Network(SpeculativeMethod method, const std::string& model = "") {
  return {.method = method,
          .num_speculative_tokens = kDepth,
          .num_model_steps = kDepth,
          .model = model};
}

SequenceSpec Spec(std::vector<TokenId> prompt, int max_tokens, float temperature = 0,
                  int seed = 0) {
  const int length = static_cast<int>(prompt.size());
  return {.tokens = std::move(prompt),
          .prompt_tokens = length,
          .max_length = length + max_tokens,
          .sampling = {
              .temperature = temperature, .seed = static_cast<uint64_t>(seed), .logprobs = true}};
}

// A colocated node without its threads.
class Bench {
 public:
  static absl::StatusOr<std::unique_ptr<Bench>> Load(const std::string& device,
                                                     const CheckpointSpec& model,
                                                     const SpeculativeConfig& config = {}) {
    ASSIGN_OR_RETURN(const Checkpoint checkpoint, Checkpoint::Open(model));
    ASSIGN_OR_RETURN(auto backend, device == "cuda" ? NewCudaBackend() : NewCpuBackend(1));
    const EngineOptions options{.max_model_len = 128,
                                .max_num_seqs = 4,
                                .max_num_batched_tokens = 32,
                                .num_kv_blocks = 24,
                                .max_draft_rows = 4 * kDepth};
    auto bench = std::make_unique<Bench>();
    ASSIGN_OR_RETURN(
        bench->runner_,
        ModelRunner::Load(checkpoint, options, {std::move(backend), device == "cuda"}, config));
    bench->scheduler_.emplace(bench->runner_->options(), NewDrafter(config));
    bench->depth_ = config.num_model_steps;
    return bench;
  }

  Outputs Run(const std::vector<SequenceSpec>& specs) {
    for (size_t id = 0; id < specs.size(); ++id) scheduler_->Add(id, specs[id], KvFlow::kLocal);
    Outputs outputs;
    for (StepPlan plan;
         plan = {}, plan = scheduler_->Plan(depth_, depth_), !plan.entries.empty();) {
      runner_->Launch(plan.batch, nullptr);
      const std::vector<Sample> samples = runner_->Wait().value();
      scheduler_->Commit(plan, samples,
                         runner_->Draft(plan.batch, samples, plan.draft_order).value());
      for (const EngineEvent& event : scheduler_->TakeEvents()) {
        if (const auto* e = std::get_if<Produced>(&event)) {
          outputs[e->id].emplace_back(e->sample.token, e->sample.logprob);
        } else if (const auto* verified = std::get_if<Verified>(&event)) {
          drafted += verified->drafted;
          accepted += verified->accepted;
        } else if (const auto* admitted = std::get_if<Admitted>(&event)) {
          last_blocks = admitted->blocks->blocks();
          last_cached = admitted->blocks->num_cached();
        }
      }
    }
    return outputs;
  }

  std::vector<std::byte> Read(const std::vector<BlockId>& blocks) {
    const size_t bytes = blocks.size() * kv().layout().shape().BlockBytes();
    const Staging staging = kv().NewStaging(bytes, Memory::kHost).value();
    EXPECT_OK(kv().Pack({0, kv().layout().shape().num_layers(), blocks}, staging.get()));
    return {staging.get(), staging.get() + bytes};
  }

  void FillWithNan(bool only_draft_layers) {
    const KvShape& shape = kv().layout().shape();
    const int first = only_draft_layers ? shape.target_layers() : 0;
    KvRegion all{first, shape.num_layers() - first,
                 std::vector<BlockId>(kv().layout().num_blocks())};
    std::iota(all.blocks.begin(), all.blocks.end(), 0);
    const Staging staging = kv().NewStaging(kv().layout().bytes(), Memory::kHost).value();
    std::fill_n(staging.get(), kv().layout().bytes(), std::byte{0xff});
    EXPECT_OK(kv().Unpack(all, staging.get()));
  }

  int drafted = 0;
  int accepted = 0;
  std::vector<BlockId> last_blocks;  // Of the last sequence admitted.
  int last_cached = 0;

 private:
  KvStore& kv() { return runner_->backend().kv(); }

  std::unique_ptr<ModelRunner> runner_;
  std::optional<Scheduler> scheduler_;
  int depth_ = 0;
};

// A config for random weights.
void WriteShape(const TempFolder& folder, int vocab_size) {
  const json config = {{"model_type", "llama"},
                       {"vocab_size", vocab_size},
                       {"hidden_size", 64},
                       {"intermediate_size", 32},
                       {"num_attention_heads", 1},
                       {"num_hidden_layers", 1},
                       {"tie_word_embeddings", vocab_size % 32 == 0}};
  folder.Write("config.json", config.dump());
}

class DraftingTest : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override {
    if (GetParam() == "cpu" || std::getenv("BATON_REQUIRE_GPU") != nullptr) return;
    if (const auto backend = NewCudaBackend(); !backend.ok()) GTEST_SKIP() << backend.status();
  }

  auto Load(const CheckpointSpec& model, const SpeculativeConfig& config = {}) {
    return Bench::Load(GetParam(), model, config);
  }

  const CheckpointSpec mimo_{.model = FixturePath("mimo")};
};

TEST_P(DraftingTest, NetworksWriteNoSharedBlockAndTheirKvCostsOnlyAcceptance) {
  ASSERT_OK_AND_ASSIGN(const json golden, ReadJsonFile(FixturePath("acceptance.json")));
  const std::vector<TokenId> prompt = golden["prompts"][0];
  ASSERT_EQ(prompt.size(), 33);  // Two blocks and a token.
  std::vector<TokenId> sibling = prompt;
  sibling[32] = prompt[32] == 7 ? 8 : 7;  // What a head's last shared slot depends on.
  const std::vector first = {Spec(prompt, 16)};
  const std::vector second = {Spec(prompt, 10, 0.8, 5), Spec(sibling, 6)};
  ASSERT_OK_AND_ASSIGN(const auto plain, Load(mimo_));
  const Outputs first_reference = plain->Run(first);
  const Outputs second_reference = plain->Run(second);

  for (const SpeculativeConfig& config : {Network(kMtp), Network(kEagle3, FixturePath("eagle3")),
                                          Network(kEagle3, FixturePath("eagle3-speculators")),
                                          Network(kDraftModel, FixturePath("draft"))}) {
    SCOPED_TRACE(config.model);
    ASSERT_OK_AND_ASSIGN(const auto bench, Load(mimo_, config));
    bench->FillWithNan(/*only_draft_layers=*/false);
    EXPECT_EQ(bench->Run(first), first_reference);
    EXPECT_GE(bench->accepted, 5);
    const std::vector<BlockId> shared(bench->last_blocks.begin(), bench->last_blocks.begin() + 2);
    const std::vector<std::byte> before = bench->Read(shared);
    EXPECT_EQ(bench->Run(second), second_reference);
    EXPECT_EQ(bench->last_cached, 2);
    EXPECT_TRUE(bench->Read(shared) == before);

    bench->FillWithNan(/*only_draft_layers=*/true);
    const int accepted = bench->accepted;
    EXPECT_EQ(bench->Run(first), first_reference);
    EXPECT_LT(bench->accepted, accepted + 3);
  }
}

TEST_P(DraftingTest, ADraftModelsTableMayHaveMoreRowsOrFewer) {
  for (const auto& [rows, draft_rows] : {std::pair{260, 288}, {288, 260}, {300, 288}}) {
    const TempFolder model;
    const TempFolder draft;
    WriteShape(model, rows);
    WriteShape(draft, draft_rows);
    const CheckpointSpec spec{.model = model.path(), .dummy_weights = true};
    // So hot that the shared noise decides, and each id is as likely as any other.
    const std::vector requests = {Spec({rows - 1, 3, rows - 2}, 100, 100, 1)};
    ASSERT_OK_AND_ASSIGN(const auto plain, Load(spec));
    ASSERT_OK_AND_ASSIGN(const auto bench, Load(spec, Network(kDraftModel, draft.path())));
    const Outputs outputs = bench->Run(requests);
    EXPECT_EQ(outputs, plain->Run(requests));
    EXPECT_GE(std::ranges::max(outputs.at(0)).first, std::min(rows - 10, draft_rows));
    EXPECT_GT(bench->accepted, 0.6 * bench->drafted);
  }
}

TEST_P(DraftingTest, SampledFrequenciesAreTheTargetsOwn) {
  constexpr int kTokens = 8;
  constexpr int kRequests = 2000;
  const TempFolder model;
  const TempFolder head;
  WriteShape(model, kTokens);
  WriteShape(head, kTokens);
  ASSERT_OK_AND_ASSIGN(const auto bench, Load({.model = model.path(), .dummy_weights = true},
                                              Network(kEagle3, head.path())));
  std::vector<SequenceSpec> requests(kRequests);
  for (int seed = 0; seed < kRequests; ++seed) requests[seed] = Spec({1, 2, 3}, 3, 1, seed);
  // The second token is the one that a draft stands for.
  std::map<std::pair<TokenId, TokenId>, std::pair<int, double>> pairs;
  for (const auto& [id, output] : bench->Run(requests)) {
    auto& [count, chance] = pairs[{output[0].first, output[1].first}];
    ++count;
    chance = std::exp(output[0].second + output[1].second);
  }
  EXPECT_GT(bench->accepted, kRequests / 20);
  EXPECT_LT(bench->accepted, bench->drafted);
  EXPECT_GT(pairs.size(), kTokens);
  for (const auto& [tokens, seen] : pairs) {
    const double expected = kRequests * seen.second;
    EXPECT_NEAR(seen.first, expected, 4 * std::sqrt(expected) + 2);
  }
}

INSTANTIATE_TEST_SUITE_P(, DraftingTest, testing::Values("cpu", "cuda"),
                         [](const auto& test) { return test.param; });

TEST(DraftNetworkTest, OneThatDoesNotFitIsRefusedByName) {
  const auto load = [](const std::string& model, const SpeculativeConfig& config) {
    return Bench::Load("cpu", {.model = FixturePath(model)}, config).status();
  };
  const auto refused = [](const std::string& name) {
    return IsError(absl::StatusCode::kInvalidArgument, name);
  };
  EXPECT_THAT(load("qwen2", Network(kMtp)), refused("--speculative-config: mtp needs"));
  EXPECT_THAT(load("mimo", Network(kEagle3, FixturePath("draft"))), refused("config.json"));
  EXPECT_THAT(load("mimo", Network(kDraftModel, "/no/such/folder")),
              IsError(absl::StatusCode::kNotFound, "--speculative-config"));

  const TempFolder draft;
  for (const std::string file : {"config.json", "model.safetensors"}) {
    draft.Write(file, MappedFile::Open(FixturePath("draft/" + file))->bytes());
  }
  ASSERT_OK_AND_ASSIGN(json tokenizer, ReadJsonFile(FixturePath("mimo/tokenizer.json")));
  draft.Write("tokenizer.json", tokenizer.dump(1));
  EXPECT_OK(load("mimo", Network(kDraftModel, draft.path())));
  std::swap(tokenizer["model"]["vocab"]["a"], tokenizer["model"]["vocab"]["b"]);
  draft.Write("tokenizer.json", tokenizer.dump());
  EXPECT_THAT(load("mimo", Network(kDraftModel, draft.path())), refused("another vocabulary"));
}

}  // namespace
}  // namespace baton
