// The open streams of a node, and which of them to give up on. A caller that is frozen, cut off or
// slow to read leaves its streams open, and would otherwise hold blocks and memory for good. It has
// no thread or clock.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/clock.h"
#include "base/stream_id.h"

namespace baton {

class Callers {
 public:
  static constexpr Duration kSilenceLimit = std::chrono::milliseconds(4500);
  static constexpr Duration kIdleLimit = std::chrono::seconds(10);
  static constexpr size_t kMaxUnsent = 4096;

  enum class Fault : uint8_t {
    kSilent,  // The last watch on its connection has gone silent.
    kIdle,    // It has no request: none has come, or the last messages of one are not taken.
    kUnread,  // Too many of its messages wait.
  };
  struct Verdict {
    std::vector<StreamId> silent_watches;  // These are forgotten.
    std::vector<std::pair<StreamId, Fault>> calls;
  };

  // `peer` names the connection.
  void OnWatchOpened(StreamId id, std::string peer, Deadline now);
  // False for a watch that is not open.
  bool OnWatchHeard(StreamId id, Deadline now);
  void OnWatchEnd(StreamId id) { watches_.erase(id); }
  void OnCallOpened(StreamId id, std::string peer, Deadline now);
  void OnCallClosed(StreamId id) { calls_.erase(id); }

  // Call it several times a second. A call that stays open after its verdict gets another later.
  Verdict Review(Deadline now, const std::function<bool(StreamId)>& has_request,
                 const std::function<size_t(StreamId)>& unsent);

  bool has_calls() const { return !calls_.empty(); }

 private:
  struct Stream {
    std::string peer;
    Deadline due;
  };

  void ForgivePause(Deadline now);

  std::map<StreamId, Stream> watches_;
  std::map<StreamId, Stream> calls_;
  std::optional<Deadline> last_review_;
};

}  // namespace baton
