// The programs of a run and their supervisor, which starts them in any order and restarts each one
// that exits. It is also the DNS.
#pragma once

#include <deque>
#include <memory>
#include <string>
#include <vector>

#include "tests/simulator/node.h"
#include "tests/simulator/router.h"

namespace baton::sim {

class Cluster {
 public:
  // One replica, across its lives.
  struct Member {
    wire::Role role;  // Unspecified for a router.
    std::string host;
    NodeSpec spec;
    int port = 1;
    // The one that its role calls for, and null between lives.
    Router* router = nullptr;
    Node* node = nullptr;
    bool terminated = false;

    std::string address() const { return absl::StrCat(host, ":", port); }
    Program* program() const { return router != nullptr ? static_cast<Program*>(router) : node; }
  };

  explicit Cluster(Environment& env);

  // The routers come first.
  std::deque<Member>& members() { return members_; }

  // All run, and none has been told to stop.
  bool AllUp() const;
  // These two, once AllUp(), say what is amiss or nothing.
  std::string CheckDiscovered() const;
  std::string CheckClean() const;

 private:
  void Add(wire::Role role, char prefix, int count);
  void Start(Member& member);
  void OnExit(Member& member);
  std::vector<std::string> Addresses(wire::Role role, bool ready_only) const;
  absl::StatusOr<std::vector<std::string>> Resolve(const std::string& name);

  Environment& env_;
  std::deque<Member> members_;
  std::vector<std::unique_ptr<Program>> lives_;
};

}  // namespace baton::sim
