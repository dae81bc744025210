// How Baton's own clients reach a router.
#pragma once

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "base/security/options.h"

namespace grpc {
class Channel;
class Status;
}  // namespace grpc

namespace baton {

// Every call on the channel carries the key. An error is about a file of `access`.
absl::StatusOr<std::shared_ptr<grpc::Channel>> DialRouter(const std::string& address,
                                                          const RouterAccess& access);

// The status of such a call, with the flags to look at if `access` may be its cause.
absl::Status WithAccessHint(const grpc::Status& status, const RouterAccess& access);

}  // namespace baton
