#include "bench/report_json.h"

#include <nlohmann/json.hpp>
#include <optional>
#include <utility>

#include "absl/strings/str_cat.h"
#include "bench/printable.h"

namespace baton::bench {
namespace {

using Json = nlohmann::ordered_json;

template <typename T>
Json OrNull(const std::optional<T>& value) {
  return value ? Json(*value) : Json();
}

void AddThroughput(const Throughput& work, Json& json) {
  json["duration"] = work.seconds;
  json["completed"] = work.requests;
  json["total_input_tokens"] = work.prompt_tokens;
  json["total_output_tokens"] = work.output_tokens;
  json["request_throughput"] = work.PerSecond(work.requests);
  json["input_throughput"] = work.PerSecond(work.prompt_tokens);
  json["output_throughput"] = work.PerSecond(work.output_tokens);
  json["total_token_throughput"] = work.PerSecond(work.prompt_tokens + work.output_tokens);
}

void AddLatency(const char* metric, const std::optional<Distribution>& ms, Json& json) {
  for (const auto& [name, figure] : {std::pair{"mean", &Distribution::mean},
                                     {"median", &Distribution::median},
                                     {"p90", &Distribution::p90},
                                     {"p99", &Distribution::p99},
                                     {"max", &Distribution::max}}) {
    json[absl::StrCat(name, "_", metric, "_ms")] = ms ? Json((*ms).*figure) : Json();
  }
}

Json Detail(const Exchange& exchange, Deadline start) {
  const Reply& reply = exchange.reply;
  Json json;
  json["sent_ms"] = Milliseconds(reply.sent - start);
  json["ended_ms"] = Milliseconds(reply.ended - start);
  json["input_tokens"] = exchange.usage().prompt_tokens;
  json["output_tokens"] = exchange.usage().output_tokens;
  json["error"] = reply.error.empty() ? Json() : Json(Printable(reply.error));
  Json& chunks = json["chunks_ms"] = Json::array();
  for (const Deadline chunk : reply.chunks) chunks.push_back(Milliseconds(chunk - start));
  return json;
}

Json RunJson(const RunResult& run) {
  const Summary& summary = run.summary;
  Json json;
  json["max_concurrency"] = OrNull(run.load.max_concurrency);
  json["request_rate"] = OrNull(run.load.request_rate);
  json["trace_speed"] = OrNull(run.load.trace_speed);
  AddThroughput(summary.whole, json);
  json["steady_state"] = nullptr;
  if (summary.steady) AddThroughput(*summary.steady, json["steady_state"]);
  json["good_requests"] = OrNull(summary.good_requests);
  json["request_goodput"] = OrNull(summary.Goodput());
  AddLatency("ttft", summary.ttft, json);
  AddLatency("tpot", summary.tpot, json);
  AddLatency("itl", summary.itl, json);
  AddLatency("e2el", summary.e2el, json);
  AddLatency("send_delay", summary.send_delay, json);
  json["cached_tokens"] = summary.cached_tokens;
  json["short_replies"] = summary.short_replies;
  json["replies_without_usage"] = summary.replies_without_usage;
  json["client_cpu_seconds"] = run.client_cpu_seconds;
  json["failed"] = summary.failed;
  json["failures"] = Json::array();
  for (const Failure& failure : summary.failures) {
    json["failures"].push_back({{"cause", Printable(failure.cause)}, {"count", failure.count}});
  }
  for (const Exchange& exchange : run.exchanges) {
    json["requests"].push_back(Detail(exchange, run.exchanges.front().reply.sent));
  }
  return json;
}

void AddWorkload(const WorkloadOptions& workload, Json& json) {
  json["dataset_name"] = kDatasets[static_cast<int>(workload.dataset)];
  json["seed"] = workload.seed;
  if (workload.dataset != Dataset::kRandom) json["dataset_path"] = workload.path;
  if (workload.dataset != Dataset::kText) json["vocab_size"] = workload.vocab_size;
  if (workload.dataset == Dataset::kMooncake) {
    json["trace_length_scale"] = workload.trace_length_scale;
  } else {
    json["output_len"] = workload.output_len;
  }
  if (workload.dataset == Dataset::kRandom) {
    json["input_len"] = workload.input_len;
    json["prefix_len"] = workload.prefix_len;
    json["range_ratio"] = workload.range_ratio;
  }
}

}  // namespace

std::string ReportJson(const Report& report) {
  const Options& options = report.options;
  Json json;
  json["date"] = report.date;
  json["label"] = options.label;
  json["backend"] = kProtocols[static_cast<int>(options.client.protocol)];
  json["server"] = report.server();
  json["model_id"] = options.client.model;
  json["ignore_eos"] = options.client.ignore_eos;
  json["temperature"] = options.client.temperature;
  json["extra_body"] = options.client.extra_body;
  AddWorkload(options.workload, json);
  json["num_warmups"] = options.num_warmups;
  json["goodput_ms"]["ttft"] = OrNull(options.limits.ttft_ms);
  json["goodput_ms"]["tpot"] = OrNull(options.limits.tpot_ms);
  json["goodput_ms"]["e2el"] = OrNull(options.limits.e2el_ms);
  json["interrupted"] = report.interrupted;
  json["runs"] = Json::array();
  for (const RunResult& run : report.runs) json["runs"].push_back(RunJson(run));
  return json.dump(2, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace) + "\n";
}

}  // namespace baton::bench
