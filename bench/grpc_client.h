#pragma once

#include <memory>

#include "bench/client.h"
#include "bench/options.h"

namespace baton::bench {

// Streams baton.v1.Inference/Generate from `options.address`, over one connection.
std::unique_ptr<Client> MakeGrpcClient(ClientOptions options);

}  // namespace baton::bench
