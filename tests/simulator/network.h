// gRPC's streams as base/grpc_streams.h presents them, over a network that delays, holds and breaks
// them. A stream delivers in order and without gaps, up to the point where it breaks.
#pragma once

#include <google/protobuf/message.h>

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "base/stream_id.h"
#include "tests/simulator/world.h"

namespace baton::sim {

class Port;

// A gRPC channel. Its streams all reach the process that had the address when the first arrived.
struct Channel {
  std::string address;
  std::string name;  // As the server sees it.
  const Process* server = nullptr;
};

class Network {
 public:
  Network(World& world, Duration latency) : world_(world), latency_(latency) {}

  std::shared_ptr<Channel> Dial(const std::string& address);

  // When all that has been sent so far will have arrived.
  Time last_arrival() const { return last_arrival_; }

  // What one address sends the other arrives after `until`, as TCP would retransmit it.
  void Hold(const std::string& from, const std::string& to, Time until);
  // Breaks each stream of the process in one of `odds` cases. The ends hear of it separately.
  void BreakStreams(const Process& process, int odds);
  // The process's sockets close. If it crashed, what it wrote last may be lost.
  void Disconnect(const Process& process, bool crashed);

 private:
  friend class Port;

  World& world_;
  const Duration latency_;
  int channels_ = 0;
  Time last_arrival_{};
  std::vector<Port*> ports_;
  std::map<std::pair<std::string, std::string>, Time> held_until_;
};

// One process's streams of one method, at either end.
class Port {
 public:
  using Message = google::protobuf::Message;
  using OnEnd = std::function<void(StreamId, const absl::Status&)>;
  using OnOpen = std::function<void(StreamId, const std::string& channel)>;

  enum Side : uint8_t { kClient, kServer };

  Port(const Port&) = delete;
  Port& operator=(const Port&) = delete;

  // The client's.
  void Open(StreamId id, const std::shared_ptr<Channel>& channel);
  // A client's Cancel() or a server's Finish(). No handler runs for the stream again. False if it
  // had ended before.
  bool Close(StreamId id, const absl::Status& status = absl::CancelledError());

  int num_open() const { return static_cast<int>(open_.size()); }

 protected:
  Port(Network& network, Process& process, std::string_view method, Side side,
       std::function<void(StreamId, Message&)> on_message, OnEnd on_end, OnOpen on_open);
  ~Port() = default;

  void Send(StreamId id, std::unique_ptr<Message> message);

 private:
  friend class Network;

  struct Stream {
    struct End {
      std::string address;
      Port* port = nullptr;  // The server's is null until the call has arrived.
      StreamId id = 0;
      Lane inbound;
      bool deaf = false;  // Messages on their way to it are lost.
    };
    End ends[2];  // [Side]
  };
  using StreamPtr = std::shared_ptr<Stream>;
  using Delivery = absl::AnyInvocable<void(Port&, StreamId)>;

  // Runs `delivery` at that end, behind what was sent to it before, if it is still open then.
  void Transmit(const StreamPtr& stream, Side to, Delivery delivery);
  void TransmitEnd(const StreamPtr& stream, Side to, absl::Status status);
  Time ArrivalTime(Stream& stream, Side to);
  void Connect(const StreamPtr& stream, Channel& channel);
  Side other_side() const { return side_ == kClient ? kServer : kClient; }

  Network& network_;
  Process& process_;
  const std::string_view method_;
  const Side side_;
  const std::function<void(StreamId, Message&)> on_message_;
  const OnEnd on_end_;
  const OnOpen on_open_;  // A server's, and optional.
  StreamId next_id_ = 1;  // A server names its streams.
  std::map<StreamId, StreamPtr> open_;
};

template <typename In, typename Out>
class Streams final : public Port {
 public:
  Streams(Network& network, Process& process, std::string_view method, Side side,
          std::function<void(StreamId, In&)> on_message, OnEnd on_end, OnOpen on_open = nullptr)
      : Port(
            network, process, method, side,
            [on_message = std::move(on_message)](StreamId id, Message& message) {
              on_message(id, static_cast<In&>(message));
            },
            std::move(on_end), std::move(on_open)) {}

  void Write(StreamId id, Out message) { Send(id, std::make_unique<Out>(std::move(message))); }
};

}  // namespace baton::sim
