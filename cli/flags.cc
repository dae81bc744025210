#include "cli/flags.h"

#include <CLI/CLI.hpp>
#include <memory>
#include <set>
#include <utility>

#include "absl/log/log.h"
#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "cli/bench_flags.h"
#include "cli/client_flags.h"
#include "cli/flag_kinds.h"
#include "cli/parse_words.h"
#include "cli/rank_flags.h"
#include "cli/security_flags.h"
#include "cli/version.h"
#include "text/chat/reply_format.h"

namespace baton {
namespace flags {
namespace {

constexpr char kDefaultModel[] = "HuggingFaceTB/SmolLM2-135M-Instruct";
constexpr char kModelGroup[] = "MODEL FLAGS";
constexpr char kEngineGroup[] = "ENGINE FLAGS";
constexpr char kLimitGroup[] = "LIMITS";
constexpr char kRoutingGroup[] = "ROUTING FLAGS";
constexpr int kMaxReplicas = 64;

// A name that ChooseReplyFormat() knows, for tool calls or else for thinking.
CLI::Validator ParserName(bool for_tools) {
  const auto check = [for_tools](const std::string& name) {
    const absl::Status status =
        ChooseReplyFormat(std::nullopt, for_tools ? name : "", for_tools ? "" : name).status();
    // CLI11 puts the flag before the message itself.
    return status.ok() ? "" : std::string(status.message().substr(status.message().find(' ') + 1));
  };
  return {check, ""};
}

// Only the router uses these. Nodes take them so that one set of model flags suits every role.
void AddTextFlags(CLI::App& app, ServingOptions& options) {
  app.add_option("--served-model-name", options.served_model_name,
                 "The model's name in the router's APIs")
      ->check(Text())
      ->default_str("MODEL");
  app.add_option("--chat-template", options.chat_template,
                 "A Jinja file, or the template itself. Default: the model's")
      ->check(Text());
  app.add_option("--generation-config", options.generation_config,
                 "Where sampling defaults come from: auto for the model's generation_config.json, "
                 "vllm for none, or a folder with that file")
      ->check(Text())
      ->capture_default_str();
  app.add_option("--tool-call-parser", options.tool_call_parser,
                 "The format of tool calls, by vLLM's name. Default: what the chat template uses")
      ->check(ParserName(/*for_tools=*/true));
  app.add_option("--reasoning-parser", options.reasoning_parser, "The format of thinking, likewise")
      ->check(ParserName(/*for_tools=*/false));
  app.add_flag("--enable-auto-tool-choice", "For vLLM's command lines: this is always on")
      ->disable_flag_override();
}

// `Options` is a kind of RouterOptions, or NodeOptions.
template <typename Options>
void AddServerFlags(CLI::App& app, Options& options, ServingOptions& text_options) {
  CheckpointSpec& checkpoint = options.checkpoint;
  app.add_option("MODEL", checkpoint.model, "A folder, or a name on the Hugging Face hub")
      ->required(checkpoint.model.empty())
      ->capture_default_str();
  app.add_option("--host", options.host, "The address to listen on; 0.0.0.0 for all")
      ->check(Text())
      ->capture_default_str();
  AddInteger(app, "--port", options.port, Integer(0, 65535), "The HTTP port; 0 takes a free one");
  AddInteger(app, "--grpc-port", options.grpc_port, Integer(0, 65535), "The gRPC port, likewise");

  app.option_defaults()->group(kModelGroup);
  app.add_option("--revision", checkpoint.revision, "A branch, tag or commit on the hub")
      ->check(Text())
      ->default_str("main");
  AddChoice(app, "--load-format", checkpoint.dummy_weights,
            {{"auto", false}, {"safetensors", false}, {"dummy", true}},
            "dummy needs only config.json, and makes up the weights");
  const auto warn_of_dtype = [](const std::string& name) {
    LOG_IF(WARNING, name != "auto" && name != "bfloat16")
        << "--dtype " << name << " has no effect: weights always run as bfloat16";
  };
  app.add_option_function<std::string>("--dtype", warn_of_dtype,
                                       "For vLLM's command lines: weights always run as bfloat16")
      ->check(CLI::IsMember({"auto", "bfloat16", "half", "float16", "float", "float32"}));
  app.add_flag("--trust-remote-code", "For vLLM's command lines: no checkpoint's code is ever run");
  AddTextFlags(app, text_options);

  app.option_defaults()->group(kLimitGroup);
  AddInteger(app, "--max-queued-requests", options.max_queued_requests, Integer(1, 1 << 20),
             "New requests are refused while this many wait in one process");
  AddSeconds(app, "--drain-timeout", options.drain_timeout, 0,
             "How long open requests may go on after SIGTERM or SIGINT");
}

void AddRoutingFlags(CLI::App& app, RouterOptions& options) {
  app.option_defaults()->group(kRoutingGroup);
  AddChoice(app, "--routing-policy", options.placement.routing_policy,
            {{"cache-aware", RoutingPolicy::kCacheAware},
             {"least-loaded", RoutingPolicy::kLeastLoaded},
             {"round-robin", RoutingPolicy::kRoundRobin}},
            "How nodes are chosen for a request");
  AddChoice(app, "--disaggregate", options.placement.disaggregate,
            {{"always", Disaggregate::kAlways}, {"auto", Disaggregate::kAuto}},
            "auto lets a decode node compute a prompt when that is better for both latencies");
  AddInteger(app, "--max-failovers", options.max_failovers, Integer(0, 1000),
             "How many failures of its decode node a request outlives");
  AddSeconds(app, "--failover-timeout", options.failover_timeout, 0,
             "How long a request waits for a decode node after one was lost");
  AddSeconds(app, "--drain-delay", options.drain_delay, 0,
             "How long the router still accepts requests after it has turned unready");
  AddSeconds(app, "--grpc-max-connection-age", options.grpc_max_connection_age, 0,
             "gRPC clients connect anew after this long, and their open calls go on. 0 is never");
}

void AddEngineFlags(CLI::App& app, NodeCommand& command) {
  EngineOptions& engine = command.options.engine;
  app.option_defaults()->group(kEngineGroup);
  AddChoice(
      app, "--device", command.options.device,
      {{"auto", DeviceChoice::kAuto}, {"cpu", DeviceChoice::kCpu}, {"cuda", DeviceChoice::kCuda}},
      "auto takes a GPU if there is one");
  AddInteger(app, "--threads", command.options.threads, Integer(1, 1024),
             "CPU threads of each node, for all its ranks. Default: its share of the cores");
  AddChoice(app, "--kv-transport", command.transport,
            {{"auto", TransportChoice::kAuto},
             {"nccl", TransportChoice::kNccl},
             {"ipc", TransportChoice::kIpc},
             {"grpc", TransportChoice::kGrpc}},
            "How KV moves from prefill to decode");
  AddInteger(app, "--max-model-len", engine.max_model_len, Integer(2, kMaxTokens),
             "The most tokens in a prompt and its reply. Default: the model's limit, or what fits");
  AddInteger(app, "--max-num-seqs", engine.max_num_seqs, Integer(1, 4096),
             "The most sequences in one step");
  AddInteger(app, "--max-num-batched-tokens", engine.max_num_batched_tokens, Integer(1, 1 << 17),
             "The most tokens in one step. Default: 96 for each CPU thread, 8192 on a GPU");
  AddInteger(app, "--max-prompt-tokens-per-step", engine.max_prompt_tokens_per_step,
             Integer(1, 1 << 17),
             "The most prompt tokens in a step that also has streams. Default: a quarter of the "
             "step if the cluster has prefill nodes, or else all of it");
  AddInteger(app, "--block-size", engine.block_size, PowerOfTwo(8, 4096),
             "Tokens in one KV block. Context parallelism may raise it");
  AddInteger(app, "--num-kv-blocks", engine.num_kv_blocks, Integer(1, kMaxTokens),
             "Blocks in each node's KV cache. Default: sized from free memory");
  AddInteger(app, "--max-partition-size", engine.max_partition_size,
             Integer("a multiple of 64 from 64 to 1048576",
                     [](int64_t n) { return n >= 64 && n <= 1 << 20 && n % 64 == 0; }),
             "Keys in one partition of attention. Paired nodes must agree");
  AddChoice(app, "--quantization", engine.fp8_weights, {{"auto", false}, {"fp8", true}},
            "fp8 quantizes the layers' weights at load. auto takes them as they are stored");
  AddChoice(app, "--kv-cache-dtype", engine.fp8_kv_cache,
            {{"auto", false}, {"fp8", true}, {"fp8_e4m3", true}},
            "fp8 halves the KV cache's blocks and the handoff. auto is BF16");
  app.add_option("--gpu-memory-utilization", engine.gpu_memory_utilization,
                 "The share of a GPU's memory to use. serve splits it between that GPU's nodes")
      ->check(Fraction())
      ->capture_default_str();
  app.add_flag("--enable-prefix-caching,!--no-enable-prefix-caching", engine.enable_prefix_caching,
               "Reuse the KV of prompts that begin alike. On by default");
  app.add_flag_function(
      "--async-scheduling,!--no-async-scheduling",
      [&engine](int64_t on) { engine.async_scheduling = on > 0; },
      "Plan and queue each step while the one before it runs. On by default on a GPU");
  AddInteger(app, "--stream-interval", command.options.stream_interval, Integer(1, 1024),
             "Stream this many tokens at a time, after the first. More saves a router's CPU");
  AddSeconds(app, "--stall-timeout", command.options.stall_timeout, 0.1,
             "/health fails once a node has had work and finished no step for this long");
  app.add_option("--speculative-config", command.options.speculative_config,
                 R"(Speculative decoding, such as '{"method": "ngram"}')")
      ->type_name("JSON")
      ->group("SPECULATION");  // serve does not pass it on as it is: each role may have its own.
}

// The flags of `groups` that were given, for a child's command line.
std::vector<std::string> GivenFlags(const CLI::App& app, const std::set<std::string>& groups) {
  std::vector<std::string> flags;
  for (const CLI::Option* option : app.get_options()) {
    if (!groups.contains(option->get_group()) || option->empty()) continue;
    flags.push_back(
        absl::StrCat("--", option->get_lnames().front(), "=", option->results().back()));
  }
  return flags;
}

// Each Define function gives `app` its flags. If it is the chosen subcommand, it sets `result`.

void DefineServe(CLI::App& app, Invocation& result) {
  const auto options = std::make_shared<ServeOptions>();
  options->router.checkpoint.model = kDefaultModel;
  options->router.drain_delay = {};  // No load balancer needs time to notice.
  app.add_option("--prefill-replicas", options->prefill_replicas,
                 "Prefill nodes. With 0, decode nodes compute the prompts")
      ->transform(Integer(0, kMaxReplicas))
      ->default_str("1");
  app.add_option("--decode-replicas", options->decode_replicas, "Decode nodes")
      ->transform(Integer(1, kMaxReplicas))
      ->default_str("1");
  app.add_option("--prefill-speculative-config", options->prefill_speculative_config,
                 "Overrides --speculative-config on prefill nodes")
      ->type_name("JSON");
  app.add_option("--decode-speculative-config", options->decode_speculative_config,
                 "Overrides it on decode nodes")
      ->type_name("JSON");
  AddServerFlags(app, options->router, options->router);
  AddRoutingFlags(app, options->router);
  AddEngineFlags(app, options->node);
  AddRankFlags(app, options->node.options);
  AddRoleRankFlags(app, *options);
  AddFrontFlags(app, options->router);
  AddProcessFlags(app, options->process);
  app.callback([&app, &result, options] {
    TakeKeysFromEnvironment(options->router.api_keys, /*may_be_empty=*/false);
    options->common_flags = GivenFlags(app, {kModelGroup, kLimitGroup});
    options->routing_flags = GivenFlags(app, {kRoutingGroup});
    options->engine_flags = GivenFlags(app, {kEngineGroup, kRankGroup});
    ResolveRoleRanks(app, *options);
    result = *options;
  });
}

void DefineRouter(CLI::App& app, Invocation& result) {
  const auto options = std::make_shared<RouterCommand>();
  options->version = kVersion;
  AddAddresses(app, "--prefill", options->prefill,
               "The prefill nodes' gRPC addresses. A DNS name stands for all of its addresses, and "
               "is looked up again and again. With none, decode nodes compute the prompts");
  AddAddresses(app, "--decode", options->decode, "The decode nodes', likewise")->required();
  AddServerFlags(app, *options, *options);
  AddRoutingFlags(app, *options);
  AddFrontFlags(app, *options);
  AddProcessFlags(app, options->process);
  app.callback([&result, options] {
    TakeKeysFromEnvironment(options->api_keys, /*may_be_empty=*/false);
    result = *options;
  });
}

void DefineNode(CLI::App& app, NodeRole role, int port, int grpc_port, Invocation& result) {
  const auto command = std::make_shared<NodeCommand>(
      NodeCommand{.role = role, .options = {.port = port, .grpc_port = grpc_port}});
  const auto unused = std::make_shared<ServingOptions>();
  app.add_option("--node-name", command->options.name, "Its name in logs and records")
      ->check(Text())
      ->default_str("HOSTNAME:GRPC_PORT");
  AddServerFlags(app, command->options, *unused);
  AddEngineFlags(app, *command);
  AddRankFlags(app, command->options);
  AddProcessFlags(app, command->process);
  app.callback([&result, command, unused] { result = *command; });
}

void DefineSubcommands(CLI::App& app, Invocation& result) {
  DefineServe(*app.add_subcommand("serve", "Run a router and its nodes on this machine"), result);
  DefineChat(*app.add_subcommand("chat", "Talk to a running server"), result);
  DefineStatus(*app.add_subcommand("status", "Show a running server's nodes"), result);
  DefineBench(*app.add_subcommand("bench", "Measure any OpenAI-compatible server"), result);
  DefineRouter(*app.add_subcommand("router", "Run the router, which serves the APIs"), result);
  DefineNode(*app.add_subcommand("prefill", "Run a node that computes prompts"), NodeRole::kPrefill,
             8001, 50052, result);
  DefineNode(*app.add_subcommand("decode", "Run a node that generates tokens"), NodeRole::kDecode,
             8002, 50053, result);
  DefineRank(*app.add_subcommand("rank"), result);
}

}  // namespace
}  // namespace flags

absl::StatusOr<Invocation> ParseCommandLine(const std::vector<std::string>& arguments) {
  CLI::App app("Serves a language model, with prefill and decode in separate processes.", "baton");
  app.set_version_flag("--version", VersionLine(), "Print the version and exit");
  app.option_defaults()->multi_option_policy(CLI::MultiOptionPolicy::TakeLast);
  app.get_formatter()->column_width(36);
  app.get_formatter()->right_column_width(64);
  app.get_formatter()->long_option_alignment_ratio(1.0F / 6);
  app.require_subcommand(0, 1);

  Invocation result;
  flags::DefineSubcommands(app, result);
  try {
    RETURN_IF_ERROR(flags::ParseWords(app, arguments));
  } catch (const CLI::CallForVersion& version) {
    return TextToPrint{absl::StrCat(version.what(), "\n")};
  } catch (const CLI::CallForHelp&) {
    return TextToPrint{app.help()};
  }
  if (app.get_subcommands().empty()) return TextToPrint{app.help()};
  return result;
}

}  // namespace baton
