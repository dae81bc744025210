#include "cli/flags.h"

#include "base/testing.h"
#include "cli/terminal_text.h"

namespace baton {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::StartsWith;
using Words = std::vector<std::string>;

template <typename T>
T Parse(const Words& words) {
  const absl::StatusOr<Invocation> invocation = ParseCommandLine(words);
  EXPECT_OK(invocation);
  return std::get<T>(invocation.value());
}

TEST(Flags, ServeNeedsNoArguments) {
  const auto serve = Parse<ServeOptions>({"serve"});
  EXPECT_EQ(serve.router.checkpoint.model, "HuggingFaceTB/SmolLM2-135M-Instruct");
  EXPECT_EQ(serve.router.host, "127.0.0.1");
  EXPECT_EQ(serve.prefill_replicas, std::nullopt);
  EXPECT_EQ(serve.decode_replicas, std::nullopt);
  EXPECT_THAT(serve.common_flags, IsEmpty());
  EXPECT_THAT(serve.engine_flags, IsEmpty());
}

TEST(Flags, EachRoleHasPortsOfItsOwn) {
  const auto router = Parse<RouterCommand>({"router", "m", "--decode", "a:1"});
  const NodeOptions prefill = Parse<NodeCommand>({"prefill", "m"}).options;
  const NodeOptions decode = Parse<NodeCommand>({"decode", "m"}).options;
  EXPECT_EQ(std::pair(router.port, router.grpc_port), std::pair(8000, 50051));
  EXPECT_EQ(std::pair(prefill.port, prefill.grpc_port), std::pair(8001, 50052));
  EXPECT_EQ(std::pair(decode.port, decode.grpc_port), std::pair(8002, 50053));
}

TEST(Flags, WhatServePassesOnMeansTheSameToANode) {
  const auto serve = Parse<ServeOptions>({"serve",
                                          "--device",
                                          "cpu",
                                          "--threads",
                                          "3",
                                          "--kv-transport",
                                          "grpc",
                                          "--max-model-len",
                                          "100",
                                          "--max-num-seqs",
                                          "7",
                                          "--max-num-batched-tokens",
                                          "33",
                                          "--block-size",
                                          "32",
                                          "--num-kv-blocks",
                                          "010",
                                          "--max-partition-size",
                                          "128",
                                          "--gpu-memory-utilization",
                                          "0.5",
                                          "--no-enable-prefix-caching",
                                          "--revision",
                                          "v2",
                                          "--load-format",
                                          "dummy",
                                          "--served-model-name",
                                          "my model",
                                          "--port",
                                          "1234"});
  Words words = {"prefill", "m"};
  words.insert(words.end(), serve.common_flags.begin(), serve.common_flags.end());
  words.insert(words.end(), serve.engine_flags.begin(), serve.engine_flags.end());
  const auto node = Parse<NodeCommand>(words);
  const EngineOptions& engine = node.options.engine;
  EXPECT_EQ(node.role, NodeRole::kPrefill);
  EXPECT_EQ(node.transport, TransportChoice::kGrpc);
  EXPECT_EQ(node.options.device, DeviceChoice::kCpu);
  EXPECT_EQ(node.options.threads, 3);
  EXPECT_EQ(node.options.port, 8001);
  EXPECT_EQ(node.options.checkpoint.revision, "v2");
  EXPECT_TRUE(node.options.checkpoint.dummy_weights);
  EXPECT_EQ(engine.max_model_len, 100);
  EXPECT_EQ(engine.max_num_seqs, 7);
  EXPECT_EQ(engine.max_num_batched_tokens, 33);
  EXPECT_EQ(engine.block_size, 32);
  EXPECT_EQ(engine.num_kv_blocks, 10);
  EXPECT_EQ(engine.max_partition_size, 128);
  EXPECT_EQ(engine.gpu_memory_utilization, 0.5);
  EXPECT_FALSE(engine.enable_prefix_caching);
  EXPECT_THAT(serve.common_flags, testing::Contains("--served-model-name=my model"));
}

TEST(Flags, VllmsModelFlagsReachTheRouterAndSuitEveryRole) {
  const std::string chat_template = "[INST] {{ messages[0]['content'] }},\n{} [/INST]";
  const auto serve = Parse<ServeOptions>(
      {"serve", "--dtype", "half", "--enable-auto-tool-choice", "m", "--tool-call-parser", "hermes",
       "--reasoning-parser", "qwen3", "--generation-config", "vllm", "--chat-template",
       chat_template, "--trust-remote-code", "--enable-prefix-caching"});
  const auto command = [&](Words words) {
    words.insert(words.end(), serve.common_flags.begin(), serve.common_flags.end());
    return words;
  };
  const auto router = Parse<RouterCommand>(command({"router", "m", "--decode=a:1"}));
  EXPECT_EQ(router.chat_template, chat_template);
  EXPECT_EQ(router.tool_call_parser, "hermes");
  EXPECT_EQ(router.reasoning_parser, "qwen3");
  EXPECT_EQ(router.generation_config, "vllm");
  EXPECT_THAT(Parse<TextToPrint>({"--version"}).text, StartsWith("baton " + router.version + " "));
  for (const char* role : {"prefill", "decode"}) {
    const auto node = Parse<NodeCommand>(command({role, "m", serve.engine_flags.at(0)}));
    EXPECT_TRUE(node.options.engine.enable_prefix_caching);
  }
}

TEST(Flags, RefusesVllmsValuesThatCannotBeHonoured) {
  for (const char* flag : {"--dtype=int8", "--tool-call-parser=pythonic",
                           "--reasoning-parser=hermes", "--enable-auto-tool-choice=false"}) {
    const std::string name = std::string(flag).substr(2, std::string_view(flag).find('=') - 2);
    EXPECT_THAT(ParseCommandLine({"serve", flag}),
                IsError(absl::StatusCode::kInvalidArgument, name));
  }
}

TEST(Flags, ServeGivesTheLimitsToEveryRoleAndTheRoutingFlagsToTheRouter) {
  const auto serve = Parse<ServeOptions>(
      {"serve", "--routing-policy=round-robin", "--disaggregate=auto", "--max-failovers=0",
       "--failover-timeout=0.25", "--drain-delay=010", "--drain-timeout=20",
       "--max-queued-requests=9", "--stall-timeout=7", "--max-prompt-tokens-per-step=12"});
  const auto command = [&](Words words, const Words& own) {
    words.insert(words.end(), serve.common_flags.begin(), serve.common_flags.end());
    words.insert(words.end(), own.begin(), own.end());
    return words;
  };
  const auto router =
      Parse<RouterCommand>(command({"router", "m", "--decode=a:1"}, serve.routing_flags));
  EXPECT_EQ(router.placement.routing_policy, RoutingPolicy::kRoundRobin);
  EXPECT_EQ(router.placement.disaggregate, Disaggregate::kAuto);
  EXPECT_EQ(router.max_failovers, 0);
  EXPECT_EQ(ToSeconds(router.failover_timeout), 0.25);
  EXPECT_EQ(ToSeconds(router.drain_delay), 10);
  EXPECT_EQ(ToSeconds(router.drain_timeout), 20);
  EXPECT_EQ(router.max_queued_requests, 9);
  const NodeOptions node = Parse<NodeCommand>(command({"decode", "m"}, serve.engine_flags)).options;
  EXPECT_EQ(ToSeconds(node.drain_timeout), 20);
  EXPECT_EQ(node.max_queued_requests, 9);
  EXPECT_EQ(ToSeconds(node.stall_timeout), 7);
  EXPECT_EQ(node.engine.max_prompt_tokens_per_step, 12);
}

TEST(Flags, AsyncSchedulingIsLeftToTheDeviceUnlessGiven) {
  const auto on_node = [](Words serve_words) {
    serve_words.insert(serve_words.begin(), "serve");
    Words words = Parse<ServeOptions>(serve_words).engine_flags;
    words.insert(words.begin(), {"decode", "m"});
    return Parse<NodeCommand>(words).options.engine.async_scheduling;
  };
  EXPECT_EQ(on_node({}), std::nullopt);
  EXPECT_EQ(on_node({"--async-scheduling"}), true);
  EXPECT_EQ(on_node({"--async-scheduling", "--no-async-scheduling"}), false);
}

TEST(Flags, TheLastValueOfARepeatedFlagWins) {
  const auto node = Parse<NodeCommand>({"decode", "m", "--threads=1", "--device=cuda",
                                        "--no-enable-prefix-caching", "--threads=2", "--device=cpu",
                                        "--enable-prefix-caching"});
  EXPECT_EQ(node.options.threads, 2);
  EXPECT_EQ(node.options.device, DeviceChoice::kCpu);
  EXPECT_TRUE(node.options.engine.enable_prefix_caching);
}

TEST(Flags, AddressesAddUpAndLeaveTheModelAlone) {
  const auto router = Parse<RouterCommand>(
      {"router", "--decode", "a:1,[::1]:2", "--prefill", "p.my-ns.svc.:4", "--decode", "c:3", "m"});
  EXPECT_THAT(router.decode, ElementsAre("a:1", "[::1]:2", "c:3"));
  EXPECT_THAT(router.prefill, ElementsAre("p.my-ns.svc.:4"));
  EXPECT_EQ(router.checkpoint.model, "m");
}

TEST(Flags, ChatKeepsZerosAndTextAsGiven) {
  const auto chat = Parse<ChatOptions>({"chat", "--temperature", "0", "--seed", "-5", "--stop",
                                        "[a,b]", "--stop", "{}", "--system", "[x]", "{}"});
  EXPECT_EQ(chat.temperature, 0.0F);
  EXPECT_EQ(chat.seed, -5);
  EXPECT_EQ(chat.top_p, std::nullopt);
  EXPECT_THAT(chat.stop, ElementsAre("[a,b]", "{}"));
  EXPECT_EQ(chat.system, "[x]");
  EXPECT_EQ(chat.message, "{}");
}

TEST(Flags, ARoleNameIsAModelOrAMessageAfterTheSubcommand) {
  EXPECT_EQ(Parse<ChatOptions>({"chat", "serve"}).message, "serve");
  EXPECT_EQ(Parse<ServeOptions>({"serve", "chat"}).router.checkpoint.model, "chat");
  EXPECT_EQ(Parse<NodeCommand>({"decode", "--", "-m"}).options.checkpoint.model, "-m");
}

TEST(Flags, ABadValueIsRefusedByItsFlagsName) {
  const std::vector<Words> cases = {
      {"serve", "--port", "65536"},
      {"serve", "--port", "http"},
      {"serve", "--host", ""},
      {"serve", "--threads", "0"},
      {"serve", "--threads", "1.5"},
      {"serve", "--device", "tpu"},
      {"serve", "--block-size", "24"},
      {"serve", "--max-partition-size", "100"},
      {"serve", "--max-model-len", "99999999999999999999"},
      {"serve", "--gpu-memory-utilization", "nan"},
      {"serve", "--gpu-memory-utilization", "90"},
      {"serve", "--decode-replicas", "0"},
      {"serve", "--prefill-replicas", "-1"},
      {"serve", "--served-model-name", "\xff"},
      {"serve", "--no-such-flag"},
      {"router", "--decode", "host", "m"},
      {"router", "--decode", "a:1,", "m"},
      {"router", "--decode", "http://a:1", "m"},
      {"router", "--decode", "a:1, b:2", "m"},
      {"router", "--routing-policy", "random", "--decode=a:1", "m"},
      {"serve", "--disaggregate", "never"},
      {"serve", "--max-queued-requests", "0"},
      {"serve", "--max-failovers", "-1"},
      {"serve", "--drain-timeout", "-1"},
      {"serve", "--drain-timeout", "5m"},
      {"serve", "--drain-delay", "1e30"},
      {"serve", "--failover-timeout", "nan"},
      {"decode", "--stall-timeout", "0", "m"},
      {"decode", "--routing-policy", "round-robin", "m"},
      {"status", "--address", "host"},
      {"chat", "--top-p", "0"},
      {"chat", "--temperature", "inf"},
      {"chat", "--address", "a:0"},
  };
  for (const Words& words : cases) {
    EXPECT_THAT(ParseCommandLine(words).status(),
                IsError(absl::StatusCode::kInvalidArgument, words[1]))
        << testing::PrintToString(words);
  }
}

TEST(Flags, WhatIsMissingOrUnknownIsNamed) {
  const auto refused = [](const char* name) {
    return IsError(absl::StatusCode::kInvalidArgument, name);
  };
  EXPECT_THAT(ParseCommandLine({"router", "m"}).status(), refused("--decode"));
  EXPECT_THAT(ParseCommandLine({"decode"}).status(), refused("MODEL"));
  EXPECT_THAT(ParseCommandLine({"sreve"}).status(), refused("sreve"));
}

TEST(Flags, HelpDescribesTheChosenSubcommand) {
  EXPECT_THAT(Parse<TextToPrint>({}).text, AllOf(HasSubstr("serve"), HasSubstr("chat")));
  EXPECT_THAT(Parse<TextToPrint>({"decode", "--help"}).text,
              AllOf(HasSubstr("--node-name"), HasSubstr("50053")));
  EXPECT_THAT(Parse<TextToPrint>({"--version"}).text, StartsWith("baton 0."));
}

TEST(TerminalText, ControlsGoAndTextStays) {
  EXPECT_EQ(WithoutControls("a\x1b[2J\r\b\a\x7f\u009bb"), "a[2Jb");
  EXPECT_EQ(WithoutControls("é\tÛ\n£😀"), "é\tÛ\n£😀");
}

TEST(TerminalText, AShellWordIsQuotedOnlyIfItMustBe) {
  EXPECT_EQ(ShellWord("./out/baton"), "./out/baton");
  EXPECT_EQ(ShellWord("[::1]:80"), "'[::1]:80'");
  EXPECT_EQ(ShellWord("it's $HOME"), R"('it'\''s $HOME')");
}

}  // namespace
}  // namespace baton
