// One request, and the judge of what it receives: REF's tokens, each once and in order, then one
// end, which is an error only if the run gives cause for that error.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "router/prepared_request.h"
#include "tests/simulator/model.h"
#include "tests/simulator/program.h"

namespace baton::sim {

// What the router was doing when it ended a request.
struct RouterState {
  bool draining = false;
  bool has_been_ready = false;
};

class Client {
 public:
  // A probe is sent when all has healed. It is small, and nothing excuses its failure.
  Client(Environment& env, PreparedRequest request, bool is_probe);

  const PreparedRequest& request() const { return request_; }
  bool ended() const { return ended_; }

  void OnResponse(const v1::GenerateResponse& response);
  void OnEnd(const absl::Status& status, RouterState router);
  void HangUp() { hung_up_ = true; }
  // Its router is dead, which ends the stream by itself.
  void Abandon() { ended_ = true; }

 private:
  void CheckScore(const v1::Logprob& score);
  void CheckToken(TokenId token, float logprob);
  bool Allows(TokenId token) const;
  void NoteVariant(Variant variant);
  void Advance(TokenId token);
  void CheckLastResponse(const v1::GenerateResponse& response);
  void CheckRecord(const v1::RequestMetrics& record);
  void CountPaths(const v1::RequestMetrics& record);
  bool Excuses(absl::StatusCode code, RouterState router) const;
  void Require(bool holds, std::string_view otherwise) const;

  Environment& env_;
  const PreparedRequest request_;
  const bool is_probe_;
  const int max_tokens_;
  const Time sent_;
  std::vector<Reference> references_;       // [variants that the cluster may have]
  std::vector<std::vector<float>> scores_;  // [variants][prompt tokens], under echo.
  std::optional<Variant> variant_;          // Of the last token or score.
  bool changed_numerics_ = false;
  int scored_ = 0;
  int tokens_ = 0;
  std::string expected_text_;
  std::string text_;
  v1::FinishReason expected_finish_ = v1::FINISH_REASON_UNSPECIFIED;
  bool finished_ = false;
  bool hung_up_ = false;
  bool ended_ = false;
};

}  // namespace baton::sim
