// Whole benchmarks against mock servers on loopback.
#include "bench/benchmark.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cstdlib>
#include <future>
#include <map>
#include <nlohmann/json.hpp>
#include <sstream>

#include "base/files/file.h"
#include "base/files/json_file.h"
#include "base/files/temp_folder.h"
#include "base/http/http_server.h"
#include "base/testing.h"
#include "bench/openai_client.h"
#include "bench/printable.h"
#include "bench/progress_bar.h"

namespace baton::bench {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;
using Json = nlohmann::json;
using Responder = std::shared_ptr<HttpResponder>;

constexpr auto kAborted = absl::StatusCode::kAborted;
constexpr char kToken[] = "data: {\"choices\": [{\"text\": \"\xC3\xA9\"}]}\r\n\r\n";

// Two chunks that the usage calls three tokens, in pieces of seven bytes.
void Stream(const Responder& responder) {
  const std::string events = absl::StrCat(
      kToken, kToken, R"(data: {"choices": [{"text": "", "finish_reason": "length"}],)",
      R"( "usage": {"prompt_tokens": 5, "completion_tokens": 3}})", "\n\n");
  responder->BeginStream("text/event-stream");
  for (size_t at = 0; at < events.size(); at += 7) responder->Write(events.substr(at, 7));
  responder->EndStream();
}

class Benchmark : public testing::Test {
 protected:
  // `answer` runs on the server's thread, and gets each request's number, from 0.
  absl::Status RunAgainst(const std::function<void(int, const Responder&)>& answer) {
    int count = 0;
    const auto models = [&](const std::string& /*body*/, const Responder& responder) {
      responder->Respond({.body = R"({"data": [{"id": "<b>&\u001b[2J"}]})"});
    };
    const auto complete = [&](const std::string& /*body*/, const Responder& responder) {
      answer(count++, responder);
    };
    ASSIGN_OR_RETURN(const auto server, HttpServer::Start("127.0.0.1", 0,
                                                          {{"GET", "/v1/models", models},
                                                           {"POST", "/v1/completions", complete}}));
    options_.client.base_url = absl::StrCat("http://127.0.0.1:", server->port(), "/v1/");
    options_.result_path = folder_ / "result.json";
    return RunBenchmark(options_, *MakeOpenAiClient(options_.client),
                        {text_, stderr, interrupted_});
  }

  Json Result(int run = 0) const { return ReadJsonFile(options_.result_path).value()["runs"][run]; }

  const TempFolder folder_;
  Options options_ = {.workload = {.input_len = 5, .output_len = 3}, .num_warmups = 0};
  std::ostringstream text_;
  std::atomic<bool> interrupted_ = false;
  std::vector<Responder> held_;
};

TEST_F(Benchmark, KeepsJustTheAskedNumberOfStreamsOpen) {
  constexpr int kStreams = 300;
  options_.max_concurrencies = {kStreams};
  options_.num_prompts = 2 * kStreams;
  options_.save_detailed = true;
  options_.client.request_timeout = std::chrono::seconds(60);
  // It answers nothing until all are open.
  ASSERT_OK(RunAgainst([&](int /*number*/, const Responder& responder) {
    held_.push_back(responder);
    if (held_.size() < kStreams) return;
    for (const Responder& each : std::exchange(held_, {})) Stream(each);
  }));
  Json run = Result();
  EXPECT_EQ(run["completed"], 600);
  EXPECT_EQ(run["total_input_tokens"], 3000);
  EXPECT_EQ(run["total_output_tokens"], 1800);
  EXPECT_EQ(run["requests"][599]["chunks_ms"].size(), 2);
  std::map<double, int> changes;
  for (const Json& request : run["requests"]) {
    ++changes[request["sent_ms"].get<double>()];
    --changes[request["ended_ms"].get<double>()];
  }
  int open = 0;
  for (const auto& [time, change] : changes) {
    open += change;
    ASSERT_LE(open, kStreams);
  }
}

TEST_F(Benchmark, SendsNoRequestBeforeItsTime) {
  options_.request_rates = {100};
  options_.num_prompts = 11;
  std::vector<Deadline> arrivals = {std::chrono::steady_clock::now()};
  ASSERT_OK(RunAgainst([&](int /*number*/, const Responder& responder) {
    arrivals.push_back(std::chrono::steady_clock::now());
    Stream(responder);
  }));
  EXPECT_GE(ToSeconds(arrivals.back() - arrivals.front()), 0.1);
  EXPECT_GE(Result()["median_send_delay_ms"].get<double>(), 0);
}

TEST_F(Benchmark, CountsEachFailureUnderItsCause) {
  options_.max_concurrencies = {1};
  options_.num_prompts = 6;
  const absl::Status status = RunAgainst([](int number, const Responder& responder) {
    if (number == 0) return Stream(responder);
    if (number <= 2) {
      return responder->Respond({.status = 429, .body = R"({"error": {"message": "a\u001b\nb"}})"});
    }
    if (number == 3) return responder->Respond({.body = R"({"choices": []})"});
    responder->BeginStream("text/event-stream");
    responder->Write(kToken);
    if (number == 4) responder->Write("data: {\"error\": {\"message\": \"node lost\"}}\n\n");
    responder->EndStream();
  });
  EXPECT_THAT(status, IsError(kAborted, "5 of 6 requests failed"));
  EXPECT_THAT(text_.str(), AllOf(HasSubstr("1 completed, 5 failed, 5 prompt and 3 output tokens"),
                                 HasSubstr("2 failed: HTTP 429: a  b\n"),
                                 HasSubstr("1 failed: the reply is not a stream of events"),
                                 HasSubstr("1 failed: error in the stream: node lost"),
                                 HasSubstr("1 failed: the stream ended with no finish_reason")));
  EXPECT_EQ(Result()["failures"][0], Json({{"cause", "HTTP 429: a  b"}, {"count", 2}}));
}

TEST_F(Benchmark, GivesUpOnASilentServerDuringTheWarmUp) {
  options_.num_warmups = 1;
  options_.client.request_timeout = std::chrono::milliseconds(50);
  EXPECT_THAT(RunAgainst([&](int /*number*/, const Responder& each) { held_.push_back(each); }),
              IsError(kAborted, "the warm-up failed: timed out"));
}

TEST_F(Benchmark, AnInterruptionKeepsTheResultsSoFar) {
  options_.max_concurrencies = {1, 2};
  const absl::Status status = RunAgainst([&](int number, const Responder& responder) {
    if (number < 2) return Stream(responder);
    held_.push_back(responder);
    interrupted_ = true;
  });
  EXPECT_THAT(status, IsError(absl::StatusCode::kCancelled, "interrupted"));
  EXPECT_EQ(Result()["completed"], 2);
  EXPECT_EQ(Result()["failures"][0], Json({{"cause", "interrupted"}, {"count", 1}}));
  EXPECT_TRUE(Result(1).is_null());
}

TEST_F(Benchmark, PlotsASweepAndKeepsTextAsText) {
  options_.max_concurrencies = {1, 2};
  options_.num_warmups = 2;
  options_.label = "</text>\xFF";
  options_.plot_path = folder_ / "plot.svg";
  const absl::Status status = RunAgainst([](int number, const Responder& responder) {
    number < 25 ? Stream(responder) : responder->Respond({.status = 500});
  });
  EXPECT_THAT(status, IsError(kAborted, "1 of 24 requests failed"));
  EXPECT_EQ(Result(0)["steady_state"]["completed"], 6);
  EXPECT_EQ(Result(1)["completed"], 15);
  EXPECT_THAT(ReadFile(options_.plot_path).value(),
              AllOf(HasSubstr(">&lt;/text&gt;\xEF\xBF\xBD<"), HasSubstr(">&lt;b&gt;&amp; [2J at "),
                    HasSubstr(">1 failed<"), HasSubstr(">steady state<"), Not(HasSubstr("nan"))));
  EXPECT_THAT(text_.str(), AllOf(HasSubstr("<b>& [2J at "), Not(HasSubstr("\x1b"))));
}

TEST_F(Benchmark, FindsABadPathBeforeTheRun) {
  const auto never = [](int /*number*/, const Responder& /*responder*/) { ADD_FAILURE(); };
  options_.plot_path = folder_ / "missing/plot.svg";
  EXPECT_THAT(RunAgainst(never), IsError(absl::StatusCode::kNotFound, "cannot write"));
  options_.workload = {.dataset = Dataset::kText, .path = folder_.Write("result.json", "Hello")};
  EXPECT_THAT(RunAgainst(never), IsError(absl::StatusCode::kInvalidArgument, "is the dataset"));
}

TEST(OpenAiClient, SendsTheKeyAndNeverShowsIt) {
  const int listener = socket(AF_INET, SOCK_STREAM, 0);
  sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  socklen_t size = sizeof address;
  ASSERT_EQ(bind(listener, reinterpret_cast<sockaddr*>(&address), size), 0);
  ASSERT_EQ(listen(listener, 1), 0);
  getsockname(listener, reinterpret_cast<sockaddr*>(&address), &size);
  // HttpServer hides headers. This refuses one request, and quotes it.
  const std::future<void> server = std::async(std::launch::async, [listener] {
    const int connection = accept(listener, nullptr, nullptr);
    std::string answer = "HTTP/1.1 401 No\nConnection: close\n\n";
    for (char c = 0; !answer.ends_with("\r\n\r\n") && read(connection, &c, 1) == 1;) answer += c;
    send(connection, answer.data(), answer.size(), MSG_NOSIGNAL);
    close(connection);
  });
  ClientOptions options = {.base_url = absl::StrCat("http://127.0.0.1:", ntohs(address.sin_port)),
                           .access = {.key = {.keys = {"made-up-key"}}}};
  const std::string error(MakeOpenAiClient(options)->Connect().status().message());
  EXPECT_THAT(error, AllOf(HasSubstr("HTTP 401"), HasSubstr("Connection: close"),
                           HasSubstr("Authorization: Bearer ***")));
  options.access.key.keys = {"two\r\nLines: 2"};
  EXPECT_THAT(MakeOpenAiClient(options)->Connect(),
              IsError(absl::StatusCode::kInvalidArgument, "the API key"));
  server.wait();
  close(listener);
}

TEST(Printable, KeepsOneLineOfWholeCharacters) {
  EXPECT_EQ(Printable("a\xC2\x9B\x7F\xEF\xBF\xBF\xC3\xA9"), "a   \xC3\xA9");
  EXPECT_EQ(Printable("\xC3\xA9\xC3\xA9\xC3\xA9", 2), "\xC3\xA9\xC3\xA9...");
}

TEST(ProgressBar, IsDrawnOnlyOnATerminal) {
  const auto draw = [](const std::string& path) {
    std::FILE* out = fdopen(open(path.c_str(), O_WRONLY | O_NOCTTY), "w");
    ProgressBar(out, "run", 8).Show({.open = 3, .ended = 2, .failed = 1});
    std::fclose(out);
  };
  const TempFolder folder;
  draw(folder.Write("log", ""));
  EXPECT_EQ(std::filesystem::file_size(folder / "log"), 0);

  const int terminal = posix_openpt(O_RDWR | O_NOCTTY);
  ASSERT_EQ(unlockpt(terminal), 0);
  draw(ptsname(terminal));
  std::string shown;
  for (char c = 0; !shown.ends_with("\r\x1b[K") && read(terminal, &c, 1) == 1;) shown += c;
  EXPECT_THAT(shown, AllOf(HasSubstr("[#####               ] 2/8, 3 open, 1 failed"),
                           testing::EndsWith("\r\x1b[K")));
  close(terminal);
}

}  // namespace
}  // namespace baton::bench
