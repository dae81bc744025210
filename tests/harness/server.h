// One router or node of a test's cluster.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "cli/reserved_port.h"
#include "tests/harness/process.h"

namespace baton {

// Keeps its addresses across restarts. Only its const methods are thread-safe.
class TestServer {
 public:
  // A process of its own, not started yet. `command` gets the flags that name `ports`.
  TestServer(std::string name, Command command, ServerPorts ports);
  // A child of `baton serve`. It has only its addresses, pid() and metrics.
  TestServer(std::string name, pid_t pid, std::string url, std::string grpc_address);

  const std::string& name() const { return name_; }  // "router", "prefill-0", "decode-1".
  const std::string& url() const { return url_; }    // "http://127.0.0.1:PORT".
  const std::string& grpc_address() const { return grpc_address_; }
  pid_t pid() const { return pid_; }

  // The latest run, to signal it, wait for it or read its log.
  Process& process();
  // What the next Start() runs. A flag that is added overrides an earlier one.
  Command& command() { return command_; }

  // Starts a new run, after killing the last one. Does not wait for it to be ready. The process
  // dies with the calling thread.
  absl::Status Start();
  // SIGKILL. Returns when the process is gone.
  void Kill();
  // Whether it was started and has not ended.
  bool running();

  // The status of a GET of `path`, such as "/ready", or 0 if nothing answers.
  int Probe(const std::string& path) const;

  // Until /ready answers 200. Fails at once if the process ends.
  absl::Status WaitUntilReady();

  // The sum of the series that have this name and at least these labels, as in
  // `baton_kv_blocks{state="held"}` or `baton_node_requests`. NOT_FOUND if there is none.
  absl::StatusOr<double> Metric(std::string_view series) const;
  // Until Metric() is `value`. False if it never is.
  [[nodiscard]] bool Reaches(std::string_view series, double value) const;

 private:
  const std::string name_;
  const std::string url_;
  const std::string grpc_address_;
  Command command_;
  ServerPorts ports_;
  pid_t pid_ = 0;
  // Earlier runs stay for their logs.
  std::vector<std::unique_ptr<Process>> runs_;
};

// What TestServer::Metric() finds in the body of /metrics.
absl::StatusOr<double> SumSeries(std::string_view page, std::string_view series);

}  // namespace baton
