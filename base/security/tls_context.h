#pragma once

#include <memory>

#include "absl/status/statusor.h"
#include "base/security/tls_identity.h"

namespace baton {

// Makes the checks that TlsIdentity::Load() describes. `files` only gives errors their names.
absl::StatusOr<std::shared_ptr<ssl_ctx_st>> MakeServerContext(const TlsFiles& files,
                                                              const TlsTexts& texts);

}  // namespace baton
