#include "metrics/json_log.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <optional>
#include <string>
#include <thread>

#include "absl/log/check.h"
#include "base/testing.h"
#include "metrics/request_log.h"

namespace baton {
namespace {

using testing::EndsWith;
using testing::HasSubstr;
using testing::Not;

// The process's log goes to a pipe that nobody reads until Finish().
class JsonLogTest : public testing::Test {
 protected:
  JsonLogTest() {
    CHECK_EQ(pipe(pipe_.data()), 0);
    CHECK_EQ(fcntl(pipe_[1], F_SETFL, O_NONBLOCK), 0);
    JsonLog::Install(&log_.emplace("me", pipe_[1]));
  }

  std::string Finish() {
    std::string text;
    std::thread reader([&] {
      std::array<char, 4096> buffer;
      for (ssize_t size = 0; (size = read(pipe_[0], buffer.data(), buffer.size())) > 0;) {
        text.append(buffer.data(), size);
      }
    });
    JsonLog::Install(nullptr);
    log_.reset();
    close(pipe_[1]);
    reader.join();
    close(pipe_[0]);
    return text;
  }

  void LogRequest(const absl::Status& status) const {
    requests_.Write({"id", "", status, 0.5}, [](JsonObject& line) { line.Count("n", 2); });
  }

  std::array<int, 2> pipe_{};
  std::optional<JsonLog> log_;
  MetricRegistry registry_;
  RequestLog requests_{registry_};
};

TEST_F(JsonLogTest, AnyMessageStaysOneLineOfJson) {
  JsonLog::Installed()->Write(absl::LogSeverity::kError, "a\n\"\x1b\xff");
  EXPECT_THAT(Finish(), EndsWith(R"(Z","level":"error","process":"me","message":"a\n\"\u001b)"
                                 "\uFFFD\"}\n"));
}

TEST_F(JsonLogTest, ARequestsLineQuotesOnlyErrorsThatCannotQuoteTheRequest) {
  LogRequest(absl::UnavailableError("no node"));
  LogRequest(absl::InvalidArgumentError("secret"));
  LogRequest(absl::NotFoundError("secret"));
  const std::string text = Finish();
  EXPECT_THAT(text, HasSubstr(R"("level":"warning","process":"me","message":"request",)"
                              R"("request_id":"id","status":"unavailable","error":"no node",)"
                              R"("seconds":0.5,"n":2})"));
  EXPECT_THAT(text, Not(HasSubstr("secret")));
}

TEST_F(JsonLogTest, WithNoReaderNobodyWaitsAndEachRequestIsWrittenOrCounted) {
  constexpr int kRequests = 2 * JsonLog::kMaxWaiting;
  for (int i = 0; i < kRequests; ++i) LogRequest(absl::OkStatus());
  EXPECT_TRUE(JsonLog::Installed()->Write(absl::LogSeverity::kInfo, "last words"));
  JsonLog::Installed()->Flush();
  const double dropped = registry_.Counter("baton_log_dropped_lines_total", "").Value();
  const std::string text = Finish();
  EXPECT_GT(dropped, 0);
  EXPECT_EQ(std::ranges::count(text, '\n') + dropped, kRequests + 1);
  EXPECT_THAT(text, EndsWith("last words\"}\n"));
}

}  // namespace
}  // namespace baton
