// The program as its user meets it: real processes, signals and a terminal.
#include <arpa/inet.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <utility>

#include "absl/strings/str_split.h"
#include "base/files/temp_folder.h"
#include "base/testing.h"
#include "tests/fixtures/fixtures.h"
#include "tests/harness/cluster.h"
#include "tests/harness/http_client.h"

namespace baton {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;
using Words = std::vector<std::string>;

std::unique_ptr<Process> Baton(const Words& arguments, const Environment& environment = {},
                               int input = -1) {
  return Process::Start({BatonProgram(), arguments, environment}, input).value();
}

// Everything that a run writes, which must end with `status`.
std::string OutputOf(const Words& arguments, int status, int input = -1) {
  const auto process = Baton(arguments, {{"HF_HUB_OFFLINE", "1"}}, input);
  EXPECT_EQ(process->Wait().value_or(-1), status);
  return process->Output();
}

size_t Count(std::string_view text, std::string_view part) {
  return std::vector<std::string_view>(absl::StrSplit(text, part)).size() - 1;
}

void Type(int descriptor, std::string_view text) {
  ASSERT_EQ(write(descriptor, text.data(), text.size()), text.size());
}

// Listens on loopback and never answers.
class SilentListener {
 public:
  SilentListener() {
    sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    EXPECT_EQ(bind(socket_, reinterpret_cast<sockaddr*>(&address), size), 0);
    EXPECT_EQ(listen(socket_, 8), 0);
    getsockname(socket_, reinterpret_cast<sockaddr*>(&address), &size);
    port_ = std::to_string(ntohs(address.sin_port));
  }
  ~SilentListener() { close(socket_); }

  const std::string& port() const { return port_; }
  // Makes a process download its model from here.
  Environment AsHub() const {
    return {{"HF_ENDPOINT", "http://127.0.0.1:" + port_},
            {"HF_HOME", testing::TempDir()},
            {"HF_HUB_OFFLINE", "0"},
            {"HF_TOKEN", ""},
            {"no_proxy", "*"}};
  }
  bool HasCaller() const {
    pollfd event{.fd = socket_, .events = POLLIN};
    return poll(&event, 1, 0) == 1;
  }

 private:
  const int socket_ = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
  std::string port_;
};

TEST(StartUp, ABadFlagIsOneLineAndStatusTwo) {
  const std::string output = OutputOf({"serve", "--block-size", "7"}, 2);
  EXPECT_THAT(output, HasSubstr("--block-size"));
  EXPECT_EQ(Count(output, "\n"), 1);
}

TEST(StartUp, AMissingModelIsOneLineThatNamesIt) {
  const SilentListener node;
  const std::string nobody = "127.0.0.1:" + node.port();
  for (Words words : {Words{"serve", "--device=cpu"},
                      {"decode", "--device=cpu"},
                      {"prefill", "--device=cpu"},
                      {"router", "--decode", nobody}}) {
    words.insert(words.end(), {"./no/such/folder", "--port=0", "--grpc-port=0"});
    const std::string output = OutputOf(words, 1);
    EXPECT_THAT(output, HasSubstr("no/such/folder"));
    EXPECT_EQ(Count(output, "\n"), 1) << output;
  }
}

TEST(StartUp, ATakenPortFailsBeforeTheModelIsOpened) {
  const SilentListener taken;
  for (const char* subcommand : {"serve", "decode"}) {
    for (const std::string flag : {"--port", "--grpc-port"}) {
      EXPECT_THAT(
          OutputOf({subcommand, "./missing", "--port=0", "--grpc-port=0", flag, taken.port()}, 1),
          AllOf(HasSubstr(flag + ":"), HasSubstr(taken.port()), Not(HasSubstr("missing"))));
    }
  }
}

TEST(StartUp, AStopSignalEndsAStalledDownloadWithStatusZero) {
  for (const auto& [subcommand, signal] : {std::pair("serve", SIGINT), {"prefill", SIGTERM}}) {
    const SilentListener hub;
    const auto process =
        Baton({subcommand, "some/model", "--port=0", "--grpc-port=0"}, hub.AsHub());
    ASSERT_TRUE(Eventually([&] { return hub.HasCaller(); }));
    process->Signal(signal);
    EXPECT_EQ(process->Wait().value_or(-1), 0);
  }
}

TEST(StartUp, ANodeThatLoadsItsModelIsLiveAndNotReady) {
  const SilentListener hub;
  ASSERT_OK_AND_ASSIGN(const auto cluster, Cluster::Plan({.model = "some/model",
                                                          .decode = {.environment = hub.AsHub()}}));
  ASSERT_OK(cluster->decode().Start());
  ASSERT_TRUE(Eventually([&] { return hub.HasCaller(); }));
  EXPECT_EQ(cluster->decode().Probe("/health"), 200);
  EXPECT_EQ(cluster->decode().Probe("/ready"), 503);
}

TEST(StartUp, ServeFailsWithTheReasonOfANodeThatCannotStart) {
  EXPECT_THAT(OutputOf({"serve", FixturePath("llama"), "--port=0", "--grpc-port=0", "--device=cpu",
                        "--num-kv-blocks=2", "--max-model-len=100"},
                       1),
              AllOf(HasSubstr("--max-model-len 32 would fit"), HasSubstr("exited with status 1")));
}

class Serve : public testing::Test {
 protected:
  void SetUp() override {
    std::filesystem::create_directory_symlink(FixturePath("llama"), model_);
    ASSERT_OK_AND_ASSIGN(cluster_, Cluster::Start({.model = model_,
                                                   .model_flags = {"--served-model-name=tiny"},
                                                   .node_flags = {"--num-kv-blocks=200"},
                                                   .through_serve = true}));
  }

  bool AnyChildRuns() {
    return cluster_->router().running() || cluster_->prefill().running() ||
           cluster_->decode().running();
  }

  Words Chat(const Words& more) {
    Words words = {"chat", "--address", cluster_->router().grpc_address(), "--max-tokens=8"};
    words.insert(words.end(), more.begin(), more.end());
    return words;
  }

  // A reply that takes a second or more. `on_first_bytes` runs when it has begun.
  std::string LongReply(const std::function<void()>& on_first_bytes) {
    bool begun = false;
    const absl::StatusOr<HttpReply> reply =
        HttpPostStream(cluster_->router().url() + "/v1/completions",
                       R"({"prompt": "Hi", "ignore_eos": true, "max_tokens": 2000, "stream": true,
            "return_metrics": true})",
                       [&](std::string_view /*bytes*/) {
                         if (!std::exchange(begun, true)) on_first_bytes();
                         return true;
                       });
    return reply.ok() ? reply->body : reply.status().ToString();
  }

  const TempFolder folder_;
  const std::string model_ = folder_ / "model";
  std::unique_ptr<Cluster> cluster_;
};

TEST_F(Serve, AnswersThroughBothNodesWithTheFlagsItWasGiven) {
  ASSERT_OK_AND_ASSIGN(
      const HttpReply reply,
      HttpPost(cluster_->router().url() + "/v1/completions",
               R"({"model": "tiny", "prompt": "Hi", "ignore_eos": true, "return_metrics": true})"));
  EXPECT_EQ(reply.status, 200);
  EXPECT_THAT(reply.body, AllOf(HasSubstr("prefill-0"), HasSubstr("decode-0")));
  EXPECT_OK(cluster_->WaitUntilClean());
  EXPECT_EQ(cluster_->prefill().Metric("baton_kv_blocks").value_or(0), 200);
  EXPECT_THAT(cluster_->serve().Output(),
              AllOf(HasSubstr("curl " + cluster_->router().url()),
                    HasSubstr("chat --address " + cluster_->router().grpc_address())));
}

TEST_F(Serve, StopsItsChildrenAndSucceedsOnSigterm) {
  cluster_->serve().Signal(SIGTERM);
  EXPECT_EQ(cluster_->serve().Wait().value_or(-1), 0);
  EXPECT_FALSE(AnyChildRuns());
}

TEST_F(Serve, TakesItsChildrenAlongWhenKilled) {
  ASSERT_TRUE(AnyChildRuns());
  cluster_->serve().Signal(SIGKILL);
  EXPECT_TRUE(Eventually([&] { return !AnyChildRuns(); }));
}

TEST_F(Serve, CtrlCMissesTheChildrenAndLetsAStreamFinish) {
  for (const TestServer* child : {&cluster_->router(), &cluster_->prefill(), &cluster_->decode()}) {
    EXPECT_NE(getpgid(child->pid()), getpgid(cluster_->serve().pid()));
  }
  EXPECT_THAT(LongReply([&] { cluster_->serve().Signal(SIGINT); }),
              HasSubstr(R"("finish_reason":"length")"));
  EXPECT_EQ(cluster_->serve().Wait().value_or(-1), 0);
  EXPECT_FALSE(AnyChildRuns());
}

TEST_F(Serve, ASecondSignalEndsADrainThatWaits) {
  const std::string reply = LongReply([&] {
    kill(cluster_->router().pid(), SIGSTOP);
    EXPECT_TRUE(Eventually([&] {
      cluster_->serve().Signal(SIGINT);
      return !cluster_->serve().running();
    }));
  });
  EXPECT_THAT(reply, Not(HasSubstr("[DONE]")));
  EXPECT_EQ(cluster_->serve().Wait().value_or(-1), 0);
  EXPECT_TRUE(Eventually([&] { return !AnyChildRuns(); }));
}

TEST_F(Serve, NamesAndRestartsEachChildThatDiesAndAStreamGoesOn) {
  EXPECT_THAT(LongReply([&] { kill(cluster_->decode().pid(), SIGKILL); }),
              AllOf(HasSubstr(R"("finish_reason":"length")"), HasSubstr(R"("migrations":1)")));
  kill(cluster_->prefill().pid(), SIGKILL);
  kill(cluster_->router().pid(), SIGTERM);
  for (const char* line : {"decode-0 was killed by signal 9", "router exited with status 0",
                           "restarted prefill-0", "restarted router"}) {
    EXPECT_OK(cluster_->serve().WaitForOutput(line));
  }
  EXPECT_TRUE(cluster_->router().Reaches("baton_nodes_up", 2));
  OutputOf(Chat({"Hello"}), 0);
}

TEST_F(Serve, FailsWithTheReasonOfAChildThatCanNoLongerStart) {
  std::filesystem::remove(model_);
  kill(cluster_->prefill().pid(), SIGKILL);
  EXPECT_EQ(cluster_->serve().Wait().value_or(-1), 1);
  EXPECT_THAT(cluster_->serve().Output(),
              AllOf(testing::ContainsRegex("prefill-0: error: [^\n]*/model"),
                    HasSubstr("prefill-0 exited with status 1, and has failed to start 4 times")));
  EXPECT_FALSE(AnyChildRuns());
}

TEST_F(Serve, StatusShowsEachNodeAndNeedsARouter) {
  const std::string decode = cluster_->decode().grpc_address();
  EXPECT_THAT(OutputOf({"status", "--address", cluster_->router().grpc_address()}, 0),
              AllOf(HasSubstr("tiny: ready"), HasSubstr("prefill-0"),
                    testing::ContainsRegex("decode-0 +" + decode + " +up +0 +0 +0 +0/200")));
  EXPECT_THAT(OutputOf({"status", "--address", decode}, 1), HasSubstr(decode));
}

TEST_F(Serve, ChatTakesItsMessageFromAnArgumentOrAPipe) {
  const std::string reply = OutputOf(Chat({"--seed=1", "Hello"}), 0);
  EXPECT_NE(OutputOf(Chat({"--seed=2", "Hello"}), 0), reply);
  int ends[2];
  ASSERT_EQ(pipe2(ends, O_CLOEXEC), 0);
  Type(ends[1], "Hello\n");
  close(ends[1]);
  EXPECT_EQ(OutputOf(Chat({"--seed=1"}), 0, ends[0]), reply);
  close(ends[0]);
  EXPECT_THAT(OutputOf(Chat({"--metrics", "Hello"}), 0), HasSubstr(R"("node": "prefill-0")"));
}

TEST_F(Serve, ChatAtATerminalKeepsItsHistoryAndSurvivesAnErrorAndCtrlC) {
  const int keyboard = posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC);
  ASSERT_EQ(unlockpt(keyboard), 0);
  const int terminal = open(ptsname(keyboard), O_RDWR | O_NOCTTY | O_CLOEXEC);
  const auto chat = Baton(Chat({"--seed=1"}), {}, terminal);
  size_t prompts = 0;
  const auto next_prompt = [&] {
    ++prompts;
    return Eventually([&] { return Count(chat->Output(), "\n\n> ") == prompts; });
  };
  const auto prompt_tokens = [&] {
    return cluster_->router().Metric("baton_prompt_tokens_total").value_or(0);
  };
  ASSERT_TRUE(next_prompt());
  Type(keyboard, "Hello\n");
  ASSERT_TRUE(next_prompt());
  const double first_turn = prompt_tokens();
  Type(keyboard, "Hello\n");
  ASSERT_TRUE(next_prompt());
  EXPECT_GT(prompt_tokens(), 2 * first_turn);

  Type(keyboard, "\xff\n");
  ASSERT_TRUE(next_prompt());
  EXPECT_THAT(chat->Output(), HasSubstr("not UTF-8"));

  // With the decode node frozen, only Ctrl-C can end the reply.
  kill(cluster_->decode().pid(), SIGSTOP);
  Type(keyboard, "Hello\n");
  ASSERT_TRUE(Eventually(
      [&] { return cluster_->router().Metric("baton_requests_in_flight").value_or(0) == 1; }));
  chat->Signal(SIGINT);
  ASSERT_TRUE(next_prompt());
  kill(cluster_->decode().pid(), SIGCONT);
  EXPECT_EQ(Count(chat->Output(), "error: "), 1);

  Type(keyboard, "\x04");
  EXPECT_EQ(chat->Wait().value_or(-1), 0);
  close(terminal);
  close(keyboard);
}

TEST(Roles, RunApartAndComeBackAfterARestart) {
  ASSERT_OK_AND_ASSIGN(const auto cluster, Cluster::Start({.model = FixturePath("llama")}));
  const Words chat = {"chat",           "--address", cluster->router().grpc_address(),
                      "--max-tokens=8", "--seed=1",  "Hello"};
  const std::string reply = OutputOf(chat, 0);
  for (TestServer* server : {&cluster->prefill(), &cluster->decode(), &cluster->router()}) {
    server->process().Signal(SIGTERM);
    EXPECT_EQ(server->process().Wait().value_or(-1), 0) << server->name();
    ASSERT_OK(cluster->Restart(*server));
    EXPECT_EQ(OutputOf(chat, 0), reply) << server->name();
  }
  EXPECT_OK(cluster->WaitUntilClean());
  cluster->router().Kill();
  EXPECT_THAT(OutputOf(chat, 1), HasSubstr(cluster->router().grpc_address()));
}

}  // namespace
}  // namespace baton
