// A checkpoint's Jinja chat template, rendered as transformers' apply_chat_template() does.
//
// Immutable and thread-safe; copies are cheap.
#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "absl/time/clock.h"
#include "text/conversation.h"

namespace baton {

class ChatTemplate {
 public:
  // Variable name to text, such as "bos_token" to "<s>".
  using SpecialTokens = std::map<std::string, std::string>;

  // Finds the folder's templates as template_files.h describes. `flag` is --chat-template. Gives
  // nullopt if there is none, and an error that names the file if there is a broken one.
  static absl::StatusOr<std::optional<ChatTemplate>> Load(const std::filesystem::path& folder,
                                                          std::string_view flag = "");

  static absl::StatusOr<ChatTemplate> FromSource(std::string_view source,
                                                 SpecialTokens special_tokens);

  // The template that goes with Tokenizer::Synthetic().
  static ChatTemplate ChatMl();

  // Uses the template named "tool_use" if there is one and the conversation has tools. Every call
  // of strftime_now() sees `now`, in local time. A template that does not name the role "developer"
  // might drop such a message, so it gets them and the system's as one system message, as in vLLM.
  //
  // Every failure is INVALID_ARGUMENT, and its message begins with a field of OpenAI's request and
  // a colon, as in "tools[0].function.parameters: ...". The template's own raise_exception(), a
  // fault in it, and more work than jinja/budget.h allows are put down to "messages". The error
  // may quote a message, so it is not for logs.
  absl::StatusOr<ChatPrompt> Render(const Conversation& conversation,
                                    absl::Time now = absl::Now()) const;

  // Of the template for conversations without tools.
  const std::string& source() const;

 private:
  struct Parsed;

  static absl::StatusOr<std::shared_ptr<const Parsed>> Parse(std::string_view source);

  ChatTemplate() = default;

  std::shared_ptr<const Parsed> plain_;
  std::shared_ptr<const Parsed> with_tools_;  // May be the same.
  SpecialTokens special_tokens_;
};

}  // namespace baton
