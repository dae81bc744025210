#include "router/page/page.h"

#include <openssl/sha.h>

#include <string>
#include <string_view>

#include "absl/log/check.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "base/http/probes.h"

namespace baton {
namespace {

constexpr std::string_view kPage =
#include "router/page/page_html.inc"
    ;

// The source expression that allows the page's one element `tag`, and no other of its kind.
std::string HashSource(std::string_view tag) {
  const std::string open = absl::StrCat("<", tag, ">");
  const size_t begin = kPage.find(open);
  const size_t end = kPage.find(absl::StrCat("</", tag, ">"));
  CHECK(begin < end && end != std::string_view::npos) << "the page has no " << open;
  const std::string_view text = kPage.substr(0, end).substr(begin + open.size());
  std::string digest(SHA256_DIGEST_LENGTH, 0);
  SHA256(reinterpret_cast<const unsigned char*>(text.data()), text.size(),
         reinterpret_cast<unsigned char*>(digest.data()));
  return absl::StrCat("'sha256-", absl::Base64Escape(digest), "'");
}

std::string ContentSecurityPolicy() {
  // With Trusted Types required and no policy allowed, the browser refuses to parse any string as
  // markup. The only image is the empty icon.
  return absl::StrCat("default-src 'none'; script-src ", HashSource("script"), "; style-src ",
                      HashSource("style"),
                      "; connect-src 'self'; img-src data:; base-uri 'none'; form-action 'none'; "
                      "frame-ancestors 'none'; require-trusted-types-for 'script'; "
                      "trusted-types 'none'");
}

}  // namespace

HttpRoute PageRoute() {
  HttpRoute route = GetRoute("/", [policy = ContentSecurityPolicy()] {
    return HttpResponse{.content_type = "text/html; charset=utf-8",
                        .body = std::string(kPage),
                        .headers = {{"Content-Security-Policy", policy},
                                    {"X-Content-Type-Options", "nosniff"},
                                    {"Cache-Control", "no-cache"}}};
  });
  route.access = HttpAccess::kNoKey;
  return route;
}

}  // namespace baton
