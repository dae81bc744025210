#pragma once

#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "baton/internal/v1/fingerprint.pb.h"

namespace baton {

namespace wire = internal::v1;

// The fingerprint's "protocol". Raise it when a peer of the previous version would misread this
// one.
inline constexpr std::string_view kProtocolVersion = "4";

// FAILED_PRECONDITION, naming the first field that differs and both values, unless the two are
// equal.
absl::Status CheckSameFingerprint(const wire::Fingerprint& ours, const wire::Fingerprint& theirs);

// The same for two nodes that would exchange KV. Numerics do not count if both nodes allow that.
absl::Status CheckMayPair(const wire::Fingerprint& ours, const wire::Fingerprint& theirs);

// Equal for fingerprints whose numerics are.
std::string NumericsId(const wire::Fingerprint& fingerprint);

}  // namespace baton
