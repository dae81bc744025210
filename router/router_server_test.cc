// The whole router, over real sockets, in front of scripted decode nodes.
#include <grpcpp/create_channel.h>

#include <future>
#include <mutex>
#include <thread>

#include "absl/strings/str_join.h"
#include "router/peer.h"
#include "router/server_testing.h"
#include "router/status_client.h"

namespace baton {
namespace {

using namespace std::chrono_literals;
using ::testing::AllOf;
using ::testing::ElementsAreArray;
using ::testing::EndsWith;
using ::testing::HasSubstr;
using ::testing::Not;

// Its responses fill a transport's buffers soon.
v1::GenerateRequest BulkyRequest(int prompt_tokens, int max_tokens) {
  v1::GenerateRequest request;
  request.set_request_id(std::string(256, 'r'));
  request.mutable_sampling()->set_max_tokens(max_tokens);
  for (int i = 0; i < prompt_tokens; ++i) request.mutable_token_ids()->add_ids(10);
  return request;
}

TEST_F(RouterServerTest, BothApisCutTheSameTextAtAStopStringAndGetTheRecord) {
  const HttpReply reply = Complete(
      R"({"prompt": "a😀bENDc", "max_tokens": 99, "stop": "END", "return_metrics": true})");
  EXPECT_EQ(reply.status, 200);
  EXPECT_THAT(reply.body, AllOf(HasSubstr(R"("text":"a😀b")"), HasSubstr(R"("node":"echo")"),
                                HasSubstr(R"("finish_reason":"stop")")));
  ASSERT_OK_AND_ASSIGN(
      const auto response,
      Generate("prompt: 'a😀bENDc' sampling { stop: 'END' } return_metrics: true"));
  EXPECT_EQ(response.text(), "a😀b");
  EXPECT_EQ(response.metrics().decode().node(), "echo");
  EXPECT_TRUE(Exports(R"(baton_requests_total{outcome="finished"} 2)"));
}

TEST_F(RouterServerTest, CompletionsStopAtSixteenTokensByDefault) {
  EXPECT_THAT(Complete(R"({"prompt": ")" + std::string(40, '~') + R"("})").body,
              HasSubstr(R"("completion_tokens":16)"));
}

TEST_F(RouterServerTest, StreamsChatAsEvents) {
  ASSERT_OK_AND_ASSIGN(HttpReply reply, HttpPost(url_ + "/v1/chat/completions", R"({
      "model": "tiny", "messages": [{"role": "user", "content": "hi"}], "stream": true,
      "max_completion_tokens": 3, "stream_options": {"include_usage": true}})"));
  EXPECT_EQ(reply.headers["content-type"], "text/event-stream");
  EXPECT_THAT(reply.body, AllOf(HasSubstr(R"("finish_reason":"length")"),
                                HasSubstr(R"("completion_tokens":3)"), EndsWith("[DONE]\n\n")));
}

TEST_F(RouterServerTest, ConcurrentRequestsWithOneIdGetTheirOwnTokens) {
  std::vector<std::jthread> clients;
  for (int id = 10; id < 42; ++id) {
    clients.emplace_back([this, id] {
      ASSERT_OK_AND_ASSIGN(const auto response,
                           Generate(absl::StrCat("request_id: 'same' sampling { max_tokens: 2 }",
                                                 "token_ids { ids: [", id, ",", id + 1, "] }")));
      EXPECT_THAT(response.token_ids(), ElementsAreArray({id, id + 1}));
      EXPECT_EQ(response.request_id(), "same");
    });
  }
}

TEST_F(RouterServerTest, BadRequestsGetAStatusEvenIfStreamedAndAddNoSeries) {
  const auto count_series = [&] { return std::ranges::count(Get("/metrics").body, '\n'); };
  const int series = count_series();
  const HttpReply too_long = Complete(R"({"prompt": "a", "max_tokens": 99999, "stream": true})");
  EXPECT_EQ(too_long.status, 400);
  EXPECT_THAT(too_long.body, HasSubstr(R"("param":"max_tokens")"));
  EXPECT_EQ(Complete("{\"prompt\": \"\xFF\"}").status, 400);
  for (int i = 0; i < 1000; ++i) {
    ASSERT_EQ(Complete(absl::StrCat(R"({"prompt": "a", "model": "m)", i, "\"}")).status, 404);
    ASSERT_EQ(Get(absl::StrCat("/path", i)).status, 404);
  }
  EXPECT_THAT(Get("/v1/other").body, HasSubstr(R"({"error":)"));
  EXPECT_THAT(Generate("prompt: 'a' sampling { top_p: nan }"),
              IsError(absl::StatusCode::kInvalidArgument, "top_p"));
  EXPECT_EQ(count_series(), series);
  EXPECT_EQ(node_->started, 0);
}

TEST_F(RouterServerTest, HangUpOnEitherApiReachesTheNode) {
  ASSERT_OK(HttpPostStream(url_ + "/v1/completions", R"({"prompt": "a", "stream": true})",
                           [](std::string_view) { return false; }));
  EXPECT_TRUE(Eventually([&] { return node_->cancelled == 1; }));

  grpc::ClientContext context;
  const auto reader = stub_->Generate(&context, Proto<v1::GenerateRequest>("prompt: 'a'"));
  v1::GenerateResponse first;
  ASSERT_TRUE(reader->Read(&first));
  context.TryCancel();
  EXPECT_TRUE(Eventually([&] { return node_->cancelled == 2; }));

  {
    const std::jthread unstreamed([&](const std::stop_token& hang_up) {
      EXPECT_FALSE(HttpPost(url_ + "/v1/completions", R"({"prompt": "a"})", hang_up).ok());
    });
    EXPECT_TRUE(Eventually([&] { return node_->started == 3; }));
  }
  EXPECT_TRUE(Eventually([&] { return node_->cancelled == 3; }));
  EXPECT_TRUE(Exports("baton_requests_in_flight 0"));
  EXPECT_TRUE(Exports(R"(baton_requests_total{outcome="cancelled"} 3)"));
}

TEST_F(RouterServerTest, GrpcClientThatStopsReadingIsCancelledAndToldWhy) {
  grpc::ClientContext context;
  const auto reader = stub_->Generate(&context, BulkyRequest(49'000, 50'000));
  ASSERT_TRUE(Eventually([&] { return node_->cancelled == 1; }));
  EXPECT_OK(Generate("prompt: 'a' sampling { max_tokens: 1 }"));
  v1::GenerateResponse response;
  while (reader->Read(&response)) ASSERT_EQ(response.token_ids_size(), 1);
  EXPECT_THAT(FromGrpc(reader->Finish()), IsError(absl::StatusCode::kResourceExhausted, "slowly"));
}

TEST_F(RouterServerTest, GrpcClientThatNeverReadsIsLetGo) {
  options_.drain_delay = 0s;
  options_.unread_timeout = 100ms;
  StartRouter();
  // gRPC would otherwise widen its window until it could take the whole reply unread.
  grpc::ChannelArguments narrow;
  narrow.SetInt(GRPC_ARG_HTTP2_BDP_PROBE, 0);
  narrow.SetInt(GRPC_ARG_HTTP2_STREAM_LOOKAHEAD_BYTES, 64 << 10);
  narrow.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  const auto stub = v1::Inference::NewStub(grpc::CreateCustomChannel(
      JoinHostPort("127.0.0.1", router_->grpc_port()), grpc::InsecureChannelCredentials(), narrow));
  grpc::ClientContext context;
  const auto reader = stub->Generate(&context, BulkyRequest(49'000, 50'000));
  ASSERT_TRUE(Eventually([&] { return node_->cancelled == 1; }));
  router_->Drain();
  for (v1::GenerateResponse response; reader->Read(&response);) {
  }
  EXPECT_EQ(reader->Finish().error_code(), grpc::StatusCode::CANCELLED);
}

TEST_F(RouterServerTest, HttpClientThatStopsReadingHoldsUpNobodyAndIsCancelled) {
  options_.max_unsent_bytes = 1 << 20;
  StartRouter();
  const std::string request = absl::StrCat(
      R"({"stream": true, "max_tokens": 50000, "request_id": ")", std::string(256, 'r'),
      R"(", "prompt": [)", absl::StrJoin(std::vector<int>(49'000, 10), ","), "]}");
  std::once_flag once;
  const auto pause = [&] {
    EXPECT_EQ(Complete(R"({"prompt": "a", "max_tokens": 1})").status, 200);
    EXPECT_TRUE(Eventually([&] { return node_->cancelled == 1; }));
  };
  const auto cut = HttpPostStream(url_ + "/v1/completions", request, [&](std::string_view) {
    std::call_once(once, pause);
    return true;
  });
  EXPECT_FALSE(cut.ok());
  EXPECT_TRUE(Exports(R"(baton_requests_total{outcome="cancelled"} 1)"));
}

TEST_F(RouterServerTest, BothApisPassThePriorityOnAndNameTheFingerprint) {
  const std::string name = SystemFingerprint(model_->fingerprint);
  for (const char* stream : {"true", "false"}) {
    const std::string body = R"({"prompt": "a", "max_tokens": 1, "priority": -7, "stream": )";
    EXPECT_THAT(Complete(body + stream + "}").body,
                HasSubstr(R"("system_fingerprint":")" + name + "\""));
    EXPECT_EQ(node_->LatestJob().priority(), -7);
  }
  ASSERT_OK_AND_ASSIGN(const auto response,
                       Generate("prompt: 'a' sampling { max_tokens: 1 } priority: 3"));
  EXPECT_EQ(response.system_fingerprint(), name);
  EXPECT_EQ(node_->LatestJob().priority(), 3);
}

TEST_F(RouterServerTest, FullClusterAsksBothApisToComeBack) {
  node_->full = true;
  HttpReply reply = Complete(R"({"prompt": "a", "stream": true})");
  EXPECT_EQ(reply.status, 429);
  EXPECT_EQ(reply.headers["retry-after"], "1");
  EXPECT_THAT(Generate("prompt: 'a'"), IsError(absl::StatusCode::kResourceExhausted, "full"));
}

TEST_F(RouterServerTest, DeadlineEndsARequestOnAFrozenNodeWhichHearsOfItOnWaking) {
  auto rpc = std::async(std::launch::async, [&] { return Generate("prompt: 'a'", 2s); });
  EXPECT_TRUE(Eventually([&] { return node_->started == 1; }));
  node_->Freeze();
  EXPECT_THAT(rpc.get(), IsError(absl::StatusCode::kDeadlineExceeded, ""));
  EXPECT_TRUE(Eventually([&] { return Exports("baton_requests_in_flight 0"); }));
  node_->Thaw();
  EXPECT_TRUE(Eventually([&] { return node_->cancelled == 1; }));
}

TEST_F(RouterServerTest, StreamMovesToANodeThatDnsListsLater) {
  other_.emplace(model_->fingerprint, 0);
  const auto replaced = std::make_shared<std::atomic<bool>>(false);
  options_.decode = {"decode:9"};
  options_.resolver = [replaced, first = node_->address(),
                       second = other_->address()](const std::string& /*name*/) {
    return std::vector{*replaced ? second : first};
  };
  StartRouter();
  node_->limit = 2;
  const std::string request = R"({"prompt": [10, 11, 12, 13], "max_tokens": 4,
                                  "return_token_ids": true, "return_metrics": true})";
  auto http = std::async(std::launch::async, [&] { return Complete(request); });
  EXPECT_TRUE(Eventually([&] { return Exports("baton_generated_tokens_total 2"); }));
  node_.reset();
  *replaced = true;
  EXPECT_THAT(http.get().body, AllOf(HasSubstr(R"("token_ids":[10,11,12,13])"),
                                     HasSubstr(R"("migrations":1,"unlike_numerics":false)")));
  EXPECT_TRUE(Exports(R"(baton_migrations_total{cause="failure"} 1)"));
}

TEST_F(RouterServerTest, NameServerThatHangsHoldsUpNoRequest) {
  absl::Notification answer;
  options_.prefill = {"prefill:9"};
  options_.resolver = [&](const std::string& name) {
    if (name == "prefill:9") answer.WaitForNotification();
    return std::vector{node_->address()};
  };
  ASSERT_OK_AND_ASSIGN(router_, RouterServer::Start(options_));
  url_ = "http://" + JoinHostPort("127.0.0.1", router_->port());
  EXPECT_TRUE(Eventually([&] { return router_->ready(); }));
  EXPECT_EQ(Complete(R"({"prompt": "a", "max_tokens": 1})").status, 200);
  EXPECT_FALSE(router_->all_nodes_up());
  answer.Notify();
  router_.reset();
}

TEST_F(RouterServerTest, StatusIsServedOverBothApis) {
  const std::string address = JoinHostPort("127.0.0.1", router_->grpc_port());
  ASSERT_OK_AND_ASSIGN(const auto status, FetchClusterStatus(address, {}, 30s));
  EXPECT_EQ(status.model(), "tiny");
  EXPECT_EQ(status.nodes().at(0).address(), node_->address());
  EXPECT_THAT(Get("/status").body,
              AllOf(HasSubstr(R"("waiting_requests":0)"), HasSubstr(R"("state":"NODE_STATE_UP")")));
  EXPECT_THAT(FetchClusterStatus(node_->address(), {}, 30s),
              IsError(absl::StatusCode::kUnimplemented, "no router answers at 127.0.0.1"));
}

TEST_F(RouterServerTest, DrainingRouterIsUnreadyAndStillServes) {
  options_.drain_delay = 3s;
  StartRouter();
  auto drain = std::async(std::launch::async, [&] { router_->Drain(); });
  EXPECT_TRUE(Eventually([&] { return Get("/ready").status == 503 && !GrpcIsServing(); }));
  HttpReply reply = Complete(R"({"prompt": "a", "max_tokens": 1})");
  EXPECT_EQ(reply.status, 200);
  EXPECT_EQ(reply.headers["connection"], "close");
  drain.get();
  EXPECT_EQ(Complete(R"({"prompt": "a", "max_tokens": 1})").status, 503);
  EXPECT_EQ(Get("/health").status, 200);
}

TEST_F(RouterServerTest, DrainWaitsForAClientThatIsBehindOnAFinishedReply) {
  options_.drain_delay = 0s;
  options_.max_unsent_bytes = 1 << 30;
  StartRouter();
  constexpr int kTokens = 30'000;
  grpc::ClientContext context;
  const auto reader = stub_->Generate(&context, BulkyRequest(kTokens, kTokens));
  ASSERT_TRUE(Eventually([&] { return Exports(R"(baton_requests_total{outcome="finished"} 1)"); }));
  const std::jthread exit([&] {
    router_->Drain();
    router_.reset();
  });
  int tokens = 0;
  for (v1::GenerateResponse response; reader->Read(&response);) tokens += response.token_ids_size();
  EXPECT_EQ(tokens, kTokens);
  EXPECT_OK(FromGrpc(reader->Finish()));
}

TEST_F(RouterServerTest, DrainTimeoutEndsStreamsOnBothApisWithAnError) {
  options_.drain_timeout = 100ms;
  StartRouter();
  auto http = std::async(std::launch::async,
                         [&] { return Complete(R"({"prompt": [10], "stream": true})"); });
  auto rpc = std::async(std::launch::async, [&] { return Generate("token_ids { ids: 10 }"); });
  EXPECT_TRUE(Eventually([&] { return Exports("baton_generated_tokens_total 2"); }));
  router_->Drain();
  EXPECT_THAT(http.get().body, AllOf(HasSubstr("drain timeout"), EndsWith("[DONE]\n\n")));
  EXPECT_THAT(rpc.get(), IsError(absl::StatusCode::kUnavailable, "drain timeout"));
}

TEST_F(RouterServerTest, StreamThatCannotBeSavedEndsWithAnErrorAndServiceReturnsWithANode) {
  options_.failover_timeout = 100ms;
  StartRouter();
  const int port = node_->port();
  ASSERT_OK_AND_ASSIGN(const HttpReply cut,
                       HttpPostStream(url_ + "/v1/completions",
                                      R"({"prompt": "a", "stream": true})", [&](std::string_view) {
                                        node_.reset();
                                        return true;
                                      }));
  EXPECT_THAT(cut.body, AllOf(HasSubstr(R"(data: {"error":{"message":"the decode node failed)"),
                              Not(HasSubstr(R"("finish_reason":")"))));
  ASSERT_TRUE(Eventually([&] { return Get("/ready").status == 503 && !GrpcIsServing(); }));
  EXPECT_EQ(Get("/health").status, 200);
  EXPECT_EQ(Complete(R"({"prompt": "a"})").status, 503);

  node_.emplace(model_->fingerprint, port);
  ASSERT_TRUE(Eventually([&] { return router_->ready() && GrpcIsServing(); }));
  EXPECT_EQ(Complete(R"({"prompt": "a", "max_tokens": 1})").status, 200);
  EXPECT_TRUE(Exports(R"(baton_nodes_up{role="decode"} 1)"));
}

TEST_F(RouterServerTest, StoppingEndsOpenRequestsWithAnError) {
  auto http = std::async(std::launch::async, [&] { return Complete(R"({"prompt": "a"})"); });
  auto rpc = std::async(std::launch::async, [&] { return Generate("prompt: 'a'"); });
  EXPECT_TRUE(Eventually([&] { return node_->started == 2; }));
  router_.reset();
  EXPECT_EQ(http.get().status, 503);
  EXPECT_FALSE(rpc.get().ok());
}

}  // namespace
}  // namespace baton
