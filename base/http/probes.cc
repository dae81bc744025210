#include "base/http/probes.h"

#include <memory>
#include <utility>

namespace baton {
namespace {

HttpRoute Check(const std::string& path, const std::string& word, std::function<bool()> holds) {
  return GetRoute(
      path,
      [word, holds = std::move(holds)] {
        return holds() ? HttpResponse{.body = word + "\n"}
                       : HttpResponse{.status = 503, .body = "not " + word + "\n"};
      },
      HttpAccess::kProbe);
}

}  // namespace

HttpRoute GetRoute(std::string path, std::function<HttpResponse()> answer, HttpAccess access) {
  return {.method = "GET",
          .path = std::move(path),
          .handler =
              [answer = std::move(answer)](const std::string& /*body*/,
                                           const std::shared_ptr<HttpResponder>& responder) {
                responder->Respond(answer());
              },
          .access = access};
}

std::vector<HttpRoute> ProbeRoutes(Probes probes) {
  std::vector<HttpRoute> routes = {
      Check("/health", "healthy", std::move(probes.healthy)),
      Check("/ready", "ready", std::move(probes.ready)),
      GetRoute(
          "/metrics",
          [render = std::move(probes.metrics)] {
            return HttpResponse{.content_type = "text/plain; version=0.0.4; charset=utf-8",
                                .body = render()};
          },
          HttpAccess::kProbe),
  };
  if (probes.accepted) routes.push_back(Check("/accepted", "accepted", std::move(probes.accepted)));
  return routes;
}

}  // namespace baton
