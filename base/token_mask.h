#pragma once

#include <algorithm>
#include <cstdint>
#include <span>

#include "base/types.h"

namespace baton {

// A view of a set of tokens: token t is bit t % 32 of word t / 32. Bits past the vocabulary stay 0.
class TokenMask {
 public:
  static int WordsFor(int vocab_size) { return (vocab_size + 31) / 32; }

  // `words` is [WordsFor(vocab_size)], and is cleared.
  TokenMask(uint32_t* words, int vocab_size)
      : words_(words, WordsFor(vocab_size)), vocab_size_(vocab_size) {
    std::ranges::fill(words_, 0);
  }

  int vocab_size() const { return vocab_size_; }
  std::span<uint32_t> words() const { return words_; }

  bool Allows(TokenId token) const { return (words_[token / 32] & Bit(token)) != 0; }
  bool empty() const {
    return std::ranges::all_of(words_, [](uint32_t word) { return word == 0; });
  }

  void Allow(TokenId token) { words_[token / 32] |= Bit(token); }
  void Bar(TokenId token) { words_[token / 32] &= ~Bit(token); }
  void AllowAll() {
    std::ranges::fill(words_, ~uint32_t{0});
    if (vocab_size_ % 32 != 0) words_.back() = Bit(vocab_size_) - 1;
  }

 private:
  static uint32_t Bit(TokenId token) { return uint32_t{1} << (token % 32); }

  std::span<uint32_t> words_;
  int vocab_size_;
};

}  // namespace baton
