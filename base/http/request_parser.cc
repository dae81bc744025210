#include "base/http/request_parser.h"

#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/string_body.hpp>
#include <string_view>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "base/percent.h"

namespace baton {

namespace http = boost::beast::http;

std::string_view ParsedRequest::Header(std::string_view name) const {
  for (const auto& [given, value] : headers) {
    if (absl::EqualsIgnoreCase(given, name)) return value;
  }
  return "";
}

struct RequestParser::Beast : http::request_parser<http::string_body> {};

RequestParser::RequestParser(const HttpOptions& options)
    : options_(options), beast_(std::make_unique<Beast>()) {
  beast_->header_limit(options.max_header_bytes);
  beast_->body_limit(options.max_body_bytes);
}

RequestParser::~RequestParser() = default;

ParsedRequest& RequestParser::Feed(std::string& input) {
  boost::system::error_code error;
  size_t used = 0;
  while (used < input.size() && !error && !beast_->is_done()) {
    used += beast_->put(boost::asio::buffer(input) + used, error);
  }
  input.erase(0, used);
  // Beast has all of a header that announces too large a body, but does not call it done.
  const bool has_header = beast_->is_header_done() || error == http::error::body_limit;
  if (request_.progress == ParsedRequest::Progress::kInHeader && has_header) ReadHeader();
  // Beast has no limit of its own on the line that begins a chunk.
  const bool endless = error == http::error::need_more && input.size() > options_.max_header_bytes;
  if (error == http::error::header_limit || endless) {
    Refuse(431, absl::StrCat("the header is larger than ", options_.max_header_bytes, " bytes"));
  } else if (error == http::error::body_limit) {
    Refuse(413, absl::StrCat("the body is larger than ", options_.max_body_bytes, " bytes"));
  } else if (error && error != http::error::need_more) {
    Refuse(400, absl::StrCat("not an HTTP/1.1 request: ", error.message()));
  } else if (beast_->is_done()) {
    request_.body = std::move(beast_->get().body());
    request_.progress = ParsedRequest::Progress::kComplete;
  }
  return request_;
}

void RequestParser::ReadHeader() {
  const auto& header = beast_->get();
  const std::string_view target = header.target();
  request_.progress = ParsedRequest::Progress::kInBody;
  request_.method = header.method_string();
  request_.path = PercentDecoded(target.substr(0, target.find('?')));
  for (const auto& field : header)
    request_.headers.emplace_back(field.name_string(), field.value());
  request_.has_body =
      !beast_->is_header_done() || beast_->chunked() || beast_->content_length().value_or(0) > 0;
  request_.http_1_1 = header.version() >= 11;
  request_.keep_alive = request_.http_1_1 && header.keep_alive();
  request_.expects_continue =
      request_.http_1_1 && absl::EqualsIgnoreCase(header[http::field::expect], "100-continue");
}

void RequestParser::Refuse(int status, const std::string& message) {
  request_.progress = ParsedRequest::Progress::kRefused;
  request_.keep_alive = false;  // Where the next request would begin is unknown.
  request_.refusal = options_.refusal(status, message);
  if (status == 401) request_.refusal.headers.emplace_back("WWW-Authenticate", "Bearer");
}

std::string StatusLine(int status) {
  const std::string_view reason = http::obsolete_reason(http::int_to_status(status));
  return absl::StrCat("HTTP/1.1 ", status, " ", reason, "\r\n");
}

}  // namespace baton
