// Everything that a tokenizer consists of, in the order that text passes through.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "base/types.h"
#include "text/stages/added_tokens.h"
#include "text/stages/bpe.h"
#include "text/stages/decoder.h"
#include "text/stages/normalizer.h"
#include "text/stages/pre_tokenizer.h"

namespace baton {

struct TokenizerStages {
  AddedTokens raw_tokens;
  Normalizer normalizer;
  AddedTokens normalized_tokens;
  PreTokenizer pre_tokenizer;
  Bpe model;
  // The special tokens around a prompt.
  std::vector<TokenId> prefix;
  std::vector<TokenId> suffix;
  Decoder decoder;

  struct Token {
    std::string bytes;
    bool special = false;
  };
  std::vector<Token> tokens;                            // By id.
  absl::flat_hash_map<std::string, TokenId> added_ids;  // By spelling.
  std::map<std::string, std::string> named_tokens;
};

}  // namespace baton
