#include <cstdlib>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/files/temp_folder.h"
#include "base/testing.h"
#include "cli/flags.h"

namespace baton {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;
using Words = std::vector<std::string>;

class ConfigFile : public testing::Test {
 protected:
  // Parses the words of `line`, and a --config of `text` before any "--".
  absl::StatusOr<Invocation> Parse(const std::string& line, const std::string& text) {
    Words words = absl::StrSplit(line, ' ');
    words.insert(std::ranges::find(words, "--"), {"--config", folder_.Write("f.yaml", text)});
    return ParseCommandLine(words);
  }
  template <typename T>
  T Get(const std::string& line, const std::string& text) {
    return std::get<T>(Parse(line, text).value());
  }
  std::string Error(const std::string& line, const std::string& text) {
    return std::string(Parse(line, text).status().message());
  }

  TempFolder folder_;
};

TEST_F(ConfigFile, GivesEveryKindOfFlag) {
  const auto node = Get<NodeCommand>("decode", R"(
model: org/name
revision: 1234e5
max_num_seqs: 7
served-model-name: [only]
enable-prefix-caching: false
no-async-scheduling: no
trust-remote-code: false
log-format: json
speculative-config:
  method: ngram
  num_speculative_tokens: 3)");
  EXPECT_EQ(node.options.checkpoint.model, "org/name");
  EXPECT_EQ(node.options.checkpoint.revision, "1234e5");
  EXPECT_EQ(node.options.engine.max_num_seqs, 7);
  EXPECT_FALSE(node.options.engine.enable_prefix_caching);
  EXPECT_EQ(node.options.engine.async_scheduling, true);
  EXPECT_EQ(node.process.log_format, LogFormat::kJson);
  EXPECT_EQ(node.options.speculative_config, R"({"method":"ngram","num_speculative_tokens":3})");

  const auto bench = Get<bench::Options>(
      "bench", R"({"model": "m", "request-rate": [1, 2.5], "goodput": ["ttft:5", "tpot:6"]})");
  EXPECT_EQ(bench.client.model, "m");
  EXPECT_THAT(bench.request_rates, ElementsAre(1, 2.5));
  EXPECT_THAT(bench.limits, testing::FieldsAre(5, 6, std::nullopt));

  const auto chat = Get<ChatOptions>("chat", "message: --hello\nstop: ['--', '[a]']");
  EXPECT_EQ(chat.message, "--hello");
  EXPECT_THAT(chat.stop, ElementsAre("--", "[a]"));
}

TEST_F(ConfigFile, KnowsEveryFlagThatHelpShows) {
  int count = 0;
  for (const char* command : {"serve", "router", "prefill", "decode", "chat", "status", "bench"}) {
    const std::string help = std::get<TextToPrint>(*ParseCommandLine({command, "--help"})).text;
    for (const std::string_view line : absl::StrSplit(help, '\n')) {
      std::string_view rest = line;
      if (!absl::ConsumePrefix(&rest, "      --")) continue;
      const std::string name(rest.substr(0, rest.find_first_of(" ,{")));
      if (name == "config") continue;
      EXPECT_THAT(Error(command, name + ":"), HasSubstr("has no value")) << command << " " << name;
      ++count;
    }
  }
  EXPECT_GT(count, 150);
}

TEST_F(ConfigFile, LosesToTheCommandLine) {
  const std::string text = "model: a\nport: 1\nhost: h\ndecode: [a:1, b:2]\napi-key: [x, y]";
  const auto alone = Get<RouterCommand>("router --grpc-port 5", text);
  EXPECT_EQ(alone.checkpoint.model, "a");
  EXPECT_THAT(alone.decode, ElementsAre("a:1", "b:2"));
  for (const char* line : {"router b --port 2 --decode=c:3 --api-key z",
                           "router --port=2 --decode c:3 --api-key=z -- b"}) {
    const auto router = Get<RouterCommand>(line, text);
    EXPECT_EQ(router.checkpoint.model, "b");
    EXPECT_EQ(router.port, 2);
    EXPECT_EQ(router.host, "h");
    EXPECT_THAT(router.decode, ElementsAre("c:3"));
    EXPECT_THAT(router.api_keys.keys, ElementsAre("z"));
  }
  const auto serve = Get<ServeOptions>("serve --enable-prefix-caching",
                                       "enable-prefix-caching: false\nblock-size: 32");
  EXPECT_THAT(serve.engine_flags, ElementsAre("--block-size=32", "--enable-prefix-caching=true"));
}

TEST_F(ConfigFile, ErrorsNameTheLineAndTheKey) {
  for (const auto& [text, error] : std::vector<std::pair<std::string, std::string>>{
           {"port: 1\nprot: 2", "f.yaml:2: 'prot' is not a flag of `baton serve`"},
           {"--port: 1", "without the dashes"},
           {"ssl_keyfile: a\ntls-key-file: b", "f.yaml:2: 'tls-key-file' is set twice"},
           {"\nport: many", "f.yaml:2: --port: expected a whole number"},
           {"port: [1, 2]", "'port' takes a single value"},
           {"port: {a: 1}", "'port' takes a single value"},
           {"enable-prefix-caching: 2", "must be true or false"},
           {"api-key:", "'api-key' has no value"},
           {"api-key: []", "is an empty list"},
           {"api-key: ''", "f.yaml:1: --api-key: expected a key"},
           {"config: other.yaml", "cannot be in a file"},
           {"port=1", "f.yaml: expected lines of the form"},
           {"port: 1\nhost", "f.yaml:2: expected 'name: value'"},
       }) {
    EXPECT_THAT(Error("serve", text), HasSubstr(error)) << text;
  }
  EXPECT_THAT(Error("serve --config=other", ""), HasSubstr("--config is given twice"));
  EXPECT_THAT(ParseCommandLine({"status", "--config", folder_ / "none"}),
              IsError(absl::StatusCode::kNotFound, "--config: cannot read"));
}

using SecurityFlags = ConfigFile;

TEST_F(SecurityFlags, HalfOfASettingIsRefused) {
  for (const auto& [line, error] : std::vector<std::pair<std::string, std::string>>{
           {"serve --tls-cert-file a", "requires --tls-key-file"},
           {"serve --ssl-keyfile a", "requires --tls-cert-file"},
           {"decode m --cluster-cert-file a --cluster-key-file b", "requires --cluster-ca-file"},
           {"decode m --cluster-ca-file a", "requires --cluster-cert-file"},
           {"serve --api-key-file  m", "--api-key-file: expected a file"},
           {"serve --api-key --trust-remote-code", "--api-key: expected a key"},
           {"serve --api-key a --api-key-file b", "excludes"},
           {"decode m --api-key a", "not expected: --api-key"},
           {"bench --tls-ca-file a", "needs an https://"},
       }) {
    EXPECT_THAT(Error(line, ""), HasSubstr(error)) << line;
  }
}

TEST_F(SecurityFlags, NoErrorQuotesAKey) {
  for (const std::string& error : {
           Error("serve m --api-key a secret", ""),
           Error("serve --api-key a secret", ""),
           Error("serve m --apikey secret", ""),
           Error("decode m --api-key=secret", ""),
           Error("serve --api-key sécret,secret", ""),
           Error("serve", "api-key: a secret"),
           Error("serve", "api-key:secret\nport: 1"),
           Error("serve", "{api-key:secret}"),
           Error("serve", "apikey: secret"),
           Error("serve", "api-key: 'secret"),
       }) {
    EXPECT_THAT(error, testing::AllOf(Not(IsEmpty()), Not(HasSubstr("secret"))));
  }
}

TEST_F(SecurityFlags, TheEnvironmentCountsWhereNoFlagDoes) {
  const absl::Cleanup restore = [] { unsetenv(kApiKeyVariable); };
  setenv(kApiKeyVariable, "a b\n", /*replace=*/1);
  EXPECT_THAT(Get<ServeOptions>("serve", "").router.api_keys.keys, ElementsAre("a", "b"));
  EXPECT_THAT(Get<ServeOptions>("serve", "api-key: c").router.api_keys.keys, ElementsAre("c"));
  EXPECT_THAT(Get<ServeOptions>("serve", "api-key-file: f").router.api_keys.keys, IsEmpty());
  EXPECT_THAT(Get<StatusOptions>("status", "").access.key.keys, Contains("a"));
  setenv(kApiKeyVariable, "", /*replace=*/1);
  EXPECT_THAT(Error("serve", ""), HasSubstr("BATON_API_KEY: is empty"));
  EXPECT_EQ(Error("status", ""), "");
}

}  // namespace
}  // namespace baton
