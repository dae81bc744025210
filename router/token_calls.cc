#include "router/token_calls.h"

#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "router/chat_request.h"
#include "router/field_error.h"
#include "text/detokenizer.h"

namespace baton {
namespace {

absl::StatusOr<std::vector<TokenId>> Encode(const v1::TokenizeRequest& request,
                                            const ServedModel& model) {
  if (request.has_prompt()) {
    const bool add_special = !request.has_add_special_tokens() || request.add_special_tokens();
    return model.Encode({"prompt", request.prompt(), add_special}, /*max_model_len=*/0);
  }
  if (!request.has_chat()) return FieldError("input", "give prompt or chat");
  ASSIGN_OR_RETURN(RenderedChat rendered, RenderChat(request.chat(), request.add_special_tokens(),
                                                     model, /*max_model_len=*/0));
  return std::move(rendered.tokens);
}

}  // namespace

absl::StatusOr<v1::TokenizeResponse> TokenizeFor(const v1::TokenizeRequest& request,
                                                 const ServedModel& model) {
  RETURN_IF_ERROR(model.CheckName(request.model()));
  ASSIGN_OR_RETURN(const std::vector<TokenId> ids, Encode(request, model));
  v1::TokenizeResponse response;
  response.mutable_token_ids()->Assign(ids.begin(), ids.end());
  return response;
}

absl::StatusOr<v1::DetokenizeResponse> DetokenizeFor(const v1::DetokenizeRequest& request,
                                                     const ServedModel& model) {
  RETURN_IF_ERROR(model.CheckName(request.model()));
  RETURN_IF_ERROR(model.CheckTokens(request.token_ids(), "tokens"));
  size_t bytes = 0;
  for (const TokenId id : request.token_ids()) bytes += model.tokenizer.TokenBytes(id).size();
  if (bytes > kMaxDetokenizedBytes) {
    return FieldError("tokens",
                      absl::StrCat("must spell at most ", kMaxDetokenizedBytes, " bytes"));
  }
  v1::DetokenizeResponse response;
  response.set_text(
      Detokenize(model.tokenizer, request.token_ids(), /*skip_special_tokens=*/false));
  return response;
}

}  // namespace baton
