// What tests that disturb a cluster share: models, and streams that are open while they do it.
#pragma once

#include <atomic>
#include <string>
#include <thread>
#include <vector>

#include "base/files/temp_folder.h"
#include "tests/client.h"

namespace baton {

// One router, prefill node and decode node on the `llama` fixture.
ClusterOptions Tiny();

// Copies that fixture into `folder`, with `value` for `field` of its config. Returns the path.
std::string EditedModel(const TempFolder& folder, const std::string& field, int value);
// With 65,536 positions, or 4,096 blocks. A reply that fills them takes minutes.
std::string LongContextModel(const TempFolder& folder);

// Requests that run in the background, each on a thread of its own.
class OpenStreams {
 public:
  // Eight whose replies take seconds, and their REF on Tiny().
  static const std::vector<v1::GenerateRequest>& LongRequests();
  static const std::vector<Answer>& LongReference();

  OpenStreams(const TestServer& router, const std::vector<v1::GenerateRequest>& requests);
  // Hangs up, each stream at its next token.
  ~OpenStreams() { hang_up_ = true; }

  // Until each has a token or has ended.
  void WaitForTokens() const;
  // Waits for them all to end.
  std::vector<Answer> Finish();

 private:
  std::vector<Answer> answers_;
  std::atomic<size_t> begun_ = 0;
  std::atomic<bool> hang_up_ = false;
  std::vector<std::jthread> threads_;
};

// The sum of their records' `migrations`.
int Migrations(const std::vector<Answer>& answers);

// Repeats `request` until a prefill node serves it, and expects every answer to equal `reference`.
void ExpectHandoffsResume(const TestServer& router, const v1::GenerateRequest& request,
                          const Answer& reference);

}  // namespace baton
