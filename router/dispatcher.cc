#include "router/dispatcher.h"

#include <algorithm>
#include <atomic>
#include <mutex>
#include <thread>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/log/check.h"
#include "absl/log/log.h"
#include "absl/random/random.h"
#include "absl/synchronization/notification.h"
#include "base/event_loop.h"
#include "base/grpc_setup.h"
#include "base/grpc_streams.h"
#include "base/status.h"
#include "baton/internal/v1/node.grpc.pb.h"
#include "router/cluster_gauges.h"
#include "router/router_core.h"
#include "router/worker_pool.h"

namespace baton {
namespace {

namespace act = router_action;

// For Offload(), beyond the requests that the core admits.
constexpr size_t kSpareTasks = 1024;
constexpr size_t kMaxQueuedBytes = 256 << 20;
// So that a name whose server does not answer holds up few others.
constexpr size_t kMaxLookupThreads = 4;

// At least two, so that one huge prompt does not hold up all others.
int WorkerCount() { return std::clamp<int>(std::thread::hardware_concurrency(), 2, 8); }

absl::StatusOr<PreparedRequest> PrepareFor(Caller& caller, const ApiCall& call,
                                           const ServedModel& model, const act::Tokenize& cluster) {
  thread_local absl::BitGen random;
  const Draw draw = {absl::Uniform<uint64_t>(random), absl::Uniform<uint64_t>(random)};
  ASSIGN_OR_RETURN(const v1::GenerateRequest request, caller.TakeRequest());
  ASSIGN_OR_RETURN(PreparedRequest prepared, Prepare(request, model, draw, cluster.max_model_len));
  if (request.request_id().empty()) prepared.request_id = call.id();
  prepared.job.set_request_id(call.id());
  prepared.job.set_trace_id(call.trace_id());
  prepared.LimitDefault(caller.DefaultMaxTokens());
  std::vector<std::span<const TokenId>> prompts;
  prompts.reserve(prepared.prompts.size());
  for (PreparedPrompt& prompt : prepared.prompts) {
    prompt.keys = std::make_shared<PromptKeys>(
        HashPrompt(prompt.tokens, cluster.block_size, prepared.job.cache_salt()));
    prompts.emplace_back(prompt.tokens);
  }
  caller.SetPrompts(prompts, prepared.n);
  return prepared;
}

}  // namespace

// Turns network events into calls on the core, and carries out its actions.
struct Dispatcher::Driver {
  struct Client {
    std::shared_ptr<Caller> caller;
    std::shared_ptr<ApiCall> call;
    size_t bytes;
    // A queued task watches this, and skips its work once the request has ended.
    std::shared_ptr<void> wanted = std::make_shared<bool>();
  };

  struct Stubs {
    std::unique_ptr<wire::Node::Stub> node;
    std::unique_ptr<wire::Decode::Stub> decode;
  };

  Driver(const ServedModel& served, const RoutingOptions& options, Resolver resolver,
         MetricRegistry& registry)
      : model(served),
        resolve(std::move(resolver)),
        metrics(registry, served.name),
        cluster_gauges(registry, metrics.vllm.kv_usage),
        core(options, served.fingerprint, served.tokenizer, metrics),
        pool(WorkerCount(), options.max_queued_requests + kSpareTasks, kMaxQueuedBytes),
        // The core asks for each name at most once at a time, so no lookup is refused.
        lookups(std::min(kMaxLookupThreads, options.prefill.size() + options.decode.size()),
                options.prefill.size() + options.decode.size(), 0) {}
  ~Driver() { loop.Stop(); }

  void Run(RouterActions actions) {
    for (RouterAction& action : actions) std::visit([this](auto& what) { Do(what); }, action);
  }

  void Do(act::Resolve& lookup) {
    CHECK_OK(lookups.Submit(0, [this, name = std::move(lookup.name)] {
      loop.Post([this, name, addresses = resolve(name)] {
        Run(core.OnResolved(name, addresses, Instant::Now()));
      });
    }));
  }

  void Do(act::OpenWatch& open) {
    // A new channel connects at once, where an old one would wait out its back-off.
    const auto channel = Dial(open.address);
    Stubs& to = stubs[open.watch] = {wire::Node::NewStub(channel), wire::Decode::NewStub(channel)};
    watches.Open(open.watch,
                 [&](auto* context, auto* call) { to.node->async()->Watch(context, call); });
  }
  void Do(act::WriteWatch& write) { watches.Write(write.watch, std::move(write.message)); }
  void Do(act::CancelWatch& cancel) {
    watches.Cancel(cancel.watch);
    stubs.erase(cancel.watch);
  }

  void Do(act::Tokenize& tokenize) {
    const Client& client = clients.at(tokenize.id);
    const absl::Status queued =
        pool.Submit(client.bytes, [this, tokenize, caller = client.caller, call = client.call,
                                   wanted = std::weak_ptr(client.wanted)] {
          if (wanted.expired()) return;
          PostPrepared(tokenize.id, PrepareFor(*caller, *call, model, tokenize));
        });
    if (!queued.ok()) PostPrepared(tokenize.id, queued);
  }

  void Do(act::OpenJob& open) {
    jobs.Open(open.stream, [&](auto* context, auto* call) {
      stubs.at(open.watch).decode->async()->Generate(context, call);
    });
  }
  void Do(act::WriteJob& write) { jobs.Write(write.stream, std::move(write.message)); }
  void Do(act::CancelJob& cancel) { jobs.Cancel(cancel.stream); }

  void Do(act::Respond& respond) {
    if (clients.at(respond.id).caller->OnResponse(std::move(respond.response))) return;
    loop.Post([this, id = respond.id] { Run(core.OnHangUp(id)); });
  }
  void Do(act::End& end) {
    const Client client = std::move(clients.extract(end.id).mapped());
    client.caller->OnEnd(end.status);
    client.call->SetStatus(end.status);
    client.call->SetSummary(std::move(end.summary));
  }

  static void Do(act::Notice& notice) {
    LOG(LEVEL(notice.warning ? absl::LogSeverity::kWarning : absl::LogSeverity::kInfo))
        << notice.text;
  }

  void PostPrepared(RequestId id, absl::StatusOr<PreparedRequest> prepared) {
    loop.Post([this, id, prepared = std::move(prepared)]() mutable {
      Run(core.OnPrepared(id, std::move(prepared), Instant::Now()));
    });
  }

  // Copies what other threads may ask.
  void Publish() {
    max_model_len = core.max_model_len();
    if (std::exchange(was_ready, core.ready()) != core.ready()) on_ready(was_ready);
    auto latest = std::make_shared<v1::GetStatusResponse>(core.Status());
    latest->set_model(model.name);
    cluster_gauges.Set(*latest);
    {
      const std::scoped_lock lock(status_mutex);
      status = std::move(latest);
    }
    if (core.drained() && !drained.HasBeenNotified()) drained.Notify();
  }

  const ServedModel& model;
  const Resolver resolve;
  EventLoop loop{"router"};
  RouterMetrics metrics;
  ClusterGauges cluster_gauges;
  std::atomic<RequestId> next_id = 1;
  std::atomic<int> max_model_len = 0;
  std::mutex status_mutex;
  std::shared_ptr<const v1::GetStatusResponse> status = std::make_shared<v1::GetStatusResponse>();
  absl::Notification drained;

  // Touched by the loop's thread alone.
  std::function<void(bool)> on_ready;
  bool was_ready = false;
  RouterCore core;
  absl::flat_hash_map<RequestId, Client> clients;
  absl::flat_hash_map<StreamId, Stubs> stubs;  // By watch.
  ClientStreams<wire::WatchRequest, wire::NodeStatus> watches{
      loop,
      {[this](StreamId id, wire::NodeStatus report) {
         Run(core.OnStatus(id, std::move(report), Instant::Now()));
       },
       [this](StreamId id, const absl::Status& end) {
         stubs.erase(id);
         Run(core.OnWatchEnd(id, end, Instant::Now()));
       }}};
  ClientStreams<wire::DecodeRequest, wire::DecodeReply> jobs{
      loop,
      {[this](StreamId id, const wire::DecodeReply& reply) {
         Run(core.OnReply(id, reply, Instant::Now()));
       },
       [this](StreamId id, const absl::Status& end) {
         Run(core.OnJobEnd(id, end, Instant::Now()));
       }}};

  WorkerPool pool;
  WorkerPool lookups;
};

Dispatcher::Dispatcher(const ServedModel& model, const RoutingOptions& options, Resolver resolver,
                       MetricRegistry& registry)
    : driver_(std::make_unique<Driver>(model, options, std::move(resolver), registry)) {}

Dispatcher::~Dispatcher() = default;

void Dispatcher::Start(std::function<void(bool)> on_ready) {
  Driver& driver = *driver_;
  driver.on_ready = std::move(on_ready);
  driver.loop.RunAndWait([&driver] { driver.Publish(); });
  driver.loop.Repeat(RouterCore::kTickPeriod, [&driver] {
    driver.Run(driver.core.OnTick(Instant::Now()));
    driver.Publish();
  });
}

void Dispatcher::Drain() {
  Driver& driver = *driver_;
  driver.loop.Post([&driver, now = Instant::Now()] {
    driver.Run(driver.core.OnDrain(now));
    driver.Publish();
  });
  driver.drained.WaitForNotification();
}

void Dispatcher::Stop() {
  Driver& driver = *driver_;
  driver.loop.RunAndWait([&driver] { driver.Run(driver.core.OnShutdown()); });
  driver.loop.Stop();
}

RequestId Dispatcher::Generate(std::shared_ptr<Caller> caller, std::shared_ptr<ApiCall> call,
                               size_t bytes) {
  Driver& driver = *driver_;
  const RequestId id = driver.next_id++;
  driver.loop.Post([&driver, id, client = Driver::Client{std::move(caller), std::move(call), bytes},
                    arrival = Instant::Now()]() mutable {
    driver.clients.emplace(id, std::move(client));
    driver.Run(driver.core.OnArrival(id, arrival));
  });
  return id;
}

void Dispatcher::Cancel(RequestId id) {
  Driver& driver = *driver_;
  driver.loop.Post([&driver, id] { driver.Run(driver.core.OnHangUp(id)); });
}

absl::Status Dispatcher::Offload(size_t bytes, absl::AnyInvocable<void()> task) {
  return driver_->pool.Submit(bytes, std::move(task));
}

const ServedModel& Dispatcher::model() const { return driver_->model; }

int Dispatcher::max_model_len() const { return driver_->max_model_len; }

std::shared_ptr<const v1::GetStatusResponse> Dispatcher::status() const {
  const std::scoped_lock lock(driver_->status_mutex);
  return driver_->status;
}

}  // namespace baton
