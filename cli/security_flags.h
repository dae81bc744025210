// The flags for keys, certificates and logs. Like flag_kinds.h, it is for flags.cc alone.
#pragma once

#include <cstdlib>
#include <string>
#include <vector>

#include "absl/strings/str_split.h"
#include "base/security/api_keys.h"
#include "base/security/options.h"
#include "cli/flag_kinds.h"
#include "cli/process_options.h"
#include "router/router_server.h"

namespace baton::flags {

inline constexpr char kSecurityGroup[] = "SECURITY FLAGS";

// An empty path, as from a variable that is not set, must not turn protection off.
inline CLI::Option* AddFile(CLI::App& app, const char* flag, std::string& target,
                            const char* help) {
  return app.add_option(flag, target, help)
      ->check(Expect("a file", [](const std::string& path) { return !path.empty(); }))
      ->type_name("FILE");
}

inline void AllOrNone(const std::vector<CLI::Option*>& options) {
  for (size_t i = 0; i < options.size(); ++i) options[i]->needs(options[(i + 1) % options.size()]);
}

inline void AddKeyFlags(CLI::App& app, KeySource& source, const char* key_help,
                        const char* file_help) {
  // With `--api-key $UNSET --other-flag`, the key would be that flag's name.
  const auto check = [](const std::string& key) -> std::string {
    if (IsApiKey(key) && !key.starts_with("--")) return "";
    return "expected a key of visible ASCII characters, with no spaces and no -- in front";
  };
  app.option_defaults()->group(kSecurityGroup);
  CLI::Option* keys =
      AddRepeated(
          app, "--api-key", [&source](const std::string& key) { source.keys.push_back(key); },
          key_help)
          ->check(CLI::Validator(check, ""))
          ->type_name("KEY");
  AddFile(app, "--api-key-file", source.file, file_help)->excludes(keys);
}

// For a subcommand's callback. An empty variable would leave a server open by accident.
inline void TakeKeysFromEnvironment(KeySource& source, bool may_be_empty,
                                    const char* variable = kApiKeyVariable) {
  const char* text = std::getenv(variable);
  if (!source.empty() || text == nullptr) return;
  const std::vector<std::string> keys =
      absl::StrSplit(text, absl::ByAsciiWhitespace(), absl::SkipEmpty());
  if (keys.empty() && !may_be_empty) {
    throw CLI::ValidationError(variable, "is empty: give it a key, or unset it");
  }
  if (!std::ranges::all_of(keys, IsApiKey)) {
    throw CLI::ValidationError(variable, "may hold only visible ASCII characters");
  }
  source.keys = keys;
}

inline void AddFrontFlags(CLI::App& app, RouterOptions& options) {
  AddKeyFlags(app, options.api_keys,
              "Clients must send this key. May be repeated. Default: $BATON_API_KEY",
              "Or one of the keys on this file's lines, which may change");
  AllOrNone({AddFile(app, "--tls-cert-file,--ssl-certfile", options.tls.cert,
                     "Serve clients over TLS, with this certificate"),
             AddFile(app, "--tls-key-file,--ssl-keyfile", options.tls.key, "Its private key")});
}

inline void AddProcessFlags(CLI::App& app, ProcessOptions& options) {
  TlsFiles& files = options.cluster_tls;
  app.option_defaults()->group(kSecurityGroup);
  AllOrNone({AddFile(app, "--cluster-cert-file", files.cert,
                     "Use mutual TLS between roles, with this certificate"),
             AddFile(app, "--cluster-key-file", files.key, "Its private key"),
             AddFile(app, "--cluster-ca-file", files.ca,
                     "Whoever has a certificate from this CA belongs to the cluster")});
  AddChoice(app, "--log-format", options.log_format,
            {{"text", LogFormat::kText}, {"json", LogFormat::kJson}},
            "json also logs a line for each request")
      ->group("OPTIONS");
}

inline void AddAccessFlags(CLI::App& app, RouterAccess& access) {
  AddKeyFlags(app, access.key, "The server's key. Default: $BATON_API_KEY",
              "Or the first key in this file");
  app.add_flag("--tls", access.tls, "The router's gRPC port uses TLS. The next two imply it");
  AddFile(app, "--tls-ca-file", access.ca_file, "The CA to trust. Default: the system's");
  app.add_option("--tls-server-name", access.server_name,
                 "The name in the router's certificate. Default: the address's host")
      ->check(Text());
}

// For a subcommand's callback.
inline void CompleteAccess(RouterAccess& access) {
  TakeKeysFromEnvironment(access.key, /*may_be_empty=*/true);
  access.tls = access.tls || !access.ca_file.empty() || !access.server_name.empty();
}

}  // namespace baton::flags
