// The promise at full size, where cuBLASLt changes algorithm with the number of rows.
#include "base/testing.h"
#include "tests/client.h"
#include "tests/fixtures/fixtures.h"

namespace baton {
namespace {

void ExpectRefAtOneTo4096Rows(bool fp8) {
  if (!TestsUseGpu()) GTEST_SKIP() << "needs BATON_TEST_DEVICE=cuda and about 45 GB on the GPU";
  ClusterOptions options{.model = FixturePath("llama-3.1-8b-shape"),
                         .model_flags = {"--load-format=dummy"},
                         .node_flags = {"--max-model-len=8192", "--num-kv-blocks=1024",
                                        "--max-num-batched-tokens=4096"}};
  if (fp8)
    options.node_flags.insert(options.node_flags.end(),
                              {"--quantization=fp8", "--kv-cache-dtype=fp8"});
  std::vector<v1::GenerateRequest> requests;
  // Partitions hold 256 keys, so the replies to 510 and 766 tokens cross into a third and a fourth.
  for (const int length :
       {1, 2, 7, 16, 17, 33, 64, 65, 128, 200, 256, 510, 766, 1024, 2049, 4096}) {
    requests.push_back(MixedRequest(requests.size(), length, 24));
  }
  ASSERT_OK_AND_ASSIGN(const std::vector<Answer> reference, Reference(options, requests));

  for (const int chunk : {31, 600, 4096}) {
    SCOPED_TRACE(testing::Message() << "chunks of " << chunk);
    options.prefill.flags = {absl::StrCat("--max-num-batched-tokens=", chunk)};
    ASSERT_OK_AND_ASSIGN(const auto cluster, Cluster::Start(options));
    const std::vector<Answer> cold = GenerateTogether(cluster->router(), requests);
    ExpectSameBits(cold, reference);
    for (const Answer& answer : cold)
      EXPECT_EQ(answer.last.metrics().transfer().transport(), "nccl");
    ExpectSameBits(GenerateTogether(cluster->router(), requests), reference);
    EXPECT_OK(cluster->WaitUntilClean());
  }
}

TEST(LargeShapeTest, Llama8bEqualsRefAtOneTo4096Rows) { ExpectRefAtOneTo4096Rows(/*fp8=*/false); }

TEST(LargeShapeTest, SoDoesItInFp8) { ExpectRefAtOneTo4096Rows(/*fp8=*/true); }

}  // namespace
}  // namespace baton
