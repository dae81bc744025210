// Makes the guides of a node's jobs, and keeps compiled grammars for those to come. One thread at a
// time may use it.
#pragma once

#include <cstddef>
#include <list>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "text/grammar/guide.h"

namespace baton::grammar {

class GuideMaker {
 public:
  struct Limits {
    size_t grammar_bytes = size_t{256} << 20;  // Those that jobs use and those that are only kept.
    size_t mask_bytes = size_t{64} << 20;
  };

  GuideMaker(Vocabulary vocabulary, Limits limits);

  // The guide after `output`, whose tokens are in the vocabulary. `grammar` is from
  // SerializeGrammar(). Fails with
  //   INVALID_ARGUMENT    as CompileGrammar() does, or if `output` leaves or completes the grammar
  //   RESOURCE_EXHAUSTED  while the grammars in use leave no room for this one
  absl::StatusOr<Guide> Make(const std::string& grammar, std::span<const TokenId> output);

  size_t grammar_bytes() const { return bytes_; }

 private:
  struct Entry {
    std::string grammar;
    Guide start;
    size_t bytes;
  };

  absl::StatusOr<Guide> Start(const std::string& grammar);
  void MakeRoom(size_t bytes);

  const size_t max_bytes_;
  const std::shared_ptr<MaskCache> masks_;
  std::list<Entry> entries_;  // The one used last is last.
  absl::flat_hash_map<std::string_view, std::list<Entry>::iterator> index_;
  size_t bytes_ = 0;
};

}  // namespace baton::grammar
