#include "bench/openai_client.h"

#include <algorithm>
#include <chrono>
#include <map>
#include <utility>

#include "absl/log/check.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "base/http/certificates.h"
#include "base/security/api_keys.h"
#include "base/status.h"
#include "bench/curl_loop.h"
#include "bench/openai_wire.h"

namespace baton::bench {
namespace {

using Clock = std::chrono::steady_clock;

constexpr Duration kModelsTimeout = std::chrono::seconds(20);
constexpr size_t kMaxWholeBodyBytes = 1 << 20;

// OpenAI's own clients take a base that ends in /v1, and vLLM's benchmark one that does not.
std::string ApiRoot(std::string_view url) {
  while (url.ends_with('/')) url.remove_suffix(1);
  return absl::StrCat(absl::StripSuffix(url, "/v1"), "/v1");
}

// One HTTP request.
class Transfer {
 public:
  Transfer(const std::string& url, Duration timeout, const curl_slist* headers,
           const Certificates& certificates) {
    CHECK(curl_ != nullptr);
    Set(CURLOPT_URL, url.c_str());
    Set(CURLOPT_PROTOCOLS_STR, "http,https");
    Set(CURLOPT_PROXY, "");
    // HTTP/2 would queue streams behind the server's limit for one connection.
    Set(CURLOPT_HTTP_VERSION, long{CURL_HTTP_VERSION_1_1});
    // llama.cpp closes a connection just after its stream, and the next request on it would fail.
    Set(CURLOPT_FRESH_CONNECT, 1L);
    Set(CURLOPT_FORBID_REUSE, 1L);
    Set(CURLOPT_HTTPHEADER, headers);
    Set(CURLOPT_NOSIGNAL, 1L);
    Set(CURLOPT_TIMEOUT_MS, long{std::chrono::ceil<std::chrono::milliseconds>(timeout).count()});
    Set(CURLOPT_WRITEFUNCTION, OnBytes);
    Set(CURLOPT_WRITEDATA, this);
    if (!certificates.file.empty()) Set(CURLOPT_CAINFO, certificates.file.c_str());
    Set(CURLOPT_CAPATH, certificates.folder.empty() ? nullptr : certificates.folder.c_str());
  }
  Transfer(const Transfer&) = delete;
  Transfer& operator=(const Transfer&) = delete;
  ~Transfer() { curl_easy_cleanup(curl_); }

  CURL* curl() const { return curl_; }
  // Empty for a stream.
  const std::string& body() const { return body_; }

  // Makes this a POST whose answer is a stream.
  void Post(int id, const std::string& body) {
    Set(CURLOPT_COPYPOSTFIELDS, body.c_str());
    reader_.emplace();
    reply_ = {.id = id, .sent = Clock::now()};
  }

  Reply Finish(CURLcode code) {
    reply_.ended = Clock::now();
    reply_.error = Cause(code);
    return std::move(reply_);
  }

 private:
  template <typename T>
  void Set(CURLoption option, T value) {
    curl_easy_setopt(curl_, option, value);
  }

  long Info(CURLINFO name) const {
    long value = 0;
    curl_easy_getinfo(curl_, name, &value);
    return value;
  }

  static size_t OnBytes(char* bytes, size_t /*one*/, size_t size, void* self) {
    return static_cast<Transfer*>(self)->Take({bytes, size}) ? size : CURL_WRITEFUNC_ERROR;
  }

  bool Take(std::string_view bytes) {
    if (reader_ && Info(CURLINFO_RESPONSE_CODE) == 200) {
      stream_status_ = reader_->Feed(bytes, Clock::now(), reply_);
      return stream_status_.ok();
    }
    body_.append(bytes);
    return body_.size() <= kMaxWholeBodyBytes;
  }

  // Empty for success. It leaves out libcurl's details, so that equal causes have equal words.
  std::string Cause(CURLcode code) {
    if (const long status = Info(CURLINFO_RESPONSE_CODE); status > 200) {
      return absl::StrCat("HTTP ", status, body_.empty() ? "" : ": ", ErrorMessage(body_));
    }
    if (code == CURLE_OK && reader_) stream_status_ = reader_->Finish(reply_.ended, reply_);
    if (code == CURLE_OK || !stream_status_.ok()) return std::string(stream_status_.message());
    if (code == CURLE_OPERATION_TIMEDOUT) return "timed out";
    if (code == CURLE_PARTIAL_FILE) return "the connection closed before the reply's end";
    const int os_error = Info(CURLINFO_OS_ERRNO);
    if (os_error == 0) return curl_easy_strerror(code);
    return std::string(absl::ErrnoToStatus(os_error, curl_easy_strerror(code)).message());
  }

  CURL* const curl_ = curl_easy_init();
  std::optional<StreamReader> reader_;
  absl::Status stream_status_;
  std::string body_;
  Reply reply_;
};

class OpenAiClient final : public Client {
 public:
  explicit OpenAiClient(ClientOptions options) : options_(std::move(options)) {}

  absl::StatusOr<ServerInfo> Connect() override {
    ASSIGN_OR_RETURN(api_key_, FirstKey(options_.access.key));
    if (!std::ranges::all_of(api_key_, absl::ascii_isgraph)) {
      return absl::InvalidArgumentError("the API key may hold only visible ASCII characters");
    }
    RETURN_IF_ERROR(RequestBody({std::string()}, options_).status());
    AddHeader("Content-Type: application/json");
    AddHeader("User-Agent: baton");
    AddHeader("Connection: close");
    AddHeader("Expect:");  // Or libcurl would wait for leave to send a long prompt.
    if (!api_key_.empty()) AddHeader("Authorization: Bearer " + api_key_);

    const std::string url = root_ + "/models";
    Transfer transfer(url, kModelsTimeout, headers_.get(), certificates_);
    loop_.Add(transfer.curl());
    const CURLcode code = loop_.Run(Deadline::max()).front().code;
    const Reply reply = Finish(transfer, code);
    const absl::StatusOr<ServerInfo> info = reply.error.empty()
                                                ? ParseModels(transfer.body(), options_.model)
                                                : absl::UnavailableError(reply.error);
    // Not every server lists the names that it takes.
    if (!info.ok() && code == CURLE_OK && !options_.model.empty())
      return ServerInfo{options_.model};
    RETURN_IF_ERROR(Annotate(info.status(), url));
    options_.model = info->model;
    return *info;
  }

  void Send(int id, const Request& request) override {
    const char* path = options_.protocol == Protocol::kChat ? "/chat/completions" : "/completions";
    auto transfer = std::make_unique<Transfer>(root_ + path, options_.request_timeout,
                                               headers_.get(), certificates_);
    transfer->Post(id, RequestBody(request, options_).value());  // Connect() has tried it.
    CURL* const curl = transfer->curl();
    open_.emplace(curl, std::move(transfer));
    loop_.Add(curl);
  }

  std::vector<Reply> Wait(Deadline until) override {
    std::vector<Reply> replies;
    for (const CurlLoop::Ended& ended : loop_.Run(until)) {
      const auto entry = open_.extract(ended.transfer);
      replies.push_back(Finish(*entry.mapped(), ended.code));
    }
    return replies;
  }

 private:
  void AddHeader(const std::string& line) {
    headers_.reset(curl_slist_append(headers_.release(), line.c_str()));
  }

  // A server that refuses a key may quote it. One as short as "EMPTY" or "x" is no secret, and
  // would match other words.
  Reply Finish(Transfer& transfer, CURLcode code) const {
    Reply reply = transfer.Finish(code);
    if (api_key_.size() > 5) absl::StrReplaceAll({{api_key_, "***"}}, &reply.error);
    return reply;
  }

  ClientOptions options_;
  const std::string root_ = ApiRoot(options_.base_url);
  std::string api_key_;
  const Certificates certificates_ = options_.access.ca_file.empty()
                                         ? Certificates::FromEnvironment()
                                         : Certificates{.file = options_.access.ca_file};
  std::unique_ptr<curl_slist, void (*)(curl_slist*)> headers_{nullptr, curl_slist_free_all};
  CurlLoop loop_;
  std::map<CURL*, std::unique_ptr<Transfer>> open_;
};

}  // namespace

std::unique_ptr<Client> MakeOpenAiClient(ClientOptions options) {
  return std::make_unique<OpenAiClient>(std::move(options));
}

}  // namespace baton::bench
