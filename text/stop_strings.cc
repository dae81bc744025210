#include "text/stop_strings.h"

#include <algorithm>
#include <utility>

namespace baton {

StopStrings::Search::Search(std::string text) : stop(std::move(text)), fallback(stop.size()) {
  for (size_t i = 1; i < stop.size(); ++i) fallback[i] = Extend(fallback[i - 1], stop[i]);
}

size_t StopStrings::Search::Extend(size_t before, char byte) const {
  while (before > 0 && stop[before] != byte) before = fallback[before - 1];
  return stop[before] == byte ? before + 1 : 0;
}

StopStrings::StopStrings(std::span<const std::string> stops, bool include) : include_(include) {
  std::vector<Search> searches;
  for (const std::string& stop : stops) {
    if (!stop.empty()) searches.emplace_back(stop);
  }
  matched_.resize(searches.size());
  searches_ = std::make_shared<const std::vector<Search>>(std::move(searches));
}

std::string StopStrings::Push(std::string_view piece, bool may_stop) {
  if (stopped_ || piece.empty()) return "";
  if (matched_.empty()) return std::string(piece);
  size_t held = 0;
  for (const char byte : piece) {
    text_.push_back(byte);
    held = 0;
    size_t found = 0;
    for (size_t i = 0; i < matched_.size(); ++i) {
      const Search& search = (*searches_)[i];
      size_t& matched = matched_[i];
      matched = search.Extend(matched, byte);
      if (matched == search.stop.size()) {
        if (may_stop) found = std::max(found, matched);
        matched = search.fallback.back();
      }
      if (!include_) held = std::max(held, matched);
    }
    if (found > 0) {
      stopped_ = true;
      if (!include_) text_.resize(text_.size() - found);
      return Flush();
    }
  }
  std::string safe = text_.substr(sent_, text_.size() - held - sent_);
  sent_ += safe.size();
  // Moving the held text on every call would be quadratic for a long stop string.
  if (sent_ >= held) text_.erase(0, std::exchange(sent_, 0));
  return safe;
}

std::string StopStrings::Flush() {
  std::ranges::fill(matched_, 0);
  return std::exchange(text_, "").substr(std::exchange(sent_, 0));
}

}  // namespace baton
