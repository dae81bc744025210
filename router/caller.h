// What the gRPC and HTTP skins give to the one request path.
#pragma once

#include <cstdint>
#include <span>

#include "absl/status/statusor.h"
#include "base/types.h"
#include "baton/v1/inference.pb.h"

namespace baton {

// Names a request inside this process.
using RequestId = uint64_t;

// The client's side of one request.
class Caller {
 public:
  virtual ~Caller() = default;

  // On a worker thread, at most once each, before any OnResponse(). Parsing belongs here, so that a
  // large request holds up no other. OnEnd() may run meanwhile.
  virtual absl::StatusOr<v1::GenerateRequest> TakeRequest() = 0;
  // The limit for a request that gives none, if the context has room for it. 0 is no limit.
  virtual int DefaultMaxTokens() const { return 0; }
  virtual void SetPrompts(std::span<const std::span<const TokenId>> /*prompts*/, int /*n*/) {}

  // On the loop's thread, so they must not block. OnEnd() comes last.
  // False gives the request up, although some responses may yet follow.
  virtual bool OnResponse(v1::GenerateResponse response) = 0;
  virtual void OnEnd(const absl::Status& status) = 0;
};

}  // namespace baton
