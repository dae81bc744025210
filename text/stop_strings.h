// Cuts one reply's text at the first stop string, however the text is divided into pieces.
//
// The first stop string is the one that ends first; of several that end together, the longest. Time
// is linear in the text for each stop string. Copies share their tables.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace baton {

class StopStrings {
 public:
  // Empty strings are ignored. With `include`, the text is cut after the stop string, not before.
  explicit StopStrings(std::span<const std::string> stops, bool include = false);

  // Takes the next piece and returns the text that is now safe to send: it holds back an ending
  // that may yet be cut off. Unless `may_stop`, a stop string that ends in this piece is plain
  // text. If the pieces and the stop strings are valid UTF-8, so is the result.
  std::string Push(std::string_view piece, bool may_stop = true);

  // After the last piece: the text that was held back.
  std::string Flush();

  // Whether a stop string has been seen.
  bool stopped() const { return stopped_; }

 private:
  // A Knuth-Morris-Pratt search for one string.
  struct Search {
    explicit Search(std::string text);
    // How many bytes of `stop` match after `byte`, if `before` did until then.
    size_t Extend(size_t before, char byte) const;

    std::string stop;
    std::vector<size_t> fallback;  // [i]: the longest proper prefix that ends stop[0..i].
  };

  std::shared_ptr<const std::vector<Search>> searches_;
  std::vector<size_t> matched_;  // [searches]
  std::string text_;             // What came in lately. Its first `sent_` bytes have been returned.
  size_t sent_ = 0;
  bool include_;
  bool stopped_ = false;
};

}  // namespace baton
