// The Prometheus series of a decode node's links. They come and go with the links.
#pragma once

#include <map>
#include <span>
#include <string>
#include <utility>

#include "kvtransfer/transfer.h"
#include "metrics/registry.h"

namespace baton {

class LinkSeries {
 public:
  explicit LinkSeries(MetricRegistry& registry) : registry_(registry) {}

  // `links` are all that are up.
  void Update(std::span<const LinkStats> links);

 private:
  using Key = std::pair<std::string, std::string>;  // The peer and the transport.
  struct Series {
    prometheus::Gauge& trial;
    prometheus::Counter& bytes;
    prometheus::Counter& busy_seconds;
    LinkStats counted;
  };

  Series Add(const LinkStats& link);

  MetricRegistry& registry_;
  std::map<Key, Series> series_;
};

}  // namespace baton
