// Turns the bytes of one HTTP request into its parts. Knows no socket.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/http/http_server.h"

namespace baton {

struct ParsedRequest {
  enum class Progress { kInHeader, kInBody, kComplete, kRefused };

  // The first header of that name, in any case. Empty if there is none.
  std::string_view Header(std::string_view name) const;

  Progress progress = Progress::kInHeader;
  // Set once the header is whole.
  std::string method;
  std::string path;
  std::vector<std::pair<std::string, std::string>> headers;
  bool has_body = false;
  bool http_1_1 = true;
  bool keep_alive = false;
  bool expects_continue = false;
  // Set if kComplete.
  std::string body;
  // Set if kRefused.
  HttpResponse refusal;
};

class RequestParser {
 public:
  explicit RequestParser(const HttpOptions& options);
  ~RequestParser();

  // Removes what it can use from the front of `input`, up to the end of the request. Not again
  // after kComplete or kRefused.
  ParsedRequest& Feed(std::string& input);
  // Makes the request kRefused.
  void Refuse(int status, const std::string& message);

 private:
  struct Beast;

  void ReadHeader();

  const HttpOptions& options_;
  std::unique_ptr<Beast> beast_;
  ParsedRequest request_;
};

// The status line, with its line end.
std::string StatusLine(int status);

}  // namespace baton
