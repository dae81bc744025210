// What only a long or a large run of real processes shows. docs/operations.md has the method.
//
//   soak_benchmark memory [REQUESTS] | streams [STREAMS] | notice [ROUNDS]
#include <algorithm>
#include <atomic>
#include <csignal>
#include <fstream>
#include <iostream>
#include <map>
#include <thread>

#include "absl/log/check.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "base/grpc_setup.h"
#include "tests/benchmarks/stream_crowd.h"
#include "tests/harness/http_client.h"
#include "tests/http_answer.h"
#include "tests/scenario.h"

namespace baton {
namespace {

double SecondsOf(const std::function<void()>& work) {
  const Instant start = Instant::Now();
  work();
  return SecondsBetween(start, Instant::Now());
}

double ResidentMib(const TestServer& server) {
  std::ifstream file(absl::StrCat("/proc/", server.pid(), "/statm"));
  double pages = 0;
  CHECK(file >> pages >> pages);
  return pages * getpagesize() / (1 << 20);
}

void PrintSpread(const std::string& name, std::vector<double> seconds) {
  std::ranges::sort(seconds);
  absl::PrintF("%-42s median %6.0f ms, worst %6.0f ms of %d\n", name,
               1e3 * seconds[seconds.size() / 2], 1e3 * seconds.back(), seconds.size());
}

// Each prompt is new and fills a block, so the caches and the router's index keep turning over.
void SendTinyRequests(const TestServer& router, int first, int end) {
  std::atomic<int> next = first;
  std::vector<std::jthread> clients(32);
  for (std::jthread& client : clients) {
    client = std::jthread([&] {
      const std::shared_ptr<grpc::Channel> channel = Dial(router.grpc_address());
      for (int i = next++; i < end; i = next++) {
        const v1::GenerateRequest request = MixedRequest(i, 17, 3);
        if (i % 20 == 0) {
          CHECK_OK(GenerateOverHttp(router, request).status);
        } else if (i % 20 == 1) {
          Generate(channel, request, [](const v1::GenerateResponse&) { return false; });
        } else {
          CHECK_OK(Generate(channel, request).status);
        }
      }
    });
  }
}

void Memory(int requests) {
  ClusterOptions options = Tiny();
  options.node_flags = {"--num-kv-blocks=512"};
  const auto cluster = Cluster::Start(options).value();
  std::cout << "requests  seconds  resident MiB: router  prefill  decode\n";
  double seconds = 0;
  for (int tenth = 0; tenth < 10; ++tenth) {
    const auto edge = [&](int n) { return static_cast<int>(int64_t{requests} * n / 10); };
    seconds +=
        SecondsOf([&] { SendTinyRequests(cluster->router(), edge(tenth), edge(tenth + 1)); });
    CHECK_OK(cluster->WaitUntilClean());
    std::cout << absl::StrFormat("%8d %8.0f %21.1f %8.1f %7.1f\n", edge(tenth + 1), seconds,
                                 ResidentMib(cluster->router()), ResidentMib(cluster->prefill()),
                                 ResidentMib(cluster->decode()))
              << std::flush;
  }
}

void ManyStreams(int streams) {
  ClusterOptions options = Tiny();
  options.decode_replicas = 2;
  options.node_flags = {"--max-num-seqs=4096", "--max-num-batched-tokens=4096",
                        "--num-kv-blocks=65536", "--max-queued-requests=8192"};
  const auto cluster = Cluster::Start(options).value();
  const TestServer& router = cluster->router();
  std::vector<std::string> bodies(streams);
  for (int i = 0; i < streams; ++i) {
    v1::GenerateRequest request = MixedRequest(i, 8, 2000);
    request.mutable_sampling()->clear_logprobs();
    bodies[i] = CompletionBody(request);
  }
  std::map<std::string, std::vector<double>> waits;
  const auto probe = [&](const char* phase) {
    for (const TestServer* server : {&cluster->router(), &cluster->prefill(), &cluster->decode()}) {
      for (const char* path : {"/health", "/metrics"}) {
        waits[absl::StrCat(phase, ": ", server->name(), " ", path)].push_back(
            SecondsOf([&] { CHECK_EQ(server->Probe(path), 200); }));
      }
    }
  };
  {
    const StreamCrowd crowd(std::stoi(router.url().substr(router.url().rfind(':') + 1)), bodies);
    const double opening = SecondsOf([&] {
      CHECK(Eventually([&] {
        probe("opening");
        return crowd.open() + crowd.ended() == streams;
      }));
    });
    const auto tokens = [&] { return *router.Metric("baton_generated_tokens_total"); };
    const double before = tokens();
    const double holding = SecondsOf([&] {
      const auto hold = [&] {
        probe("holding");
        return crowd.ended() > 0;
      };
      CHECK(!Eventually(hold, std::chrono::seconds(20))) << crowd.ended() << " streams ended";
    });
    absl::PrintF("%d streams open after %.1f s, then %.0f tokens/s; router resident: %.0f MiB\n",
                 crowd.open(), opening, (tokens() - before) / holding, ResidentMib(router));
  }
  absl::PrintF("clean %.1f s after all hung up\n",
               SecondsOf([&] { CHECK_OK(cluster->WaitUntilClean()); }));
  for (const auto& [name, seconds] : waits) PrintSpread(name, seconds);
}

// From the signal until a series shows that a peer has acted on it, polled every 20 ms.
void Notice(int rounds) {
  const TempFolder folder;
  const auto cluster =
      Cluster::Start({.model = LongContextModel(folder), .node_flags = {"--num-kv-blocks=4096"}})
          .value();
  TestServer& router = cluster->router();
  TestServer& prefill = cluster->prefill();
  TestServer& decode = cluster->decode();
  const char* held = R"(baton_kv_blocks{state="held"})";
  struct Case {
    const char* name;
    TestServer& victim;
    const TestServer& observer;
    const char* falls_to_zero;
    int prompt_tokens;
  };
  const Case cases[] = {
      {"decode, by the router", decode, router, R"(baton_nodes_up{role="decode"})", 10},
      {"prefill, by the router", prefill, router, R"(baton_nodes_up{role="prefill"})", 10},
      {"prefill, by decode", prefill, decode, R"(baton_node_requests{state="transferring"})",
       30000},
      {"decode, by prefill", decode, prefill, held, 30000},
      {"router, by decode", router, decode, held, 10}};
  int variant = 0;
  for (const Case& c : cases) {
    for (const int signal : {SIGKILL, SIGSTOP}) {
      std::vector<double> seconds(rounds);
      for (int round = 0; round < rounds; ++round) {
        // Ends any back-off from the last round.
        CHECK(Eventually(
            [&] { return Generate(router, MixedRequest(0, 5, 2)).last.metrics().has_transfer(); }));
        const std::string body = CompletionBody(MixedRequest(++variant, c.prompt_tokens, 30000));
        std::jthread client([&](const std::stop_token& stop) {
          HttpPost(router.url() + "/v1/completions", body, stop).IgnoreError();
        });
        // Spreads the signals over the second between two heartbeats.
        std::this_thread::sleep_for(std::chrono::milliseconds(300 + 1000 * round / rounds));
        CHECK_GT(*c.observer.Metric(c.falls_to_zero), 0);
        c.victim.process().Signal(signal);
        seconds[round] = SecondsOf([&] { CHECK(c.observer.Reaches(c.falls_to_zero, 0)); });
        client = {};
        CHECK_OK(cluster->Restart(c.victim));
        CHECK_OK(cluster->WaitUntilClean());
      }
      PrintSpread(absl::StrCat(signal == SIGKILL ? "killed " : "frozen ", c.name), seconds);
      std::cout << std::flush;
    }
  }
}

}  // namespace
}  // namespace baton

int main(int argc, char** argv) {
  const std::map<std::string, std::pair<void (*)(int), int>> runs = {
      {"memory", {baton::Memory, 100'000}},
      {"streams", {baton::ManyStreams, 5000}},
      {"notice", {baton::Notice, 5}}};
  const auto run = runs.find(argc > 1 ? argv[1] : "");
  int size = run == runs.end() ? 0 : run->second.second;
  if (argc > 3 || size == 0 || (argc == 3 && (!absl::SimpleAtoi(argv[2], &size) || size < 1))) {
    std::cerr << "Usage: soak_benchmark memory [REQUESTS] | streams [STREAMS] | notice [ROUNDS]\n";
    return 2;
  }
  run->second.first(size);
}
