#include "router/prepared_request.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "router/chat_request.h"
#include "router/field_error.h"
#include "router/sampling_rules.h"
#include "text/grammar/compiler.h"

namespace baton {
namespace {

std::string PromptField(bool chat, size_t index, size_t prompts) {
  if (chat) return "messages";
  return prompts == 1 ? "prompt" : absl::StrCat("prompt[", index, "]");
}

absl::Status CheckLimits(const v1::GenerateRequest& request, int n) {
  const v1::SamplingParams& given = request.sampling();
  RETURN_IF_ERROR(Require(!given.has_max_tokens() || given.max_tokens() >= (request.echo() ? 0 : 1),
                          "max_tokens", "at least 1, or 0 with echo"));
  RETURN_IF_ERROR(Require(!given.has_max_tokens() || given.min_tokens() <= given.max_tokens(),
                          "min_tokens", "at most max_tokens"));
  RETURN_IF_ERROR(Require(!request.echo() || !request.has_chat(), "echo", "false for a chat"));
  RETURN_IF_ERROR(Require(n >= 1 && n <= kMaxN, "n", absl::StrCat("from 1 to ", kMaxN)));
  RETURN_IF_ERROR(Require(request.batch().prompts_size() <= kMaxChoices / n, "prompt",
                          absl::StrCat("at most ", kMaxChoices / n, " prompts if n is ", n)));
  const std::string label_rule = absl::StrCat("at most ", kMaxLabelBytes, " bytes");
  RETURN_IF_ERROR(Require(request.cache_salt().size() <= kMaxLabelBytes, "cache_salt", label_rule));
  return Require(request.request_id().size() <= kMaxLabelBytes, "request_id", label_rule);
}

absl::StatusOr<std::optional<GrammarSpec>> FormOf(const v1::StructuredOutput& output) {
  constexpr std::string_view kField = "structured_output";
  std::optional<GrammarSpec> form;
  if (output.has_json_object()) {
    if (!output.json_object()) return FieldError(kField, "json_object must be true");
    form = GrammarSpec::JsonObject();
  } else if (output.has_json_schema()) {
    form = GrammarSpec::JsonSchema(output.json_schema());
  } else if (output.has_regex()) {
    form = GrammarSpec::Regex(output.regex());
  } else if (output.has_choice()) {
    const auto& values = output.choice().values();
    if (values.empty()) return FieldError(kField, "must have at least one choice");
    form = GrammarSpec::Choice({values.begin(), values.end()});
  }
  const absl::Status valid = form ? CheckGrammar(*form) : absl::OkStatus();
  if (!valid.ok()) return FieldError(kField, valid.message());
  return form;
}

// Gives `prepared` its prompts, and what depends on them.
class PromptReader {
 public:
  PromptReader(const v1::GenerateRequest& request, const ServedModel& model, int max_model_len,
               PreparedRequest& prepared)
      : request_(request), model_(model), max_model_len_(max_model_len), prepared_(prepared) {}

  // `grammar` is the form of the content, and becomes that of the whole reply.
  absl::Status Read(std::optional<GrammarSpec>& grammar) {
    if (request_.has_chat()) return ReadChat(grammar);
    if (request_.has_prompt()) return AddText(request_.prompt());
    if (request_.has_token_ids()) return AddIds(request_.token_ids());
    if (request_.batch().prompts().empty()) {
      return FieldError("input", "give prompt, token_ids, chat or a batch of prompts");
    }
    for (const v1::Prompt& prompt : request_.batch().prompts()) {
      RETURN_IF_ERROR(prompt.has_text() ? AddText(prompt.text()) : AddIds(prompt.token_ids()));
    }
    return absl::OkStatus();
  }

 private:
  absl::Status ReadChat(std::optional<GrammarSpec>& grammar) {
    ASSIGN_OR_RETURN(
        RenderedChat rendered,
        RenderChat(request_.chat(), request_.add_special_tokens(), model_, max_model_len_));
    ASSIGN_OR_RETURN(ReplyPlan plan, PlanChatReply(request_.chat(), rendered, model_, grammar));
    if (plan.grammar && plan.grammar != grammar) {
      const absl::Status valid = CheckGrammar(*plan.grammar);
      const bool has_tools = !request_.chat().tools().empty();
      if (!valid.ok())
        return FieldError(has_tools ? "tools" : "structured_output", valid.message());
    }
    grammar = std::move(plan.grammar);
    prepared_.parser = std::move(plan.parser);
    return Add({.tokens = std::move(rendered.tokens)});
  }

  absl::Status AddText(const std::string& text) {
    const bool add_special = !request_.has_add_special_tokens() || request_.add_special_tokens();
    PreparedPrompt prompt;
    ASSIGN_OR_RETURN(prompt.tokens, model_.Encode({Field(), text, add_special}, max_model_len_));
    if (request_.echo()) prompt.text = text;
    return Add(std::move(prompt));
  }

  absl::Status AddIds(const v1::TokenIds& given) {
    return Add({.tokens = {given.ids().begin(), given.ids().end()}});
  }

  absl::Status Add(PreparedPrompt prompt) {
    if (prompt.tokens.empty()) return FieldError(Field(), "must not be empty");
    RETURN_IF_ERROR(model_.CheckTokens(prompt.tokens, Field()));
    prepared_.prompts.push_back(std::move(prompt));
    return absl::OkStatus();
  }

  // Of the next prompt.
  std::string Field() const {
    return PromptField(request_.has_chat(), prepared_.prompts.size(),
                       std::max(1, request_.batch().prompts_size()));
  }

  const v1::GenerateRequest& request_;
  const ServedModel& model_;
  const int max_model_len_;
  PreparedRequest& prepared_;
};

}  // namespace

wire::Job PreparedRequest::JobFor(int index) const {
  const PreparedPrompt& prompt = prompts[index / n];
  wire::Job own = job;
  if (index > 0) own.set_id(absl::StrCat(job.id(), "_", index));
  own.mutable_prompt()->Assign(prompt.tokens.begin(), prompt.tokens.end());
  own.set_max_tokens(prompt.max_tokens);
  // Not `index`, so that a prompt gets the same choices alone and in any batch.
  own.mutable_sampling()->set_choice(index % n);
  return own;
}

void PreparedRequest::LimitDefault(int limit) {
  if (limit == 0) return;
  default_max_tokens = default_max_tokens == 0 ? limit : std::min(default_max_tokens, limit);
}

absl::StatusOr<PreparedRequest> Prepare(const v1::GenerateRequest& request,
                                        const ServedModel& model, Draw draw, int max_model_len) {
  const v1::SamplingParams& given = request.sampling();
  PreparedRequest prepared = {
      .n = given.has_n() ? given.n() : 1,
      .default_max_tokens = model.sampling_defaults.max_tokens.value_or(0),
      .include_stop = given.include_stop_str_in_output(),
      .skip_special_tokens = !given.has_skip_special_tokens() || given.skip_special_tokens(),
      .echo = request.echo(),
      .prompt_only = given.has_max_tokens() && given.max_tokens() == 0,
      .return_metrics = request.return_metrics(),
      .chat = request.has_chat()};
  RETURN_IF_ERROR(model.CheckName(request.model()));
  RETURN_IF_ERROR(CheckLimits(request, prepared.n));
  ASSIGN_OR_RETURN(prepared.job, ResolveSampling(given, model, draw.seed));
  ASSIGN_OR_RETURN(std::optional<GrammarSpec> grammar, FormOf(request.structured_output()));
  RETURN_IF_ERROR(PromptReader(request, model, max_model_len, prepared).Read(grammar));

  wire::Job& job = prepared.job;
  // Clients' ids may repeat, so they never name a job.
  job.set_id(absl::StrCat(absl::Hex(draw.id, absl::kZeroPad16)));
  job.set_max_tokens(prepared.prompt_only ? 1 : given.max_tokens());
  job.set_priority(request.priority());
  job.set_cache_salt(request.cache_salt());
  if (grammar) job.set_grammar(SerializeGrammar(*grammar));
  if (request.echo() && given.has_logprobs()) job.set_prompt_logprobs(given.logprobs());
  prepared.request_id = request.request_id().empty() ? job.id() : request.request_id();
  prepared.stop.assign(given.stop().begin(), given.stop().end());
  return prepared;
}

absl::Status FitToContext(int max_model_len, PreparedRequest& request, int shared_model_len) {
  const wire::Job& job = request.job;
  for (PreparedPrompt& prompt : request.prompts) {
    const int length = prompt.tokens.size();
    const int room = max_model_len - length;
    if (room < 1) {
      return ContextError(
          PromptField(request.chat, &prompt - request.prompts.data(), request.prompts.size()),
          absl::StrCat(length, " tokens leave no room in the maximum context length of ",
                       max_model_len));
    }
    if (std::max(job.max_tokens(), job.min_tokens()) > room) {
      return ContextError(
          job.max_tokens() > room ? "max_tokens" : "min_tokens",
          absl::StrCat("must be at most ", room, ": the prompt has ", length,
                       " tokens and the maximum context length is ", max_model_len));
    }
    int usual = shared_model_len > length ? shared_model_len - length : room;
    if (request.default_max_tokens > 0) usual = std::min(usual, request.default_max_tokens);
    prompt.max_tokens = job.max_tokens() > 0 ? job.max_tokens() : std::max(usual, job.min_tokens());
  }
  return absl::OkStatus();
}

}  // namespace baton
