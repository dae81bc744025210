// The flags of `baton bench`. Like flag_kinds.h, it is for flags.cc alone.
#pragma once

#include <memory>
#include <optional>

#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "bench/options.h"
#include "cli/flag_kinds.h"
#include "cli/flags.h"
#include "cli/security_flags.h"

namespace baton::flags {

inline constexpr int kMaxBenchTokens = 1 << 22;
inline constexpr int kMaxBenchRequests = 10'000'000;
inline constexpr int kMaxSweepValues = 64;

// `names` spell the enumerators in order.
template <typename Enum, size_t Size>
void AddEnum(CLI::App& app, const char* flag, Enum& target,
             const std::array<const char*, Size>& names, const char* help) {
  std::vector<std::pair<std::string, Enum>> choices(Size);
  for (int i = 0; i < Size; ++i) choices[i] = {names[i], static_cast<Enum>(i)};
  AddChoice(app, flag, target, choices, help);
}

inline void AddSweep(CLI::App& app, const char* flag, std::vector<double>& target,
                     const std::string& what, bool (*good)(double), const char* help) {
  // Empty if `text` is no such list.
  const auto parse = [good](const std::string& text) {
    std::vector<double> values;
    for (const std::string_view item : absl::StrSplit(text, ',')) {
      double value = 0;
      if (!absl::SimpleAtod(item, &value) || !good(value) || values.size() == kMaxSweepValues) {
        return std::vector<double>();
      }
      values.push_back(value);
    }
    return values;
  };
  app.add_option_function<std::string>(
         flag, [&target, parse](const std::string& text) { target = parse(text); }, help)
      ->check(Expect(absl::StrCat(what, ", or up to ", kMaxSweepValues, " with commas between"),
                     [parse](const std::string& text) { return !parse(text).empty(); }))
      ->type_name("N[,N...]");
}

// Reads one such as "ttft:500".
inline bool SetLatencyLimit(const std::string& text, bench::LatencyLimits& limits) {
  const std::pair<std::string, std::string> parts = absl::StrSplit(text, absl::MaxSplits(':', 1));
  const std::map<std::string, std::optional<double>*> fields = {
      {"ttft", &limits.ttft_ms}, {"tpot", &limits.tpot_ms}, {"e2el", &limits.e2el_ms}};
  double ms = 0;
  if (!fields.contains(parts.first) || !absl::SimpleAtod(parts.second, &ms)) return false;
  *fields.at(parts.first) = ms;
  return std::isfinite(ms) && ms > 0;
}

// Reports hold the URL, so it may not hold a password.
inline bool IsBaseUrl(const std::string& text) {
  const auto plain = [](char c) { return absl::ascii_isgraph(c) && !absl::StrContains("@?#", c); };
  std::string_view rest = text;
  return (absl::ConsumePrefix(&rest, "http://") || absl::ConsumePrefix(&rest, "https://")) &&
         !rest.empty() && !rest.starts_with('/') && std::ranges::all_of(rest, plain);
}

inline void AddBenchServerFlags(CLI::App& app, bench::ClientOptions& client) {
  app.option_defaults()->group("SERVER");
  AddEnum(app, "--backend", client.protocol, bench::kProtocols,
          "Completions, chat, or Baton's gRPC");
  app.add_option("--base-url", client.base_url,
                 "An HTTP server. For its key, $OPENAI_API_KEY comes before $BATON_API_KEY")
      ->check(Expect("http://HOST[:PORT][/PATH] or https://...", IsBaseUrl))
      ->capture_default_str();
  app.add_option("--address", client.address, "The router's gRPC address")
      ->check(Expect("HOST:PORT", IsAddress))
      ->capture_default_str();
  app.add_option("--model", client.model, "Default: the first that the server lists")
      ->check(Text());
  app.add_flag("--ignore-eos,!--no-ignore-eos", client.ignore_eos,
               "Ask for replies of the full length. On by default");
  app.add_option("--temperature", client.temperature, "0 is greedy")
      ->check(Number("of at least 0", [](float x) { return x >= 0; }))
      ->capture_default_str();
  app.add_option("--extra-body", client.extra_body, "Merged into each HTTP request")
      ->type_name("JSON");
  AddSeconds(app, "--request-timeout", client.request_timeout, 0.1,
             "A request fails if it takes longer");
}

inline void AddBenchPromptFlags(CLI::App& app, bench::WorkloadOptions& workload) {
  app.option_defaults()->group("PROMPTS");
  AddEnum(app, "--dataset-name", workload.dataset, bench::kDatasets,
          "Made-up prompts, a file with one on each line, or a trace");
  app.add_option("--dataset-path", workload.path, "That file or trace");
  AddInteger(app, "--input-len,--random-input-len", workload.input_len, Integer(1, kMaxBenchTokens),
             "Tokens in a random prompt, after any prefix");
  AddInteger(app, "--output-len,--random-output-len", workload.output_len,
             Integer(1, kMaxBenchTokens), "Tokens in a reply, except in a trace");
  AddInteger(app, "--random-prefix-len", workload.prefix_len, Integer(0, kMaxBenchTokens),
             "Tokens that all random prompts begin with");
  app.add_option("--random-range-ratio", workload.range_ratio,
                 "Both lengths vary by up to this share, either way")
      ->check(Number("of at least 0 and below 1", [](float x) { return x >= 0 && x < 1; }));
  app.add_option("--trace-length-scale", workload.trace_length_scale,
                 "Shrinks a trace's prompts, prefixes and replies")
      ->check(Fraction());
  AddInteger(app, "--vocab-size", workload.vocab_size, Integer(2, 1 << 30),
             "Made-up token ids lie below it. Default: 32000, or less if the server says so");
  AddInteger(app, "--seed", workload.seed, Integer(0, INT32_MAX), "Of prompts and arrivals");
}

inline void AddBenchLoadFlags(CLI::App& app, bench::Options& options) {
  app.option_defaults()->group("LOAD (a list makes a sweep)");
  AddSweep(
      app, "--max-concurrency", options.max_concurrencies, "a whole number from 1 to 1000000",
      [](double n) { return n >= 1 && n <= 1e6 && n == std::floor(n); },
      "The most open requests. Default: no limit");
  AddSweep(
      app, "--request-rate", options.request_rates, "a number above 0 or inf",
      [](double rate) { return rate > 0; },
      "Poisson arrivals a second. Default: a trace's times, or else inf");
  AddSweep(
      app, "--trace-speed", options.trace_speeds, "a number above 0",
      [](double speed) { return speed > 0 && std::isfinite(speed); },
      "2 replays a trace twice as fast");
  AddInteger(app, "--num-prompts", options.num_prompts, Integer(1, kMaxBenchRequests),
             "Requests in each run. Default: the whole file, or 8 for each stream, or 100");
  AddInteger(app, "--num-warmups", options.num_warmups, Integer(0, kMaxBenchRequests),
             "Requests that go first and are not measured");
}

inline void AddBenchResultFlags(CLI::App& app, bench::Options& options) {
  app.option_defaults()->group("RESULTS");
  const auto set_limits = [&options](const std::vector<std::string>& limits) {
    for (const std::string& limit : limits) SetLatencyLimit(limit, options.limits);
  };
  const auto is_limit = [](const std::string& text) {
    bench::LatencyLimits unused;
    return SetLatencyLimit(text, unused);
  };
  app.add_option_function<std::vector<std::string>>(
         "--goodput", set_limits, "Limits in milliseconds, such as ttft:500 tpot:50 e2el:9000")
      ->multi_option_policy(CLI::MultiOptionPolicy::TakeAll)
      ->delimiter(',')
      ->check(Expect("ttft:MS, tpot:MS or e2el:MS", is_limit))
      ->type_name("NAME:MS");
  app.add_option("--result-filename", options.result_path, "Write the figures here, as JSON");
  app.add_flag("--save-detailed", options.save_detailed, "Add each request's times to them");
  app.add_option("--plot-filename", options.plot_path, "Draw a sweep here, as SVG");
  app.add_option("--label", options.label, "A title for both files")->check(Text());
}

// A flag that did nothing would leave its user measuring something else.
inline void RefuseIdleFlags(const CLI::App& app, const bench::Options& options) {
  const bool grpc = options.client.protocol == bench::Protocol::kGrpc;
  const bool random = options.workload.dataset == bench::Dataset::kRandom;
  const bool trace = options.workload.dataset == bench::Dataset::kMooncake;
  const auto needs = [&app](bool met, const char* what, const std::vector<std::string>& names) {
    for (const std::string& name : names) {
      if (!met && app.count(name) > 0)
        throw CLI::ValidationError(absl::StrCat(name, " needs ", what));
    }
  };
  needs(grpc, "--backend grpc", {"--address", "--tls", "--tls-server-name"});
  needs(!grpc, "--backend openai or openai-chat", {"--base-url", "--extra-body"});
  needs(grpc || options.client.base_url.starts_with("https://"), "an https:// --base-url",
        {"--tls-ca-file"});
  needs(random, "--dataset-name random",
        {"--input-len", "--random-prefix-len", "--random-range-ratio"});
  needs(!random, "--dataset-name text or mooncake", {"--dataset-path"});
  needs(random || !options.workload.path.empty(), "--dataset-path", {"--dataset-name"});
  needs(trace, "--dataset-name mooncake", {"--trace-speed", "--trace-length-scale"});
  needs(!trace, "--dataset-name random or text", {"--output-len"});
  needs(options.request_rates.empty(), "the trace's times, which --request-rate replaces",
        {"--trace-speed"});
  needs(!options.result_path.empty(), "--result-filename", {"--save-detailed"});
  needs(options.plot_path != options.result_path, "a file of its own", {"--plot-filename"});

  const int sweeps = (options.max_concurrencies.size() > 1) + (options.request_rates.size() > 1) +
                     (options.trace_speeds.size() > 1);
  needs(sweeps > 0, "a sweep, such as --max-concurrency 1,4,16", {"--plot-filename"});
  needs(sweeps < 2, "a single value while another flag is swept", {"--max-concurrency"});
}

inline void DefineBench(CLI::App& app, Invocation& result) {
  const auto options = std::make_shared<bench::Options>();
  AddBenchServerFlags(app, options->client);
  AddBenchPromptFlags(app, options->workload);
  AddBenchLoadFlags(app, *options);
  AddBenchResultFlags(app, *options);
  AddAccessFlags(app, options->client.access);
  app.callback([&app, &result, options] {
    RefuseIdleFlags(app, *options);
    bench::ClientOptions& client = options->client;
    if (client.protocol != bench::Protocol::kGrpc) {
      TakeKeysFromEnvironment(client.access.key, /*may_be_empty=*/true, "OPENAI_API_KEY");
    }
    CompleteAccess(client.access);
    result = *options;
  });
}

}  // namespace baton::flags
