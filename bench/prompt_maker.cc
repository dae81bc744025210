#include "bench/prompt_maker.h"

#include <cstdint>
#include <iterator>
#include <string_view>

#include "absl/strings/str_join.h"
#include "bench/draws.h"

namespace baton::bench {
namespace {

constexpr std::string_view kWords[] = {
    "air",   "back", "bed",  "big",  "book",  "box",   "boy",  "car",   "city", "cold",  "day",
    "dog",   "door", "end",  "eye",  "face",  "far",   "fire", "fish",  "food", "game",  "good",
    "green", "hand", "head", "high", "home",  "house", "king", "land",  "life", "line",  "long",
    "man",   "map",  "name", "new",  "night", "old",   "open", "page",  "part", "play",  "red",
    "river", "road", "room", "run",  "sea",   "ship",  "side", "small", "star", "stone", "sun",
    "table", "time", "tree", "walk", "water", "white", "wind", "work",  "year"};

// A key is a round of 8 bits above a name of 32.
constexpr uint64_t kLargestKey = (uint64_t{1} << 40) - 1;

}  // namespace

PromptMaker PromptMaker::OfIds(int seed, int vocab_size) {
  return {seed, vocab_size / 32, vocab_size - vocab_size / 32, false};
}

PromptMaker PromptMaker::OfWords(int seed) { return {seed, 0, std::size(kWords), true}; }

void PromptMaker::Append(int round, int name, int count, TokenIds& symbols) const {
  const uint64_t key = static_cast<uint64_t>(round) << 32 | static_cast<uint32_t>(name);
  const size_t end = symbols.size() + count;
  // The piece begins with the digits of its key, lowest first. Chance alone would let some of
  // thousands of prompts begin alike.
  Draws shifts(seed_, Draws::Purpose::kNames);
  for (uint64_t digits = key, left = kLargestKey; left > 0 && symbols.size() < end;
       digits /= size_, left /= size_) {
    symbols.push_back(first_ + (digits + shifts.Below(size_)) % size_);
  }
  Draws draws(seed_, Draws::Purpose::kTokens, key);
  while (symbols.size() < end) symbols.push_back(first_ + draws.Below(size_));
}

std::variant<std::string, TokenIds> PromptMaker::Finish(TokenIds symbols) const {
  if (!words_) return symbols;
  return absl::StrJoin(symbols, " ",
                       [](std::string* out, TokenId word) { out->append(kWords[word]); });
}

}  // namespace baton::bench
