// The public gRPC API as tests use it, and their one oracle: REF.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "baton/v1/inference.pb.h"
#include "tests/harness/cluster.h"

namespace grpc {
class Channel;
}

namespace baton {

// A whole stream, joined.
struct Answer {
  absl::Status status;
  std::string text;
  std::vector<int32_t> tokens;
  // For each token, its logprob's bits, then the id and the bits of each alternative.
  std::vector<uint32_t> logprob_bits;
  v1::GenerateResponse last;
};

// Hangs up if `on_response` returns false. Thread-safe.
Answer Generate(const TestServer& router, const v1::GenerateRequest& request,
                const std::function<bool(const v1::GenerateResponse&)>& on_response = nullptr);
// The same on a connection that outlives the call.
Answer Generate(const std::shared_ptr<grpc::Channel>& router, const v1::GenerateRequest& request,
                const std::function<bool(const v1::GenerateResponse&)>& on_response = nullptr);

// Each on a thread of its own.
std::vector<Answer> GenerateTogether(const TestServer& router,
                                     const std::vector<v1::GenerateRequest>& requests);
std::vector<Answer> GenerateInTurn(const TestServer& router,
                                   const std::vector<v1::GenerateRequest>& requests);

// A prompt of random ids below 256 that ignores EOS and asks for logprobs and metrics. `variant`
// chooses the ids and the sampling: even ones are greedy, and odd ones seeded with various filters
// and penalties.
v1::GenerateRequest MixedRequest(int variant, int prompt_tokens, int max_tokens);

// REF: each request alone, on one node with no prefix cache. Of `options`, only the model and the
// flags for all nodes count.
absl::StatusOr<std::vector<Answer>> Reference(const ClusterOptions& options,
                                              const std::vector<v1::GenerateRequest>& requests);

void ExpectSameBits(const Answer& actual, const Answer& reference);
void ExpectSameBits(const std::vector<Answer>& actual, const std::vector<Answer>& reference);

}  // namespace baton
