// A whole router on real sockets, in front of a scripted decode node.
#pragma once

#include <google/protobuf/wrappers.pb.h>
#include <grpcpp/generic/generic_stub.h>
#include <grpcpp/grpcpp.h>

#include <thread>

#include "absl/strings/match.h"
#include "base/grpc_setup.h"
#include "base/grpc_streams.h"
#include "baton/v1/inference.grpc.pb.h"
#include "router/echo_node.h"
#include "router/router_server.h"
#include "router/served_model.h"
#include "router/testing.h"
#include "tests/fixtures/fixtures.h"
#include "tests/harness/http_client.h"

namespace baton {

inline bool Eventually(const std::function<bool()>& holds) {
  const Deadline deadline = std::chrono::steady_clock::now() + std::chrono::seconds(30);
  while (!holds() && std::chrono::steady_clock::now() < deadline) {
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
  return holds();
}

class RouterServerTest : public testing::Test {
 protected:
  void SetUp() override {
    options_.checkpoint.model = FixturePath("llama");
    ASSERT_OK_AND_ASSIGN(model_, ServedModel::Load(options_));
    node_.emplace(model_->fingerprint, 0);
    options_.served_model_name = "tiny";
    options_.port = options_.grpc_port = 0;
    options_.decode = {node_->address()};
    StartRouter();
  }

  // Again, after a change of `options_`.
  void StartRouter() {
    ASSERT_OK_AND_ASSIGN(router_, RouterServer::Start(options_));
    url_ = "http://" + JoinHostPort("127.0.0.1", router_->port());
    channel_ = Dial(JoinHostPort("127.0.0.1", router_->grpc_port()));
    stub_ = v1::Inference::NewStub(channel_);
    ASSERT_TRUE(Eventually([&] { return router_->all_nodes_up(); }));
  }

  HttpReply Get(const std::string& path) { return HttpGet(url_ + path).value(); }
  HttpReply Complete(const std::string& body) {
    return HttpPost(url_ + "/v1/completions", body).value();
  }
  bool Exports(const std::string& line) {
    return absl::StrContains(Get("/metrics").body, line + "\n");
  }

  // On the wire, the health service's messages are one number each, and SERVING is 1.
  bool GrpcIsServing() {
    using Number = google::protobuf::Int32Value;
    grpc::ClientContext context;
    const Number request;
    Number response;
    absl::Notification done;
    grpc::TemplatedGenericStub<Number, Number>(channel_).UnaryCall(
        &context, "/grpc.health.v1.Health/Check", {}, &request, &response,
        [&](const grpc::Status&) { done.Notify(); });
    done.WaitForNotification();
    return response.value() == 1;
  }

  // All of the responses joined.
  absl::StatusOr<v1::GenerateResponse> Generate(const std::string& request,
                                                Duration timeout = std::chrono::minutes(1)) {
    grpc::ClientContext context;
    context.set_deadline(std::chrono::system_clock::now() + timeout);
    const auto reader = stub_->Generate(&context, Proto<v1::GenerateRequest>(request));
    v1::GenerateResponse whole;
    for (v1::GenerateResponse response; reader->Read(&response);) {
      response.set_text(whole.text() + response.text());
      whole.MergeFrom(response);
    }
    RETURN_IF_ERROR(FromGrpc(reader->Finish()));
    return whole;
  }

  std::optional<ServedModel> model_;
  std::optional<EchoNode> node_;
  std::optional<EchoNode> other_;
  RouterOptions options_;
  std::unique_ptr<RouterServer> router_;
  std::string url_;
  std::shared_ptr<grpc::Channel> channel_;
  std::unique_ptr<v1::Inference::Stub> stub_;
};

}  // namespace baton
