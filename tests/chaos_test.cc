// Two of each role under mixed requests, while nodes are killed, frozen and drained at random.
// $BATON_CHAOS_REQUESTS sets the length. $BATON_CHAOS_SEED fixes the requests and the order of the
// harms, but not the moments at which they land.
#include <atomic>
#include <cstdlib>
#include <iostream>
#include <random>
#include <thread>

#include "absl/log/check.h"
#include "absl/strings/numbers.h"
#include "base/testing.h"
#include "tests/http_answer.h"
#include "tests/saboteur.h"
#include "tests/scenario.h"

namespace baton {
namespace {

constexpr int kClients = 16;
constexpr int kRequestsPerStrike = 12;

int Setting(const char* name, int otherwise) {
  const char* text = std::getenv(name);
  int value = otherwise;
  QCHECK(text == nullptr || (absl::SimpleAtoi(text, &value) && value > 0))
      << name << " must be a positive number";
  return value;
}

// Prompts of 1 to 600 tokens, many of which begin alike, and replies that end in every way.
std::vector<v1::GenerateRequest> MixedRequests(int count, int seed) {
  std::mt19937 random(seed);
  const auto up_to = [&](int most) { return 1 + static_cast<int>(random() % most); };
  std::vector<v1::GenerateRequest> requests(count);
  for (int i = 0; i < count; ++i) {
    const int prompt_tokens = up_to(up_to(4) == 1 ? 600 : 80);
    const int max_tokens = up_to(10) == 1 ? up_to(2) : up_to(200);
    v1::GenerateRequest& request = requests[i];
    request = MixedRequest(up_to(1 << 20), prompt_tokens, max_tokens);
    request.set_priority(up_to(3) - 2);
    if (i > 0 && up_to(2) == 1) {
      const auto& earlier = requests[i - up_to(std::min(i, 20))].token_ids().ids();
      std::copy_n(earlier.begin(), std::min(earlier.size(), up_to(prompt_tokens)),
                  request.mutable_token_ids()->mutable_ids()->begin());
    }
    if (up_to(4) == 1) request.mutable_sampling()->set_ignore_eos(false);
    if (up_to(8) == 1) request.mutable_sampling()->add_stop("th");
  }
  return requests;
}

// Returns the answer, which has been checked. One client in five uses HTTP, and before one request
// in seven another client asks the same and hangs up.
Answer Ask(const TestServer& router, int index, const v1::GenerateRequest& request,
           const Answer& reference) {
  SCOPED_TRACE(testing::Message() << "request " << index << " to " << router.name());
  if (index % 7 == 0) Generate(router, request, [](const v1::GenerateResponse&) { return false; });
  const bool http = index % 5 == 0;
  Answer answer = http ? GenerateOverHttp(router, request) : Generate(router, request);
  if (http) {
    ExpectSameText(answer, reference);
  } else {
    ExpectSameBits(answer, reference);
    EXPECT_EQ(answer.last.finish_reason(), reference.last.finish_reason());
    EXPECT_EQ(answer.last.usage().completion_tokens(), reference.last.usage().completion_tokens());
  }
  return answer;
}

TEST(Chaos, EveryRequestEqualsRefAndTheClusterEndsClean) {
  const int count = Setting("BATON_CHAOS_REQUESTS", 200);
  const int seed = Setting("BATON_CHAOS_SEED", 1);
  const std::vector<v1::GenerateRequest> requests = MixedRequests(count, seed);
  ASSERT_OK_AND_ASSIGN(const std::vector<Answer> reference, Reference(Tiny(), requests));
  ClusterOptions options = Tiny();
  options.router_replicas = options.prefill_replicas = options.decode_replicas = 2;
  // Small enough for evictions, preemptions and prompts in several chunks.
  options.node_flags = {"--num-kv-blocks=96", "--max-num-batched-tokens=64"};
  options.decode.flags = {"--drain-timeout=0.1", R"(--speculative-config={"method": "ngram"})"};
  // A request may be unlucky more often than any is meant to be outside this test.
  options.router.flags = {"--max-failovers=100", "--failover-timeout=120"};
  ASSERT_OK_AND_ASSIGN(const auto cluster, Cluster::Start(options));
  const std::array routers = {&cluster->router(0), &cluster->router(1)};
  Saboteur saboteur(*cluster, options, seed);

  // Strikes and requests keep pace with each other, so a faster machine sees no fewer harms.
  std::atomic<int> strikes = 0;
  std::atomic<int> next = 0;
  std::atomic<int> started = 0;
  std::atomic<int> clients_left = kClients;
  std::vector<Answer> answers(count);
  const auto client = [&] {
    for (int i = next++; i < count && !HasFailure(); i = next++) {
      EXPECT_TRUE(
          Eventually([&] { return i < (strikes + 2) * kRequestsPerStrike || HasFailure(); }));
      ++started;
      answers[i] = Ask(*routers[i % 2], i, requests[i], reference[i]);
    }
    --clients_left;
  };
  std::vector<std::jthread> clients(kClients);
  for (std::jthread& thread : clients) thread = std::jthread(client);
  while (clients_left > 0) {
    if (!HasFailure()) saboteur.Mend();
    if (started >= (strikes + 1) * kRequestsPerStrike && saboteur.Strike()) ++strikes;
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
  clients.clear();
  ASSERT_FALSE(HasFailure());

  ASSERT_TRUE(Eventually([&] { return saboteur.Mend() || HasFailure(); }));
  EXPECT_OK(cluster->WaitUntilUp());
  EXPECT_OK(cluster->WaitUntilClean());
  for (const TestServer* router : routers) {
    ExpectHandoffsResume(*router, MixedRequest(1, 50, 5),
                         Generate(*routers[0], MixedRequest(1, 50, 5)));
  }

  int handoffs = 0;
  int fallbacks = 0;
  int preemptions = 0;
  for (const Answer& answer : answers) {
    const v1::RequestMetrics& record = answer.last.metrics();
    handoffs += record.transfer().transport() == ExpectedTransport() ? 1 : 0;
    fallbacks += record.decode().fallback_reason().empty() ? 0 : 1;
    preemptions += record.decode().preemptions();
  }
  std::cout << count << " requests, seed " << seed << ": " << saboteur.Summary()
            << ". The gRPC records show " << Migrations(answers) << " migrations, " << handoffs
            << " handoffs, " << fallbacks << " fallbacks and " << preemptions << " preemptions.\n";
  EXPECT_GT(Migrations(answers), 0);
  EXPECT_GT(handoffs, 0);
}

}  // namespace
}  // namespace baton
