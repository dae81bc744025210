#include "cli/chat.h"

#include <google/protobuf/json/json.h>
#include <grpcpp/channel.h>
#include <grpcpp/client_context.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <csignal>
#include <cstdlib>
#include <iostream>
#include <iterator>
#include <memory>
#include <utility>

#include "absl/log/log.h"
#include "absl/strings/ascii.h"
#include "base/router_channel.h"
#include "base/status.h"
#include "baton/v1/inference.grpc.pb.h"
#include "cli/process_setup.h"
#include "cli/terminal_text.h"
#include "text/utf8.h"

namespace baton {
namespace {

v1::SamplingParams Sampling(const ChatOptions& options) {
  v1::SamplingParams sampling;
  if (options.max_tokens) sampling.set_max_tokens(*options.max_tokens);
  if (options.temperature) sampling.set_temperature(*options.temperature);
  if (options.top_p) sampling.set_top_p(*options.top_p);
  if (options.top_k) sampling.set_top_k(*options.top_k);
  if (options.min_p) sampling.set_min_p(*options.min_p);
  if (options.presence_penalty) sampling.set_presence_penalty(*options.presence_penalty);
  if (options.frequency_penalty) sampling.set_frequency_penalty(*options.frequency_penalty);
  if (options.repetition_penalty) sampling.set_repetition_penalty(*options.repetition_penalty);
  if (options.seed) sampling.set_seed(*options.seed);
  sampling.mutable_stop()->Assign(options.stop.begin(), options.stop.end());
  return sampling;
}

void AddMessage(v1::GenerateRequest& request, const char* role, const std::string& content) {
  v1::ChatMessage& message = *request.mutable_chat()->add_messages();
  message.set_role(role);
  message.set_content(content);
}

void PrintRecord(const v1::RequestMetrics& record) {
  const google::protobuf::json::PrintOptions style{.add_whitespace = true,
                                                   .preserve_proto_field_names = true};
  std::string json;
  if (google::protobuf::json::MessageToJsonString(record, &json, style).ok()) {
    std::cerr << WithoutControls(json);
  }
}

class Conversation {
 public:
  Conversation(const ChatOptions& options, const std::shared_ptr<grpc::Channel>& channel)
      : address_(options.address), access_(options.access), stub_(v1::Inference::NewStub(channel)) {
    *history_.mutable_sampling() = Sampling(options);
    history_.set_return_metrics(options.show_metrics);
    if (options.system) AddMessage(history_, "system", *options.system);
  }

  absl::StatusOr<std::string> ModelName() {
    grpc::ClientContext context;
    context.set_deadline(std::chrono::system_clock::now() + std::chrono::seconds(20));
    v1::GetModelInfoResponse info;
    RETURN_IF_ERROR(Explain(stub_->GetModelInfo(&context, {}, &info)));
    return info.model();
  }

  // Prints the reply. A turn that fails or gets no text stays out of the history.
  absl::Status Say(const std::string& message) {
    if (!IsValidUtf8(message)) return absl::InvalidArgumentError("the message is not UTF-8");
    v1::GenerateRequest request = history_;
    AddMessage(request, "user", message);
    ASSIGN_OR_RETURN(const std::string reply, PrintReply(request));
    if (reply.empty()) return absl::OkStatus();
    AddMessage(request, "assistant", reply);
    history_ = std::move(request);
    return absl::OkStatus();
  }

 private:
  // Returns the text, which Ctrl-C cuts short.
  absl::StatusOr<std::string> PrintReply(const v1::GenerateRequest& request) {
    grpc::ClientContext context;
    std::atomic<bool> interrupted = false;
    const StopSignalHandler on_signal([&](int signal) {
      if (signal == SIGTERM) std::_Exit(0);
      interrupted = true;
      context.TryCancel();
    });
    const auto stream = stub_->Generate(&context, request);
    std::string text;
    bool thought = false;
    v1::GenerateResponse last;
    for (v1::GenerateResponse response; stream->Read(&response); last = response) {
      // Thinking is shown, but kept from a program that reads the answer.
      std::cerr << WithoutControls(response.reasoning());
      thought |= !response.reasoning().empty();
      if (!response.text().empty() && std::exchange(thought, false)) std::cerr << "\n\n";
      text += response.text();
      // A reader that has left, as `head` does, wants no more.
      if (!(std::cout << WithoutControls(response.text()) << std::flush)) context.TryCancel();
    }
    const grpc::Status status = stream->Finish();
    if (status.ok() || interrupted || !text.empty()) std::cout << '\n' << std::flush;
    if (!std::cout) return absl::AbortedError("cannot write to standard output");
    if (!interrupted) RETURN_IF_ERROR(Explain(status));
    if (last.has_metrics()) PrintRecord(last.metrics());
    return text;
  }

  absl::Status Explain(const grpc::Status& status) const {
    if (status.error_code() == grpc::StatusCode::UNIMPLEMENTED) {
      return absl::UnimplementedError(absl::StrCat(address_, " is not a router's gRPC address"));
    }
    return Annotate(WithAccessHint(status, access_), absl::StrCat("the router at ", address_));
  }

  const std::string address_;
  const RouterAccess access_;
  const std::unique_ptr<v1::Inference::Stub> stub_;
  v1::GenerateRequest history_;
};

absl::Status Converse(Conversation& conversation) {
  ASSIGN_OR_RETURN(const std::string model, conversation.ModelName());
  std::cout << "Chatting with " << WithoutControls(model)
            << ". Ctrl-C stops a reply, and Ctrl-D leaves.\n";
  for (std::string line; std::cout << "\n> " << std::flush && std::getline(std::cin, line);) {
    if (absl::StripAsciiWhitespace(line).empty()) continue;
    if (const absl::Status status = conversation.Say(line); !status.ok()) {
      LOG(ERROR) << status.message();
    }
  }
  std::cout << '\n';
  return absl::OkStatus();
}

}  // namespace

absl::Status RunChat(const ChatOptions& options) {
  ASSIGN_OR_RETURN(const auto channel, DialRouter(options.address, options.access));
  Conversation conversation(options, channel);
  if (options.message) return conversation.Say(*options.message);
  if (isatty(STDIN_FILENO)) return Converse(conversation);
  std::string message(std::istreambuf_iterator<char>(std::cin), {});
  absl::StripTrailingAsciiWhitespace(&message);
  if (message.empty()) {
    return absl::InvalidArgumentError("standard input is empty, and no MESSAGE was given");
  }
  return conversation.Say(message);
}

}  // namespace baton
