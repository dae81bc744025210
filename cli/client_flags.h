// The flags of `baton chat` and `baton status`. Like flag_kinds.h, it is for flags.cc alone.
#pragma once

#include <memory>
#include <string>

#include "cli/flag_kinds.h"
#include "cli/flags.h"
#include "cli/security_flags.h"

namespace baton::flags {

inline void AddSamplingFlags(CLI::App& app, ChatOptions& options) {
  const CLI::Validator penalty = Number("from -2 to 2", [](float x) { return x >= -2 && x <= 2; });
  app.option_defaults()->group("SAMPLING FLAGS");
  app.add_option("--max-tokens", options.max_tokens, "The longest reply")
      ->transform(Integer(1, kMaxTokens));
  app.add_option("--temperature", options.temperature, "0 is greedy")
      ->check(Number("of at least 0", [](float x) { return x >= 0; }));
  app.add_option("--top-p", options.top_p, "Keep the likeliest tokens with this much probability")
      ->check(Fraction());
  app.add_option("--top-k", options.top_k, "Keep this many of the likeliest tokens; 0 for all")
      ->transform(Integer(-1, kMaxTokens));
  app.add_option("--min-p", options.min_p, "Drop tokens below this share of the top probability")
      ->check(Number("from 0 to 1", [](float x) { return x >= 0 && x <= 1; }));
  app.add_option("--presence-penalty", options.presence_penalty, "On tokens already in the reply")
      ->check(penalty);
  app.add_option("--frequency-penalty", options.frequency_penalty, "The same, for each occurrence")
      ->check(penalty);
  app.add_option("--repetition-penalty", options.repetition_penalty, "On the prompt's tokens too")
      ->check(Number("above 0", [](float x) { return x > 0; }));
  app.add_option("--seed", options.seed, "The same seed gives the same reply")
      ->transform(Integer("a whole number of 64 bits", [](int64_t /*any*/) { return true; }));
  AddRepeated(
      app, "--stop", [&options](const std::string& text) { options.stop.push_back(text); },
      "End the reply before this text. May be repeated")
      ->check(Text());
}

inline void AddRouterAddress(CLI::App& app, std::string& target) {
  app.add_option("--address", target, "The router's gRPC address")
      ->check(Expect("HOST:PORT", IsAddress))
      ->capture_default_str();
}

inline void DefineStatus(CLI::App& app, Invocation& result) {
  const auto options = std::make_shared<StatusOptions>();
  AddRouterAddress(app, options->address);
  AddAccessFlags(app, options->access);
  app.callback([&result, options] {
    CompleteAccess(options->access);
    result = *options;
  });
}

inline void DefineChat(CLI::App& app, Invocation& result) {
  const auto options = std::make_shared<ChatOptions>();
  app.add_option("MESSAGE", options->message,
                 "Answer this and leave. Default: piped input, or else a conversation")
      ->check(Text());
  AddRouterAddress(app, options->address);
  app.add_option("--system", options->system, "A system prompt")->check(Text());
  app.add_flag("--metrics", options->show_metrics, "Print each reply's record to standard error");
  AddSamplingFlags(app, *options);
  AddAccessFlags(app, options->access);
  app.callback([&result, options] {
    CompleteAccess(options->access);
    result = *options;
  });
}

}  // namespace baton::flags
