// Decode throughput of the real model with speculation, as a multiple of plain decoding in the same
// run. The argument is a speculative config, by default `ngram`'s. Both are real colocated servers,
// measured in turns. docs/performance.md has the method.
#include <algorithm>
#include <iostream>

#include "absl/log/check.h"
#include "absl/strings/str_format.h"
#include "tests/client.h"
#include "tests/fixtures/real_model.h"

namespace baton {
namespace {

constexpr int kRounds = 3;

constexpr char kPassage[] =
    "The ferry leaves the north pier at seven, and reaches the island a little before nine. "
    "Passengers with bicycles should come twenty minutes early, because the lower deck is loaded "
    "first. On windy days the captain takes the longer route behind the lighthouse, which adds a "
    "quarter of an hour. Tickets are sold on board, and children under six travel free. The cafe "
    "serves soup, bread and coffee until the harbour is in sight. The last boat back leaves at "
    "six, "
    "and those who miss it can ask for a bed at the old customs house.";

v1::GenerateRequest Chat(const std::string& content, int max_tokens) {
  v1::GenerateRequest request;
  request.set_return_metrics(true);
  v1::ChatMessage& message = *request.mutable_chat()->add_messages();
  message.set_role("user");
  message.set_content(content);
  request.mutable_sampling()->set_max_tokens(max_tokens);
  request.mutable_sampling()->set_temperature(0);
  return request;
}

// Sampled stories, which seldom repeat themselves. Each round has other seeds.
std::vector<v1::GenerateRequest> Stories(int streams, int round) {
  std::vector requests(streams, Chat("Tell me a story.", streams < 16 ? 192 : 96));
  for (int i = 0; i < streams; ++i) {
    requests[i].mutable_sampling()->set_temperature(1);
    requests[i].mutable_sampling()->set_seed(round * streams + i);
    requests[i].mutable_sampling()->set_ignore_eos(true);
  }
  return requests;
}

struct Run {
  double tokens_per_second = 0;  // From each stream's decoder start, summed over the streams.
  int drafted = 0;
  int accepted = 0;
  std::string text;
};

Run Measure(Cluster& cluster, const std::vector<v1::GenerateRequest>& requests) {
  Run run;
  for (const Answer& answer : GenerateTogether(cluster.router(), requests)) {
    CHECK_OK(answer.status);
    const v1::RequestMetrics& record = answer.last.metrics();
    run.tokens_per_second += (answer.tokens.size() - 1) / record.decode().decode_seconds();
    run.drafted += record.speculation().draft_tokens();
    run.accepted += record.speculation().accepted_tokens();
    run.text += answer.text;
  }
  return run;
}

// Prints the round with the median ratio.
void Compare(const std::string& name, Cluster& plain, Cluster& speculating,
             const std::function<std::vector<v1::GenerateRequest>(int round)>& requests) {
  std::vector<std::pair<double, std::string>> rows;
  for (int round = 0; round < kRounds; ++round) {
    const Run base = Measure(plain, requests(round));
    const Run run = Measure(speculating, requests(round));
    CHECK(run.text == base.text) << "speculation changed a reply";
    const double ratio = run.tokens_per_second / base.tokens_per_second;
    rows.emplace_back(
        ratio, absl::StrFormat("%-20s %6.0f -> %6.0f tokens/s, %4d of %4d accepted: %.2fx", name,
                               base.tokens_per_second, run.tokens_per_second, run.accepted,
                               run.drafted, ratio));
  }
  std::ranges::sort(rows);
  std::cout << rows[kRounds / 2].second
            << absl::StrFormat(" (%.2f to %.2f)\n", rows.front().first, rows.back().first)
            << std::flush;
}

absl::Status RunAll(const std::string& config) {
  const absl::StatusOr<std::string> model = RealModelFolder();
  if (!model.ok()) return model.status();
  ClusterOptions options{.model = *model, .prefill_replicas = 0, .node_flags = {"--threads=2"}};
  const auto plain = Cluster::Start(options);
  options.decode.flags = {"--speculative-config=" + config};
  const auto speculating = Cluster::Start(options);
  if (!plain.ok() || !speculating.ok()) return plain.ok() ? speculating.status() : plain.status();

  Compare("copying a passage", **plain, **speculating, [](int /*round*/) {
    return std::vector{Chat(absl::StrCat("Repeat this text word for word:\n\n", kPassage), 110)};
  });
  for (const int streams : {1, 4, 16, 64}) {
    Compare(absl::StrCat("stories, ", streams, " at once"), **plain, **speculating,
            [streams](int round) { return Stories(streams, round); });
  }
  return absl::OkStatus();
}

}  // namespace
}  // namespace baton

int main(int argc, char** argv) {
  const absl::Status status = baton::RunAll(argc > 1 ? argv[1] : R"({"method": "ngram"})");
  if (!status.ok()) std::cerr << status.message() << "\n";
  return status.ok() ? 0 : 1;
}
