#include "node/guide_driver.h"

#include <string>
#include <utility>
#include <vector>

#include "absl/log/log.h"
#include "base/status.h"
#include "text/tokenizer.h"

namespace baton {
namespace {

absl::StatusOr<std::unique_ptr<grammar::GuideMaker>> NewMaker(const Checkpoint& checkpoint) {
  const int vocab_size = checkpoint.config().vocab_size;
  ASSIGN_OR_RETURN(const Tokenizer tokenizer, checkpoint.has_tokenizer()
                                                  ? Tokenizer::Load(checkpoint.folder())
                                                  : Tokenizer::Synthetic(vocab_size));
  std::vector<grammar::Vocabulary::Token> tokens;
  tokens.reserve(vocab_size);
  for (TokenId id = 0; id < vocab_size; ++id) {
    tokens.push_back({std::string(tokenizer.TokenBytes(id)), tokenizer.IsSpecial(id)});
  }
  return std::make_unique<grammar::GuideMaker>(grammar::Vocabulary(std::move(tokens)),
                                               grammar::GuideMaker::Limits());
}

}  // namespace

GuideDriver::GuideDriver(EventLoop& loop, const Checkpoint& checkpoint, OnGuide on_guide)
    : loop_(loop), on_guide_(std::move(on_guide)) {
  thread_.Post([this, checkpoint] {
    maker_ = NewMaker(checkpoint);
    LOG_IF(WARNING, !maker_.ok()) << "no structured output: " << maker_.status().message();
  });
}

void GuideDriver::Make(GuideOrder order) {
  thread_.Post([this, order = std::move(order)] {
    absl::StatusOr<grammar::Guide> guide =
        maker_.ok() ? (*maker_)->Make(order.grammar, order.output) : maker_.status();
    loop_.Post([this, id = order.id, guide = std::move(guide)] { on_guide_(id, guide); });
  });
}

}  // namespace baton
