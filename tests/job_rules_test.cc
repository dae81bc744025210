// Grammars, min_tokens and prompt logprobs on real nodes, with the test as the router: every route
// gives REF's bits.
#include <grpcpp/grpcpp.h>

#include <future>
#include <nlohmann/json.hpp>

#include "base/grpc_setup.h"
#include "base/grpc_streams.h"
#include "base/testing.h"
#include "baton/internal/v1/node.grpc.pb.h"
#include "cli/reserved_port.h"
#include "decode_node/decode_server.h"
#include "prefill_node/prefill_server.h"
#include "proto/fingerprint.h"
#include "tests/fixtures/fixtures.h"
#include "text/grammar/grammar_spec.h"
#include "text/tokenizer.h"

namespace baton {
namespace {

using nlohmann::json;

constexpr char kSchema[] =
    R"({"type": "object", "required": ["name", "age", "tags"], "properties": {
    "name": {"type": "string", "minLength": 8, "maxLength": 20},
    "age": {"type": "integer", "minimum": 18, "maximum": 99},
    "tags": {"type": "array", "items": {"enum": ["red", "grün"]}, "minItems": 2, "maxItems": 4}}})";
constexpr int kJobs = 12;
constexpr int kMinTokens = 9;
constexpr int kStopTokens = 200;

struct Result {
  std::vector<wire::Token> scores;
  std::vector<wire::Token> tokens;
  wire::DecodeReply::Finish finish;
  absl::Status status;
};

// Of three jobs, one has a grammar, one has min_tokens and many stop tokens, and one has neither.
// Half want their prompts scored. All prompts begin alike.
wire::Job JobOf(int variant) {
  wire::Job job;
  for (int i = 0; i < 30 + 5 * variant; ++i) job.add_prompt(3 + i * i % 211);
  job.set_max_tokens(variant % 3 == 0 ? 300 : 40);
  wire::Sampling& sampling = *job.mutable_sampling();
  sampling.set_temperature(variant < 3 ? 0 : 1);
  sampling.set_top_p(variant % 4 == 0 ? 0.9F : 1);
  sampling.set_repetition_penalty(variant % 5 == 0 ? 1.2F : 1);
  sampling.set_seed(variant);
  sampling.set_logprobs(2);
  job.add_stop_token_ids(2);
  if (variant % 3 == 0) job.set_grammar(SerializeGrammar(GrammarSpec::JsonSchema(kSchema)));
  if (variant % 3 == 1) {
    job.set_min_tokens(kMinTokens);
    for (int i = 0; i < kStopTokens; ++i) job.add_stop_token_ids(2 * i);
  }
  if (variant % 2 == 0) job.set_prompt_logprobs(variant);
  return job;
}

std::string Bits(std::span<const wire::Token> tokens) {
  std::string bits;
  for (const wire::Token& token : tokens) bits += token.SerializeAsString();
  return bits;
}

// A decode node, and perhaps a prefill node.
class Nodes {
 public:
  Nodes(const EngineOptions& engine, const std::string& speculation, bool has_prefill) {
    NodeOptions options{.checkpoint = {.model = FixturePath("mimo")},
                        .device = DeviceChoice::kCpu,
                        .threads = 1,
                        .engine = engine,
                        .speculative_config = speculation};
    const auto on = [&options](const ServerPorts& ports) {
      options.port = ports.http->port();
      options.grpc_port = ports.grpc->port();
      return options;
    };
    decode_ = DecodeServer::Start(on(decode_ports_), TransportChoice::kGrpc).value();
    if (has_prefill) {
      prefill_ = PrefillServer::Start(on(prefill_ports_), TransportChoice::kGrpc).value();
    }
  }

  Result Run(const wire::Job& job) const {
    grpc::ClientContext context;
    context.set_deadline(std::chrono::system_clock::now() + std::chrono::minutes(2));
    const auto stub = wire::Decode::NewStub(Dial(decode_ports_.grpc->address()));
    const auto stream = stub->Generate(&context);
    wire::DecodeRequest request;
    *request.mutable_start()->mutable_job() = job;
    if (prefill_) request.mutable_start()->set_prefill_address(prefill_ports_.grpc->address());
    stream->Write(request);
    Result result;
    for (wire::DecodeReply reply; stream->Read(&reply);) {
      EXPECT_TRUE(result.tokens.empty() || reply.prompt_tokens().empty());
      std::ranges::copy(reply.prompt_tokens(), std::back_inserter(result.scores));
      std::ranges::copy(reply.tokens(), std::back_inserter(result.tokens));
      result.finish = reply.finish();
    }
    result.status = FromGrpc(stream->Finish());
    return result;
  }

  std::vector<Result> RunAll(std::launch policy) const {
    std::vector<std::future<Result>> calls(kJobs);
    for (int i = 0; i < kJobs; ++i) calls[i] = std::async(policy, &Nodes::Run, this, JobOf(i));
    std::vector<Result> results(kJobs);
    std::ranges::transform(calls, results.begin(), &std::future<Result>::get);
    return results;
  }

 private:
  const ServerPorts decode_ports_ = ServerPorts::Reserve().value();
  const ServerPorts prefill_ports_ = ServerPorts::Reserve().value();
  std::unique_ptr<PrefillServer> prefill_;
  std::unique_ptr<DecodeServer> decode_;
};

const std::vector<Result>& Ref() {
  static const auto* const kRef = new std::vector(
      Nodes({.num_kv_blocks = 64, .enable_prefix_caching = false}, "", /*has_prefill=*/false)
          .RunAll(std::launch::deferred));
  return *kRef;
}

// Returns the sums of the records' counts.
v1::RequestMetrics ExpectRef(const std::vector<Result>& results) {
  v1::RequestMetrics sum;
  for (int i = 0; i < kJobs; ++i) {
    EXPECT_OK(results[i].status) << "job " << i;
    EXPECT_TRUE(Bits(results[i].scores) == Bits(Ref()[i].scores)) << "job " << i;
    EXPECT_TRUE(Bits(results[i].tokens) == Bits(Ref()[i].tokens)) << "job " << i;
    EXPECT_EQ(results[i].finish.reason(), Ref()[i].finish.reason()) << "job " << i;
    const v1::RequestMetrics& record = results[i].finish.metrics();
    sum.mutable_transfer()->set_bytes(sum.transfer().bytes() + record.transfer().bytes());
    sum.mutable_decode()->set_preemptions(sum.decode().preemptions() +
                                          record.decode().preemptions());
    if (JobOf(i).grammar().empty()) continue;
    sum.mutable_speculation()->set_accepted_tokens(sum.speculation().accepted_tokens() +
                                                   record.speculation().accepted_tokens());
  }
  return sum;
}

TEST(JobRulesTest, RefKeepsToTheGrammarAndToMinTokens) {
  ASSERT_OK_AND_ASSIGN(const Tokenizer tokenizer, Tokenizer::Load(FixturePath("mimo")));
  for (int i = 0; i < kJobs; i += 3) {
    ASSERT_OK(Ref()[i].status);
    std::string text;
    for (const wire::Token& token : Ref()[i].tokens) text += tokenizer.TokenBytes(token.id());
    SCOPED_TRACE(text);
    EXPECT_EQ(Ref()[i].finish.reason(), v1::FINISH_REASON_STOP);
    const json value = json::parse(text);
    EXPECT_TRUE(value.at("age") >= 18 && value.at("age") <= 99);
    EXPECT_THAT(value.at("tags").get<std::vector<std::string>>(),
                testing::Each(testing::AnyOf("red", "grün")));
    EXPECT_GT(Ref()[i + 1].tokens.size(), kMinTokens);
  }
  wire::Job unlimited = JobOf(4);
  unlimited.clear_min_tokens();
  EXPECT_LE(Nodes({.num_kv_blocks = 64}, "", false).Run(unlimited).tokens.size(), kMinTokens);
}

TEST(JobRulesTest, AScoreIsWhatTheTokenHadWhenItWasSampled) {
  wire::Job job = JobOf(5);
  const int prompt = job.prompt_size();
  for (const wire::Token& token : Ref()[5].tokens) job.add_prompt(token.id());
  job.set_prompt_logprobs(2);
  const Result result = Nodes({.num_kv_blocks = 64}, "", false).Run(job);
  ASSERT_EQ(result.scores.size(), job.prompt_size() - 1);
  EXPECT_TRUE(Bits(std::span(result.scores).subspan(prompt - 1)) == Bits(Ref()[5].tokens));
}

TEST(JobRulesTest, EqualsRefUnderEveryDrafterWithAndWithoutAHandoff) {
  const std::vector<json> drafters = {{{"method", "ngram"}, {"prompt_lookup_min", 1}},
                                      {{"method", "mtp"}},
                                      {{"method", "draft_model"}, {"model", FixturePath("draft")}}};
  for (json config : drafters) {
    config.update({{"num_speculative_tokens", 3}, {"adaptive", false}});
    for (const bool has_prefill : {false, true}) {
      SCOPED_TRACE(testing::Message() << config << ", prefill " << has_prefill);
      const Nodes nodes({.max_num_seqs = 4, .max_num_batched_tokens = 37, .num_kv_blocks = 128},
                        config.dump(), has_prefill);
      const v1::RequestMetrics sum = ExpectRef(nodes.RunAll(std::launch::async));
      EXPECT_GT(sum.speculation().accepted_tokens(), 0);
      EXPECT_EQ(sum.transfer().bytes() > 0, has_prefill);
    }
  }
}

TEST(JobRulesTest, EqualsRefThroughPreemptionsCacheHitsAndStepsPlannedAhead) {
  EngineOptions engine{.block_size = 8, .num_kv_blocks = 47, .enable_prefix_caching = true};
  engine.async_scheduling = true;
  const Nodes nodes(engine, "", /*has_prefill=*/false);
  // Whether a round preempts depends on when its jobs arrive.
  int preemptions = 0;
  for (int round = 0; round < 50 && (round < 2 || preemptions == 0); ++round) {
    preemptions += ExpectRef(nodes.RunAll(std::launch::async)).decode().preemptions();
  }
  EXPECT_GT(preemptions, 0);
}

TEST(JobRulesTest, AResumedJobGoesOnAsRefDoes) {
  const Nodes nodes({.num_kv_blocks = 64}, "", /*has_prefill=*/true);
  for (int i = 0; i < kJobs; ++i) {
    const Result& ref = Ref()[i];
    for (const size_t delivered : {size_t{0}, size_t{1}, ref.tokens.size() - 1}) {
      if (delivered >= ref.tokens.size()) continue;
      wire::Job job = JobOf(i);
      for (size_t k = 0; k < delivered; ++k) job.add_output(ref.tokens[k].id());
      job.set_scored_tokens(ref.scores.size() / (delivered == 0 ? 2 : 1));
      const Result rest = nodes.Run(job);
      EXPECT_TRUE(Bits(rest.scores) == Bits(std::span(ref.scores).subspan(job.scored_tokens())));
      EXPECT_TRUE(Bits(rest.tokens) == Bits(std::span(ref.tokens).subspan(delivered)))
          << "job " << i << " after " << delivered;
    }
  }
}

TEST(JobRulesTest, ANodeRefusesWhatARouterShouldNotHaveSent) {
  const Nodes nodes({.num_kv_blocks = 64}, "", /*has_prefill=*/false);
  const auto expect_refused = [&](const char* cause, void (*spoil)(wire::Job&)) {
    wire::Job job = JobOf(0);
    spoil(job);
    EXPECT_THAT(nodes.Run(job).status, IsError(absl::StatusCode::kInvalidArgument, cause));
  };
  expect_refused("grammar: the grammar is malformed", [](auto& job) { job.set_grammar("?"); });
  expect_refused("grammar: the output", [](auto& job) { job.add_output(2); });
  expect_refused("min_tokens", [](auto& job) { job.set_min_tokens(-1); });
  expect_refused("prompt_logprobs", [](auto& job) { job.set_prompt_logprobs(21); });
  expect_refused("scored_tokens", [](auto& job) { job.set_scored_tokens(job.prompt_size()); });
}

}  // namespace
}  // namespace baton
