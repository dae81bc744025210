// This process as rank 0, on CPU, for what a whole node cannot be made to show.
#include "ranks/group_runner.h"

#include <atomic>
#include <csignal>
#include <filesystem>
#include <fstream>
#include <thread>

#include "base/files/temp_folder.h"
#include "base/testing.h"
#include "tests/fixtures/fixtures.h"
#include "tests/harness/process.h"

namespace baton {
namespace {

// Rank 1 writes its pid to the file "pid", and runs in `folder`.
std::unique_ptr<GroupRunner> LoadPair(const Checkpoint& checkpoint, const TempFolder& folder) {
  const Command command{"/bin/sh",
                        {"-c", R"(cd "$1" && echo $$ >pid && exec "$0" rank node "$2")",
                         BatonProgram(), folder.path()}};
  const RankSetup setup{.engine = {.num_kv_blocks = 4, .ranks = {.context = 2}}};
  return GroupRunner::Load(checkpoint, {setup, command, kPatience}).value();
}

Batch Prompt() {
  return {.tokens = {5, 6, 7},
          .chunks = {{0, 3, 0, {0}}},
          .samples = {{.row = 2, .position = 3, .params = {.logprobs = true}}}};
}

TEST(GroupRunner, ReportsNoLayerThatARankHasYetToStore) {
  const TempFolder folder;
  const std::string model = std::filesystem::absolute(FixturePath("deci"));
  const auto group = LoadPair(Checkpoint::Open({model}).value(), folder);
  pid_t second = 0;
  ASSERT_TRUE(std::ifstream(folder / "pid") >> second);
  kill(second, SIGSTOP);
  std::atomic<bool> thawed = false;
  const std::jthread thaw([&] {
    std::this_thread::sleep_for(std::chrono::milliseconds(300));
    thawed = true;
    kill(second, SIGCONT);
  });
  const Batch batch = Prompt();
  std::vector<int> layers;
  group->Launch(batch, [&](int layer) {
    EXPECT_TRUE(thawed) << "layer " << layer;
    layers.push_back(layer);
  });
  EXPECT_OK(group->Wait());
  EXPECT_THAT(layers, testing::ElementsAre(0, 1, 2));
}

// The second rank reads the config after it has changed.
void RunRanksThatComputeDifferently() {
  const TempFolder folder;
  const auto write_config = [&](const char* eps) {
    folder.Write("config.json", absl::StrCat(R"({"architectures": ["LlamaForCausalLM"],
        "vocab_size": 64, "num_hidden_layers": 1, "num_attention_heads": 1, "hidden_size": 64,
        "intermediate_size": 64, "max_position_embeddings": 64, "rms_norm_eps": )",
                                             eps, "}"));
  };
  write_config("1e-5");
  const auto checkpoint = Checkpoint::Open({.model = folder.path(), .dummy_weights = true}).value();
  write_config("0.5");
  const auto group = LoadPair(checkpoint, folder);
  const Batch batch = Prompt();
  group->Launch(batch, nullptr);
  group->Wait().IgnoreError();
}

TEST(GroupRunner, ARankWhoseSamplesDifferEndsTheProcess) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT(RunRanksThatComputeDifferently(), testing::ExitedWithCode(1),
              "ending the node: rank 1: its samples differ");
}

// As a first rank does that is held up in its own loading.
void StartARankThatCannotLoad() {
  const auto ranks =
      RankProcesses::Start({.commands = {{BatonProgram(), {"rank", "node", "1"}}}}).value();
  ranks->Send(1, Encode(RankSetup{.checkpoint = {.model = "/no/such/model"}}));
  std::this_thread::sleep_for(kPatience);
}

TEST(RankProcesses, AnErrorOfOneRankEndsTheFirstWhateverThatIsDoing) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT(StartARankThatCannotLoad(), testing::ExitedWithCode(1),
              "ending the node: rank 1: there is no folder");
}

}  // namespace
}  // namespace baton
