#include "router/router_server.h"

#include <google/protobuf/util/json_util.h>

#include <algorithm>
#include <functional>
#include <iterator>
#include <thread>
#include <utility>

#include "base/http/http_server.h"
#include "base/http/probes.h"
#include "base/security/api_keys.h"
#include "base/security/tls_identity.h"
#include "base/status.h"
#include "metrics/registry.h"
#include "router/dispatcher.h"
#include "router/grpc_api.h"
#include "router/openai/error_json.h"
#include "router/openai/http_call.h"
#include "router/openai/model_routes.h"
#include "router/openai/routes.h"
#include "router/page/page.h"
#include "router/served_model.h"

namespace baton {
namespace {

// For the errors that end the last requests to reach their clients.
constexpr Duration kLastWords = std::chrono::milliseconds(250);

HttpResponse StatusResponse(const v1::GetStatusResponse& status) {
  google::protobuf::util::JsonPrintOptions options;
  options.always_print_fields_with_no_presence = true;
  options.preserve_proto_field_names = true;
  HttpResponse response = {.content_type = "application/json"};
  const absl::Status printed =
      google::protobuf::util::MessageToJsonString(status, &response.body, options);
  return printed.ok() ? response : ErrorResponse(absl::InternalError(printed.message()));
}

}  // namespace

struct RouterServer::Parts {
  Parts(ServedModel served, const RouterOptions& options)
      : model(std::move(served)),
        drain_timeout(options.drain_timeout),
        dispatcher(model, options, options.resolver, registry) {
    registry.DescribeBuild("router");
  }
  // First, so that clients hear why while the servers still stand.
  ~Parts() { dispatcher.Stop(); }

  std::vector<HttpRoute> Routes(const RouterOptions& options) {
    std::vector<HttpRoute> routes = GenerateRoutes(dispatcher, options.max_reply_bytes);
    std::ranges::move(ModelRoutes(dispatcher), std::back_inserter(routes));
    const std::vector<HttpRoute> probes = ProbeRoutes({
        .healthy = [] { return true; },
        .ready = [this] { return dispatcher.status()->ready(); },
        .metrics = [this] { return registry.Render(); },
    });
    routes.insert(routes.end(), probes.begin(), probes.end());
    routes.push_back(GetRoute("/status", [this] { return StatusResponse(*dispatcher.status()); }));
    routes.push_back(PageRoute());
    return routes;
  }

  const ServedModel model;
  const Duration drain_timeout;
  MetricRegistry registry;
  const CallLedger ledger{registry};
  Dispatcher dispatcher;
  std::unique_ptr<GrpcApi> grpc;
  std::unique_ptr<HttpServer> http;
};

absl::StatusOr<std::unique_ptr<RouterServer>> RouterServer::Start(const RouterOptions& options) {
  if (options.decode.empty()) {
    return absl::InvalidArgumentError("--decode needs the address of at least one node");
  }
  ASSIGN_OR_RETURN(const auto api_keys, ApiKeys::Load(options.api_keys));
  ASSIGN_OR_RETURN(const auto tls, TlsIdentity::Load(options.tls));
  ASSIGN_OR_RETURN(ServedModel model, ServedModel::Load(options));
  auto parts = std::make_unique<Parts>(std::move(model), options);
  ASSIGN_OR_RETURN(
      parts->http,
      HttpServer::Start(options.host, options.port, parts->Routes(options),
                        {.max_unsent_bytes = options.max_unsent_bytes,
                         .api_keys = api_keys,
                         .tls = tls,
                         .refusal = RefusalResponse,
                         .observe = std::bind_front(OpenHttpCall, std::cref(parts->ledger))}));
  ASSIGN_OR_RETURN(
      parts->grpc,
      GrpcApi::Start(
          options.host, options.grpc_port,
          {options.max_unsent_bytes, options.max_reply_bytes, options.unread_timeout},
          {.api_keys = api_keys, .tls = tls, .max_connection_age = options.grpc_max_connection_age},
          parts->dispatcher, parts->ledger));
  parts->dispatcher.Start([&grpc = *parts->grpc](bool ready) { grpc.SetServing(ready); });
  return std::unique_ptr<RouterServer>(new RouterServer(std::move(parts)));
}

RouterServer::RouterServer(std::unique_ptr<Parts> parts) : parts_(std::move(parts)) {}

RouterServer::~RouterServer() = default;

void RouterServer::Drain() {
  const Deadline limit = Instant::Now().steady + parts_->drain_timeout + kLastWords;
  parts_->http->StopKeepAlive();
  parts_->dispatcher.Drain();
  while (parts_->http->open_answers() + parts_->grpc->open_calls() > 0 &&
         Instant::Now().steady < limit) {
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
}

bool RouterServer::ready() const { return parts_->dispatcher.status()->ready(); }

bool RouterServer::all_nodes_up() const {
  const auto status = parts_->dispatcher.status();
  return std::ranges::all_of(
      status->nodes(), [](const v1::NodeInfo& node) { return node.state() == v1::NODE_STATE_UP; });
}

int RouterServer::port() const { return parts_->http->port(); }

int RouterServer::grpc_port() const { return parts_->grpc->port(); }

}  // namespace baton
