#include "tests/simulator/network.h"

#include <google/protobuf/text_format.h>

#include <algorithm>

#include "absl/log/check.h"

namespace baton::sim {
namespace {

// DebugString() varies from run to run on purpose.
std::string OneLine(const Port::Message& message) {
  google::protobuf::TextFormat::Printer printer;
  printer.SetSingleLineMode(true);
  printer.SetUseShortRepeatedPrimitives(true);
  printer.SetTruncateStringFieldLongerThan(160);
  std::string text;
  CHECK(printer.PrintToString(message, &text));
  return text;
}

}  // namespace

std::shared_ptr<Channel> Network::Dial(const std::string& address) {
  return std::make_shared<Channel>(address, absl::StrCat("channel ", ++channels_));
}

void Network::Hold(const std::string& from, const std::string& to, Time until) {
  Time& held = held_until_[{from, to}];
  held = std::max(held, until);
}

void Network::BreakStreams(const Process& process, int odds) {
  for (Port* port : ports_) {
    if (&port->process_ != &process) continue;
    for (const auto& [id, stream] : port->open_) {
      if (!world_.random().OneIn(odds)) continue;
      for (const Port::Side side : {Port::kClient, Port::kServer}) {
        Port::Stream::End& end = stream->ends[side];
        end.deaf = true;
        end.inbound.NoEarlierThan(world_.now() + world_.Delay(10 * latency_));
        port->TransmitEnd(stream, side, absl::UnavailableError("Connection reset by peer"));
      }
    }
  }
}

void Network::Disconnect(const Process& process, bool crashed) {
  for (Port* port : ports_) {
    if (&port->process_ != &process) continue;
    for (const auto& [id, stream] : std::exchange(port->open_, {})) {
      stream->ends[port->other_side()].deaf |= crashed && world_.random().OneIn(2);
      port->TransmitEnd(stream, port->other_side(), absl::UnavailableError("Socket closed"));
    }
  }
  std::erase_if(ports_, [&](const Port* port) { return &port->process_ == &process; });
}

Port::Port(Network& network, Process& process, std::string_view method, Side side,
           std::function<void(StreamId, Message&)> on_message, OnEnd on_end, OnOpen on_open)
    : network_(network),
      process_(process),
      method_(method),
      side_(side),
      on_message_(std::move(on_message)),
      on_end_(std::move(on_end)),
      on_open_(std::move(on_open)) {
  network.ports_.push_back(this);
}

void Port::Open(StreamId id, const std::shared_ptr<Channel>& channel) {
  process_.Trace("opens ", method_, " ", id, " to ", channel->address);
  const auto stream = std::make_shared<Stream>();
  stream->ends[kClient] = {.address = process_.address(), .port = this, .id = id};
  stream->ends[kServer] = {.address = channel->address};
  if (!open_.emplace(id, stream).second) return process_.Fail("it opened a stream twice");
  network_.world_.At(ArrivalTime(*stream, kServer), nullptr,
                     [this, stream, channel] { Connect(stream, *channel); });
}

void Port::Connect(const StreamPtr& stream, Channel& channel) {
  Stream::End& end = stream->ends[kServer];
  for (Port* port : network_.ports_) {
    if (port->side_ != kServer || port->method_ != method_) continue;
    if (port->process_.address() != end.address) continue;
    if (channel.server != nullptr && channel.server != &port->process_) continue;
    channel.server = &port->process_;
    end.port = port;
    end.id = port->next_id_++;
    port->open_.emplace(end.id, stream);
    if (!port->on_open_) return;
    return network_.world_.Forward(
        &port->process_, [port, id = end.id, name = channel.name] { port->on_open_(id, name); });
  }
  TransmitEnd(stream, kClient, absl::UnavailableError("Connection refused"));
}

bool Port::Close(StreamId id, const absl::Status& status) {
  const auto closed = open_.extract(id);
  if (!closed) return false;
  if (process_.world().tracing()) {
    process_.Trace("closes ", method_, " ", id, ": ", status.ToString());
  }
  // A cancel does not wait for the writes before it.
  closed.mapped()->ends[kServer].deaf |= side_ == kClient && network_.world_.random().OneIn(2);
  TransmitEnd(closed.mapped(), other_side(), status);
  return true;
}

void Port::Send(StreamId id, std::unique_ptr<Message> message) {
  const auto it = open_.find(id);
  if (it == open_.end()) return;
  Transmit(it->second, other_side(),
           [stream = it->second.get(), message = std::move(message)](Port& port, StreamId own_id) {
             if (stream->ends[port.side_].deaf) return;
             if (port.process_.world().tracing()) {
               port.process_.Trace("reads ", port.method_, " ", own_id, " from ",
                                   stream->ends[port.other_side()].address, ": ",
                                   OneLine(*message));
             }
             port.on_message_(own_id, *message);
           });
}

void Port::TransmitEnd(const StreamPtr& stream, Side to, absl::Status status) {
  Transmit(stream, to, [status = std::move(status)](Port& port, StreamId id) {
    if (port.process_.world().tracing()) {
      port.process_.Trace("sees the end of ", port.method_, " ", id, ": ", status.ToString());
    }
    port.open_.erase(id);
    port.on_end_(id, status);
  });
}

void Port::Transmit(const StreamPtr& stream, Side to, Delivery delivery) {
  World& world = network_.world_;
  const Time time = ArrivalTime(*stream, to);
  const Stream::End& end = stream->ends[to];
  Task deliver = [stream, &end, delivery = std::move(delivery)]() mutable {
    const auto it = end.port->open_.find(end.id);
    if (it != end.port->open_.end() && it->second == stream) delivery(*end.port, end.id);
  };
  if (end.port != nullptr) return world.At(time, &end.port->process_, std::move(deliver));
  // The call is still on its way, so the receiver is known only on arrival.
  world.At(time, nullptr, [&world, &end, deliver = std::move(deliver)]() mutable {
    if (end.port != nullptr) world.Forward(&end.port->process_, std::move(deliver));
  });
}

Time Port::ArrivalTime(Stream& stream, Side to) {
  Time sent = network_.world_.now();
  if (!network_.held_until_.empty()) {
    const auto held = network_.held_until_.find(
        {stream.ends[to == kClient ? kServer : kClient].address, stream.ends[to].address});
    if (held != network_.held_until_.end()) sent = std::max(sent, held->second);
  }
  const Time arrival =
      stream.ends[to].inbound.NoEarlierThan(sent + network_.world_.Delay(network_.latency_));
  network_.last_arrival_ = std::max(network_.last_arrival_, arrival);
  return arrival;
}

}  // namespace baton::sim
