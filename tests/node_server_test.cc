// A node's real gRPC and HTTP drivers in this process, with the test as the router.
#include <grpcpp/generic/generic_stub.h>
#include <grpcpp/grpcpp.h>

#include <array>
#include <future>

#include "base/grpc_setup.h"
#include "base/grpc_streams.h"
#include "base/testing.h"
#include "baton/internal/v1/node.grpc.pb.h"
#include "cli/reserved_port.h"
#include "decode_node/decode_server.h"
#include "grpc/health/v1/health.pb.h"
#include "node/role_testing.h"
#include "tests/fixtures/fixtures.h"
#include "tests/harness/http_client.h"

namespace baton {
namespace {

using absl::StatusCode;
using grpc::health::v1::HealthCheckRequest;
using grpc::health::v1::HealthCheckResponse;
using testing::ElementsAre;

template <typename Out, typename In>
struct Call {
  explicit Call(const std::shared_ptr<grpc::Channel>& channel) {
    context.set_deadline(std::chrono::system_clock::now() + std::chrono::minutes(1));
    if constexpr (std::is_same_v<Out, wire::WatchRequest>) {
      stream = wire::Node::NewStub(channel)->Watch(&context);
    } else {
      stream = wire::Decode::NewStub(channel)->Generate(&context);
    }
  }

  // The last message is that for which `done` holds, or empty if the stream ends first.
  In ReadUntil(const auto& done) {
    In message;
    while (stream->Read(&message)) {
      if (done(message)) return message;
    }
    return {};
  }

  absl::Status Finish() {
    ReadUntil([](const In&) { return false; });
    return FromGrpc(stream->Finish());
  }

  grpc::ClientContext context;
  std::unique_ptr<grpc::ClientReaderWriter<Out, In>> stream;
};
using Watch = Call<wire::WatchRequest, wire::NodeStatus>;
using Generate = Call<wire::DecodeRequest, wire::DecodeReply>;

wire::DecodeRequest StartRequest() {
  wire::DecodeRequest request;
  *request.mutable_start()->mutable_job() = CountingJob(40, 3);
  request.mutable_start()->mutable_job()->set_id("job-1");
  return request;
}

class NodeServerTest : public testing::Test {
 protected:
  void SetUp() override {
    ASSERT_OK_AND_ASSIGN(ports_, ServerPorts::Reserve());
    const NodeOptions options{.checkpoint = {.model = FixturePath("llama")},
                              .port = ports_.http->port(),
                              .grpc_port = ports_.grpc->port(),
                              .device = DeviceChoice::kCpu,
                              .threads = 1};
    ASSERT_OK_AND_ASSIGN(server_, DecodeServer::Start(options, TransportChoice::kGrpc));
    channel_ = Dial(ports_.grpc->address());
  }

  int Probe(const std::string& path) { return HttpGet(ports_.url() + path)->status; }

  bool IsServing() {
    grpc::ClientContext context;
    const HealthCheckRequest request;
    HealthCheckResponse response;
    std::promise<grpc::Status> status;
    grpc::TemplatedGenericStub<HealthCheckRequest, HealthCheckResponse> stub(channel_);
    stub.UnaryCall(&context, "/grpc.health.v1.Health/Check", {}, &request, &response,
                   [&](const grpc::Status& result) { status.set_value(result); });
    EXPECT_OK(FromGrpc(status.get_future().get()));
    return response.status() == HealthCheckResponse::SERVING;
  }

  ServerPorts ports_;
  std::unique_ptr<DecodeServer> server_;
  std::shared_ptr<grpc::Channel> channel_;
};

TEST_F(NodeServerTest, ReportsToTwoRoutersUnasked) {
  std::array watches = {Watch(channel_), Watch(Dial(ports_.grpc->address()))};
  for (Watch& watch : watches) {
    watch.stream->Write({});
    EXPECT_TRUE(watch.ReadUntil([](const auto&) { return true; }).cache().reset());
  }
  Generate call(channel_);
  call.stream->Write(StartRequest());
  for (Watch& watch : watches) {
    const auto status = watch.ReadUntil([](const auto& s) { return s.arrived_jobs_size() > 0; });
    EXPECT_THAT(status.arrived_jobs(), ElementsAre("job-1"));
  }
  EXPECT_OK(call.Finish());
}

TEST_F(NodeServerTest, CutsTheCallsOnTheConnectionOfASilentRouter) {
  Generate bystander(Dial(ports_.grpc->address()));
  Generate call(channel_);
  Watch watch(channel_);
  EXPECT_THAT(call.Finish(), IsError(StatusCode::kUnavailable, "silent"));
  EXPECT_THAT(watch.Finish(), IsError(StatusCode::kUnavailable, "silent"));
  EXPECT_THAT(bystander.Finish(), IsError(StatusCode::kDeadlineExceeded, "no request"));
}

TEST_F(NodeServerTest, ADrainIsUnreadyOnEveryProbeAndWaitsForAnOpenCall) {
  Generate call(channel_);
  Watch watch(channel_);
  watch.stream->Write({});
  EXPECT_TRUE(IsServing());
  EXPECT_EQ(Probe("/ready"), 200);

  auto drain = std::async(std::launch::async, [&] { server_->Drain(); });
  EXPECT_TRUE(watch.ReadUntil([](const auto& status) { return status.draining(); }).draining());
  watch.context.TryCancel();
  EXPECT_FALSE(IsServing());
  EXPECT_EQ(Probe("/ready"), 503);
  EXPECT_EQ(Probe("/health"), 200);
  EXPECT_EQ(drain.wait_for(std::chrono::seconds(1)), std::future_status::timeout);
  call.stream->Write(StartRequest());
  EXPECT_THAT(call.Finish(), IsError(StatusCode::kAborted, "draining"));
  EXPECT_EQ(drain.wait_for(std::chrono::minutes(1)), std::future_status::ready);
}

class ServerStreamsTest : public testing::Test, public wire::Node::CallbackService {
 protected:
  void SetUp() override {
    ASSERT_OK_AND_ASSIGN(server_, GrpcServer::Start("127.0.0.1", 0, {this}));
  }
  void TearDown() override {
    loop_.Stop();
    server_.reset();
  }

  grpc::ServerBidiReactor<wire::WatchRequest, wire::NodeStatus>* Watch(
      grpc::CallbackServerContext* context) override {
    return streams_.Accept(context);
  }

  std::string address() const { return JoinHostPort("127.0.0.1", server_->port()); }

  absl::Notification opened_;
  absl::Notification closed_;
  EventLoop loop_{"test"};
  ServerStreams<wire::WatchRequest, wire::NodeStatus> streams_{
      loop_,
      {.on_end = [](StreamId) { ADD_FAILURE() << "the server ends each stream"; },
       .on_open = [this](StreamId, const std::string&) { opened_.Notify(); },
       .on_closed = [this](StreamId) { closed_.Notify(); }}};
  std::unique_ptr<GrpcServer> server_;
};

TEST_F(ServerStreamsTest, CutFreesAStreamWhoseClientDoesNotRead) {
  baton::Watch client(Dial(address()));
  opened_.WaitForNotification();
  wire::NodeStatus large;
  large.set_name(std::string(1 << 20, 'x'));
  loop_.RunAndWait([&] {
    for (int i = 0; i < 64; ++i) streams_.Write(1, large);
    streams_.Finish(1, absl::OkStatus());
  });
  EXPECT_FALSE(closed_.WaitForNotificationWithTimeout(absl::Milliseconds(300)));
  loop_.RunAndWait([&] {
    EXPECT_GT(streams_.Unsent(1), 0);
    streams_.Cut(1, absl::UnavailableError("not read"));
  });
  EXPECT_TRUE(closed_.WaitForNotificationWithTimeout(absl::Minutes(1)));
  EXPECT_EQ(client.Finish().code(), StatusCode::kCancelled);
}

// The shipped client pings every 10 s. This one has the same effect a hundred times sooner.
TEST_F(ServerStreamsTest, AQuietCallSurvivesManyPings) {
  grpc::ChannelArguments arguments;
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIME_MS, 100);
  arguments.SetInt(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
  baton::Watch client(
      grpc::CreateCustomChannel(address(), grpc::InsecureChannelCredentials(), arguments));
  opened_.WaitForNotification();
  EXPECT_FALSE(closed_.WaitForNotificationWithTimeout(absl::Seconds(2)));
  loop_.RunAndWait([&] { streams_.Finish(1, absl::OkStatus()); });
  EXPECT_OK(client.Finish());
}

}  // namespace
}  // namespace baton
