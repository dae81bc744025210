// The ids that a client or its gateway may give a call, in HTTP headers or gRPC metadata.
#pragma once

#include <cstddef>
#include <string_view>

namespace baton {

inline constexpr char kRequestIdHeader[] = "x-request-id";
inline constexpr char kTraceHeader[] = "traceparent";
inline constexpr size_t kMaxRequestIdBytes = 128;

// Whether `id` is fit for headers and logs: 1 to kMaxRequestIdBytes visible ASCII characters.
bool IsRequestId(std::string_view id);

// The 32 hex digits of the trace id, or none unless `traceparent` is valid by W3C Trace Context.
std::string_view TraceIdOf(std::string_view traceparent);

}  // namespace baton
