// Times chat templates and reply parsers at a usual size, and at 10 and 100 times that.
#include <benchmark/benchmark.h>

#include <string>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "base/files/file.h"
#include "text/chat/reply_parser.h"
#include "text/chat_template.h"

namespace baton {
namespace {

std::string Times(int count, std::string_view part) {
  std::string text;
  for (int i = 0; i < count; ++i) text += part;
  return text;
}

// For each unit of `scale`: 20 tools of 0.7 kB, and 100 messages of 1 kB.
Conversation AgentSession(int scale) {
  std::string properties;
  for (int i = 0; i < 8; ++i) {
    absl::StrAppend(
        &properties, i > 0 ? "," : "", "\"field", i,
        R"(": {"type": "string", "description": "What the field is for, in a few words."})");
  }
  Conversation chat;
  chat.tools.assign(
      20 * scale, {"tool", "Does a thing.", absl::StrCat(R"({"properties": {)", properties, "}}")});
  const std::string text = Times(50, "Twenty bytes of it. ");
  const ChatToolCall call = {"call00001", "tool", absl::StrCat(R"({"field0": ")", text, "\"}")};
  for (int i = 0; i < 25 * scale; ++i) {
    chat.messages.insert(chat.messages.end(),
                         {{"user", absl::StrCat(text, i)},
                          {.role = "assistant", .tool_calls = {call}},
                          {.role = "tool", .content = text, .tool_call_id = call.id},
                          {"assistant", "<think>\nSo.\n</think>\n\n" + text}});
  }
  return chat;
}

// For each unit of `scale`: 100 kB with no space.
Conversation OneWord(int scale) { return {.messages = {{"user", Times(100'000 * scale, "a")}}}; }

void Render(benchmark::State& state, const char* style, Conversation (*make)(int)) {
  const std::string path = absl::StrCat("text/testdata/templates/", style, ".jinja");
  const ChatTemplate chat =
      ChatTemplate::FromSource(ReadFile(path).value(), {{"eos_token", "</s>"}}).value();
  const Conversation conversation = make(state.range());
  for ([[maybe_unused]] const auto pass : state) {
    benchmark::DoNotOptimize(chat.Render(conversation).value());
  }
}

// For each unit of `scale`, the reply has 100 kB of `part`. It comes four bytes at a time.
void Parse(benchmark::State& state, std::string_view start, std::string_view part) {
  const std::string text = absl::StrCat(start, Times(100'000 * state.range() / part.size(), part));
  for ([[maybe_unused]] const auto pass : state) {
    ReplyParser parser(ThinkingParser(kThinkTags, false), ToolCallParser(kHermesTools, {}, true));
    for (size_t i = 0; i < text.size(); i += 4) {
      benchmark::DoNotOptimize(parser.Push(std::string_view(text).substr(i, 4)));
    }
    benchmark::DoNotOptimize(parser.Finish());
  }
}

constexpr auto kScales = [](auto* run) {
  run->Arg(1)->Arg(10)->Arg(100)->Unit(benchmark::kMillisecond);
};

BENCHMARK_CAPTURE(Render, qwen, "thinking", AgentSession)->Apply(kScales);
BENCHMARK_CAPTURE(Render, llama, "headers", AgentSession)->Apply(kScales);
BENCHMARK_CAPTURE(Render, mistral, "alternating", AgentSession)->Apply(kScales);
BENCHMARK_CAPTURE(Render, smollm, "modes", AgentSession)->Apply(kScales);
BENCHMARK_CAPTURE(Render, one_word, "thinking", OneWord)->Apply(kScales);
BENCHMARK_CAPTURE(Parse, thinking, "<think>", "word\n")->Apply(kScales);
BENCHMARK_CAPTURE(Parse, arguments, R"(<tool_call>{"name": "f", "arguments": {"a": ")", "a")
    ->Apply(kScales);
BENCHMARK_CAPTURE(Parse, blanks, "", " ")->Apply(kScales);
BENCHMARK_CAPTURE(Parse, false_starts, "", R"(<tool_call>{"name": "f",)")->Apply(kScales);

}  // namespace
}  // namespace baton

BENCHMARK_MAIN();
