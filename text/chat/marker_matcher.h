// Recognises a marker and the blanks before it, one byte at a time.
#pragma once

#include <string>
#include <string_view>
#include <utility>

namespace baton {

inline constexpr std::string_view kJsonSpace = " \t\r\n";

inline bool IsBlank(std::string_view text) {
  return text.find_first_not_of(kJsonSpace) == std::string_view::npos;
}

class MarkerMatcher {
 public:
  enum class Result { kMore, kFound, kAbsent };

  // The marker's first byte is no blank and does not recur in it, so a failed match holds no other.
  MarkerMatcher(std::string_view marker, std::string_view blanks)
      : marker_(marker), blanks_(blanks) {}

  // For a marker that must come next. Holds `byte`, unless the result is kAbsent. After that or
  // kFound, call Release().
  Result Match(char byte) {
    if (byte == marker_[matched_]) {
      ++matched_;
    } else if (matched_ > 0 || blanks_.find(byte) == std::string_view::npos) {
      return Result::kAbsent;
    }
    held_ += byte;
    return matched_ == marker_.size() ? Result::kFound : Result::kMore;
  }

  // For a marker that may come anywhere. Adds to `passed` what turns out to be no part of it. True
  // if it is found.
  bool Search(char byte, std::string& passed) {
    Result result = Match(byte);
    if (result == Result::kAbsent && !held_.empty()) {
      passed += Release();
      result = Match(byte);
    }
    if (result == Result::kAbsent) passed += byte;
    return result == Result::kFound;
  }

  bool inside_marker() const { return matched_ > 0; }

  // Starts afresh, and returns the bytes that were held.
  std::string Release() {
    matched_ = 0;
    return std::exchange(held_, "");
  }

 private:
  std::string_view marker_;
  std::string_view blanks_;
  std::string held_;
  size_t matched_ = 0;
};

}  // namespace baton
