// Makes up prompts.
#pragma once

#include <string>
#include <variant>

#include "bench/client.h"

namespace baton::bench {

class PromptMaker {
 public:
  // Of token ids, so that lengths are exact. They skip the lowest 32nd of the vocabulary, where
  // tokenizers keep their special tokens and single bytes.
  static PromptMaker OfIds(int seed, int vocab_size);
  // For chat, which takes only text: common words, each one token in most vocabularies.
  static PromptMaker OfWords(int seed);

  // Appends the first `count` symbols of an endless piece. Pieces that differ in `round` or `name`
  // differ within their first few symbols, and those of neighbouring names in the very first.
  void Append(int round, int name, int count, TokenIds& symbols) const;

  std::variant<std::string, TokenIds> Finish(TokenIds symbols) const;

 private:
  PromptMaker(int seed, int first, int size, bool words)
      : seed_(seed), first_(first), size_(size), words_(words) {}

  int seed_;
  int first_;
  int size_;
  bool words_;
};

}  // namespace baton::bench
