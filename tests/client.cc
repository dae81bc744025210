#include "tests/client.h"

#include <grpcpp/client_context.h>

#include <bit>
#include <random>
#include <thread>

#include "base/grpc_setup.h"
#include "base/grpc_streams.h"
#include "base/testing.h"
#include "baton/v1/inference.grpc.pb.h"

namespace baton {
namespace {

void Join(const v1::GenerateResponse& response, Answer& answer) {
  answer.text += response.text();
  answer.tokens.insert(answer.tokens.end(), response.token_ids().begin(),
                       response.token_ids().end());
  for (const v1::TokenLogprobs& logprobs : response.logprobs()) {
    answer.logprob_bits.push_back(std::bit_cast<uint32_t>(logprobs.chosen().logprob()));
    for (const v1::Logprob& top : logprobs.top()) {
      answer.logprob_bits.push_back(top.token_id());
      answer.logprob_bits.push_back(std::bit_cast<uint32_t>(top.logprob()));
    }
  }
  answer.last = response;
}

}  // namespace

Answer Generate(const TestServer& router, const v1::GenerateRequest& request,
                const std::function<bool(const v1::GenerateResponse&)>& on_response) {
  return Generate(Dial(router.grpc_address()), request, on_response);
}

Answer Generate(const std::shared_ptr<grpc::Channel>& router, const v1::GenerateRequest& request,
                const std::function<bool(const v1::GenerateResponse&)>& on_response) {
  const auto stub = v1::Inference::NewStub(router);
  grpc::ClientContext context;
  context.set_deadline(std::chrono::system_clock::now() + 2 * kPatience);
  const auto stream = stub->Generate(&context, request);
  Answer answer;
  for (v1::GenerateResponse response; stream->Read(&response);) {
    Join(response, answer);
    if (on_response && !on_response(response)) {
      context.TryCancel();
      break;
    }
  }
  answer.status = FromGrpc(stream->Finish());
  return answer;
}

std::vector<Answer> GenerateTogether(const TestServer& router,
                                     const std::vector<v1::GenerateRequest>& requests) {
  std::vector<Answer> answers(requests.size());
  std::vector<std::jthread> threads;
  threads.reserve(requests.size());
  for (size_t i = 0; i < requests.size(); ++i) {
    threads.emplace_back([&, i] { answers[i] = Generate(router, requests[i]); });
  }
  threads.clear();
  return answers;
}

std::vector<Answer> GenerateInTurn(const TestServer& router,
                                   const std::vector<v1::GenerateRequest>& requests) {
  std::vector<Answer> answers;
  answers.reserve(requests.size());
  for (const v1::GenerateRequest& request : requests) answers.push_back(Generate(router, request));
  return answers;
}

v1::GenerateRequest MixedRequest(int variant, int prompt_tokens, int max_tokens) {
  v1::GenerateRequest request;
  request.set_return_metrics(true);
  std::mt19937 random(variant);
  for (int i = 0; i < prompt_tokens; ++i) request.mutable_token_ids()->add_ids(random() % 256);
  v1::SamplingParams& sampling = *request.mutable_sampling();
  sampling.set_max_tokens(max_tokens);
  sampling.set_ignore_eos(true);
  sampling.set_logprobs(3);
  sampling.set_temperature(variant % 2 == 0 ? 0 : 0.9);
  if (variant % 2 == 1) sampling.set_seed(variant);
  if (variant % 3 == 0) sampling.set_top_p(0.9);
  if (variant % 5 == 0) sampling.set_top_k(40);
  if (variant % 7 == 0) sampling.set_min_p(0.02);
  if (variant % 8 >= 4) {
    sampling.set_presence_penalty(0.5);
    sampling.set_frequency_penalty(0.4);
  }
  if (variant % 4 >= 2) sampling.set_repetition_penalty(1.2);
  return request;
}

absl::StatusOr<std::vector<Answer>> Reference(const ClusterOptions& options,
                                              const std::vector<v1::GenerateRequest>& requests) {
  ASSIGN_OR_RETURN(const auto cluster,
                   Cluster::Start({.model = options.model,
                                   .prefill_replicas = 0,
                                   .model_flags = options.model_flags,
                                   .node_flags = options.node_flags,
                                   .decode = {.flags = {"--no-enable-prefix-caching"}}}));
  std::vector<Answer> answers = GenerateInTurn(cluster->router(), requests);
  for (const Answer& answer : answers) RETURN_IF_ERROR(answer.status);
  return answers;
}

void ExpectSameBits(const Answer& actual, const Answer& reference) {
  EXPECT_OK(actual.status);
  EXPECT_FALSE(reference.logprob_bits.empty());
  EXPECT_EQ(actual.tokens, reference.tokens);
  EXPECT_EQ(actual.logprob_bits, reference.logprob_bits);
  EXPECT_EQ(actual.text, reference.text);
}

void ExpectSameBits(const std::vector<Answer>& actual, const std::vector<Answer>& reference) {
  ASSERT_EQ(actual.size(), reference.size());
  for (size_t i = 0; i < actual.size(); ++i) {
    SCOPED_TRACE(testing::Message() << "request " << i);
    ExpectSameBits(actual[i], reference[i]);
  }
}

}  // namespace baton
