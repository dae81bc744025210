#include "kvtransfer/testing/test_ranks.h"

#include <sys/socket.h>
#include <unistd.h>

#include <utility>

#include "absl/log/check.h"

namespace baton::handoff {

TestRanks::TestRanks(LinkOptions options, Direction direction) : options_(std::move(options)) {
  LinkRanks& ranks = options_.ranks;
  if (ranks.whole_kv.kv_heads.empty()) ranks.whole_kv = TestShape(options_.drafter);
  const bool on_real_gpu =
      !options_.gpu_uuid.empty() && options_.nccl == SystemNccl() && options_.ipc == SystemIpc();
  stores_.emplace_back(ranks.whole_kv, on_real_gpu, ranks.layout, 0);
  for (int rank = 1; rank < ranks.layout.size(); ++rank) {
    int ends[2];
    PCHECK(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0);
    sockets_.insert(sockets_.end(), {ends[0], ends[1]});
    ranks.sockets.push_back(ends[0]);
    TestStore& store = stores_.emplace_back(ranks.whole_kv, on_real_gpu, ranks.layout, rank);
    others_.push_back(KvRank::Start(store, {.layout = ranks.layout,
                                            .whole_kv = ranks.whole_kv,
                                            .rank = rank,
                                            .socket = ends[1],
                                            .sends = direction == Direction::kSend,
                                            .host = "127.0.0.1",
                                            .limits = options_.limits,
                                            .nccl = options_.nccl})
                          .value());
  }
}

TestRanks::~TestRanks() {
  others_.clear();
  for (const int socket : sockets_) close(socket);
}

}  // namespace baton::handoff
