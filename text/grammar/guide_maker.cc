#include "text/grammar/guide_maker.h"

#include <iterator>
#include <utility>

#include "base/status.h"
#include "text/grammar/compiler.h"

namespace baton::grammar {
namespace {

constexpr size_t kEntryBytes = 1024;

}  // namespace

GuideMaker::GuideMaker(Vocabulary vocabulary, Limits limits)
    : max_bytes_(limits.grammar_bytes),
      masks_(std::make_shared<MaskCache>(std::move(vocabulary), limits.mask_bytes)) {}

absl::StatusOr<Guide> GuideMaker::Make(const std::string& grammar,
                                       std::span<const TokenId> output) {
  ASSIGN_OR_RETURN(Guide guide, Start(grammar));
  for (const TokenId token : output) {
    std::optional<Guide> next = guide.After(token);
    if (!next || next->is_over())
      return absl::InvalidArgumentError("the output cannot go on in it");
    guide = *std::move(next);
  }
  return guide;
}

absl::StatusOr<Guide> GuideMaker::Start(const std::string& grammar) {
  if (const auto it = index_.find(grammar); it != index_.end()) {
    entries_.splice(entries_.end(), entries_, it->second);
    return entries_.back().start;
  }
  ASSIGN_OR_RETURN(const GrammarSpec spec, ParseGrammar(grammar));
  ASSIGN_OR_RETURN(Grammar compiled, CompileGrammar(spec, masks_->vocabulary().alphabet()));
  const size_t bytes = kEntryBytes + grammar.size() + compiled.bytes();
  MakeRoom(bytes);
  if (bytes_ + bytes > max_bytes_) {
    return absl::ResourceExhaustedError("the node has no room for another grammar");
  }
  bytes_ += bytes;
  entries_.push_back({grammar, Guide(std::move(compiled), masks_), bytes});
  index_.emplace(entries_.back().grammar, std::prev(entries_.end()));
  return entries_.back().start;
}

void GuideMaker::MakeRoom(size_t bytes) {
  for (auto it = entries_.begin(); it != entries_.end() && bytes_ + bytes > max_bytes_;) {
    if (it->start.is_shared()) {
      ++it;
      continue;
    }
    bytes_ -= it->bytes;
    index_.erase(it->grammar);
    it = entries_.erase(it);
  }
}

}  // namespace baton::grammar
