#include "base/testing.h"
#include "cli/flags.h"

namespace baton {
namespace {

using testing::Contains;
using testing::FieldsAre;
using testing::HasSubstr;

TEST(RankFlags, ANodeTakesVllmsSpellings) {
  ASSERT_OK_AND_ASSIGN(
      const Invocation parsed,
      ParseCommandLine({"decode", "m", "-tp", "3", "--context-parallel-size=4",
                        "--cp-kv-cache-interleave-size=128", "--block-size=4096"}));
  const EngineOptions& engine = std::get<NodeCommand>(parsed).options.engine;
  EXPECT_THAT(engine.ranks, FieldsAre(3, 4, 128));
  EXPECT_EQ(engine.block_size, 4096);
}

TEST(RankFlags, ARolesOwnFlagWinsWhereverItStands) {
  ASSERT_OK_AND_ASSIGN(
      const Invocation parsed,
      ParseCommandLine({"serve", "--prefill-tensor-parallel-size=1", "-tp", "2",
                        "--allow-unlike-numerics", "--decode-context-parallel-size=4",
                        "--cp-kv-cache-interleave-size=16"}));
  const auto& serve = std::get<ServeOptions>(parsed);
  EXPECT_THAT(serve.ranks, FieldsAre(FieldsAre(1, 1, 16), FieldsAre(2, 4, 16)));
  EXPECT_THAT(serve.engine_flags, Contains(HasSubstr("--allow-unlike-numerics")));
  EXPECT_THAT(serve.ranks.Flags(NodeRole::kPrefill, 16), Contains("--block-size=64"));
  EXPECT_THAT(serve.ranks.Flags(NodeRole::kPrefill, 128), Contains("--block-size=128"));
}

TEST(RankFlags, AnInterleaveWithoutContextRanksMakesNoLayoutUnlike) {
  EXPECT_OK((RoleRanks{{2, 1, 1}, {2, 1, 16}}.CheckAlike()));
  EXPECT_THAT((RoleRanks{{1, 2, 1}, {1, 2, 16}}.CheckAlike()),
              IsError(absl::StatusCode::kInvalidArgument, "--allow-unlike-numerics"));
}

TEST(RankFlags, BadSizesAreRefusedByName) {
  for (const std::string flag : {"--tensor-parallel-size=0", "--context-parallel-size=3",
                                 "--decode-context-parallel-size=32",
                                 "--cp-kv-cache-interleave-size=512", "--block-size=8192"}) {
    EXPECT_THAT(ParseCommandLine({"serve", flag}),
                IsError(absl::StatusCode::kInvalidArgument, flag.substr(0, flag.find('='))));
  }
}

TEST(RankFlags, TheHelpLeavesOutTheRanksOwnSubcommand) {
  ASSERT_OK_AND_ASSIGN(const Invocation help, ParseCommandLine({"--help"}));
  EXPECT_THAT(std::get<TextToPrint>(help).text, testing::Not(HasSubstr("rank")));
}

}  // namespace
}  // namespace baton
