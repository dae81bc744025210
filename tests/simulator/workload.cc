#include "tests/simulator/workload.h"

#include <algorithm>

#include "tests/simulator/model.h"
#include "text/grammar/grammar_spec.h"

namespace baton::sim {

PreparedRequest Workload::Next() {
  const int context = scenario_.max_model_len;
  const int length = random_.Between(1, context * 3 / 4);
  int max_tokens = random_.Between(1, context - length);
  if (random_.OneIn(40)) {
    max_tokens = context - length + 1;
  } else if (scenario_.shorter_model_len == context && random_.OneIn(10)) {
    max_tokens = 0;  // As many as fit.
  }
  PreparedRequest request = WithPrompt(DrawPrompt(length), max_tokens);
  if (random_.OneIn(3)) request.job.set_priority(random_.Between(-1, 1));
  if (random_.OneIn(4)) request.job.add_stop_token_ids(kVocabSize - 1);
  if (random_.OneIn(4)) request.job.mutable_sampling()->set_frequency_penalty(1);
  if (random_.OneIn(6)) {
    request.stop = {TextOf(0) + TextOf(random_.Between(0, kCommonTokens - 1))};
  } else if (random_.OneIn(4)) {
    request.job.set_min_tokens(std::min(max_tokens, random_.Between(1, 8)));
  }
  if (random_.OneIn(6)) request.job.set_grammar(SerializeGrammar(GrammarSpec::Regex(kGrammar)));
  if (random_.OneIn(8)) request.job.set_cache_salt("salt");
  if (random_.OneIn(6)) {
    request.echo = true;
    request.job.set_prompt_logprobs(0);
  }
  return request;
}

std::vector<TokenId> Workload::DrawPrompt(int length) {
  std::vector<TokenId> prompt;
  if (!prompts_.empty() && !random_.OneIn(3)) prompt = random_.Pick(prompts_);
  if (prompt.size() > length) prompt.resize(length);
  while (prompt.size() < length) prompt.push_back(random_.Between(0, kCommonTokens));
  return prompts_.emplace_back(std::move(prompt));
}

PreparedRequest Workload::WithPrompt(const std::vector<TokenId>& prompt, int max_tokens) {
  PreparedRequest request;
  request.request_id = "the same for all";
  request.return_metrics = true;
  wire::Job& job = request.job;
  job.set_id(absl::StrCat("j", prompts_.size()));
  job.mutable_prompt()->Assign(prompt.begin(), prompt.end());
  job.set_max_tokens(max_tokens);
  wire::Sampling& sampling = *job.mutable_sampling();
  sampling.set_top_p(1);
  sampling.set_repetition_penalty(1);
  // Few seeds, so that some outputs share blocks too.
  sampling.set_seed(random_.Between(0, 2));
  sampling.set_logprobs(0);
  return request;
}

}  // namespace baton::sim
