#include "text/chat/reply_plan.h"

#include "base/testing.h"
#include "text/chat/parser_testing.h"
#include "text/grammar/compiler.h"
#include "text/grammar/match.h"

namespace baton {
namespace {

using Mode = ToolChoice::Mode;

constexpr absl::StatusCode kInvalid = absl::StatusCode::kInvalidArgument;

class ReplyPlanTest : public testing::Test {
 protected:
  absl::StatusOr<ReplyPlan> Plan() const {
    return PlanReply(format_, chat_, {prompt_}, choice_, structured_);
  }

  ReplyDelta Read(std::string_view reply) const {
    return ParseInSteps(Plan().value().parser, reply, 1);
  }

  bool Allows(std::string_view reply) const {
    const grammar::Grammar compiled =
        CompileGrammar(Plan().value().grammar.value(), grammar::Alphabet().set()).value();
    grammar::Match match(compiled);
    for (const unsigned char byte : reply) match = match.After(byte);
    return match.may_end();
  }

  static std::string Hermes(std::string_view name, std::string_view arguments) {
    return absl::StrCat("<tool_call>\n{\"name\": \"", name, "\", \"arguments\": ", arguments,
                        "}\n</tool_call>");
  }

  ReplyFormat format_ = {&kHermesTools, &kThinkTags};
  Conversation chat_ = {
      .tools = {{.name = "lap",
                 .parameters = R"({"properties": {"n": {"type": "integer"}}, "required": ["n"]})"},
                {.name = "clock"}}};
  std::string prompt_ = "assistant\n";
  ToolChoice choice_;
  std::optional<GrammarSpec> structured_;
  const std::string lap_ = Hermes("lap", R"({"n":1})");
  const std::string clock_ = Hermes("clock", "{}");
};

TEST_F(ReplyPlanTest, ThePromptShowsWhereThinkingStands) {
  structured_ = GrammarSpec::Literal("yes");
  EXPECT_EQ(Read("<think>a</think>b").reasoning, "a");
  EXPECT_TRUE(Allows("<think>a</think>\n\nyes"));
  EXPECT_TRUE(Allows("yes"));
  EXPECT_FALSE(Allows("a</think>yes"));

  prompt_ += "<think>\n";
  EXPECT_EQ(Read("a</think>b").reasoning, "a");
  EXPECT_TRUE(Allows("a</think>yes"));
  EXPECT_FALSE(Allows("yes"));

  prompt_ += "\n</think>\n\n";
  EXPECT_EQ(Read("<think>a").content, "<think>a");
  EXPECT_TRUE(Allows("yes"));
  EXPECT_FALSE(Allows("<think>a</think>yes"));
}

TEST_F(ReplyPlanTest, AContinuedMessageMayBeThinkingStill) {
  chat_.continue_final_message = true;
  chat_.messages = {{"assistant", "<think>So"}};
  EXPECT_EQ(Read(" a</think>b").reasoning, " a");
  chat_.messages[0].content += "</think>Then";
  EXPECT_EQ(Read("\n<think>a").content, "\n<think>a");
}

TEST_F(ReplyPlanTest, AutoAndNoneNeedNoGrammar) {
  EXPECT_FALSE(Plan().value().grammar);
  EXPECT_EQ(Read(lap_ + clock_).tool_calls.size(), 2);
  choice_.parallel = false;
  EXPECT_EQ(Read(lap_ + clock_).tool_calls.size(), 1);
  choice_.mode = Mode::kNone;
  EXPECT_FALSE(Plan().value().grammar);
  EXPECT_EQ(Read(lap_).content, lap_);
}

TEST_F(ReplyPlanTest, RequiredCallsFitTheirOwnTools) {
  choice_.mode = Mode::kRequired;
  const std::string reply = "<think>a</think>\n\n" + lap_ + "\n" + clock_ + "\n";
  EXPECT_TRUE(Allows(reply));
  EXPECT_EQ(Read(reply), (ReplyDelta{"a", "", {{0, "lap", R"({"n":1})"}, {1, "clock", "{}"}}}));
  for (const std::string& wrong : {std::string("No."), Hermes("lap", "{}"), Hermes("lap", "1"),
                                   Hermes("clock", R"({"n":1})"), Hermes("other", "{}")}) {
    EXPECT_FALSE(Allows(wrong)) << wrong;
  }
  choice_.parallel = false;
  EXPECT_TRUE(Allows(lap_));
  EXPECT_FALSE(Allows(lap_ + "\n" + clock_));
}

TEST_F(ReplyPlanTest, ANamedToolIsCalledOnceEvenWithNoKnownSyntax) {
  choice_ = {Mode::kNamed, "a\"b"};
  chat_.tools[1].name = choice_.name;
  format_.tools = nullptr;
  const std::string call = R"({"name": "a\"b", "parameters": {}})";
  EXPECT_TRUE(Allows(call));
  EXPECT_EQ(Read(call), (ReplyDelta{.tool_calls = {{0, "a\"b", "{}"}}}));
  EXPECT_FALSE(Allows(call + call));
  EXPECT_FALSE(Allows(R"({"name": "lap", "parameters": {"n":1}})"));
}

TEST_F(ReplyPlanTest, UnderAutoAFormLeavesRoomForCalls) {
  structured_ = GrammarSpec::Literal("yes");
  EXPECT_TRUE(Allows("yes"));
  EXPECT_TRUE(Allows(Hermes("lap", R"({"any":1})")));
  EXPECT_FALSE(Allows("no"));
}

TEST_F(ReplyPlanTest, AStrictToolBindsOnlyTheCalls) {
  chat_.tools[0].strict = true;
  EXPECT_TRUE(Allows("é <b> <<tool_call\n<tool_cal"));
  EXPECT_TRUE(Allows("Wait <" + lap_ + Hermes("clock", R"({"any":1})")));
  EXPECT_FALSE(Allows("Wait <" + Hermes("lap", "{}")));

  format_.tools = &kLlamaTools;
  EXPECT_TRUE(Allows(" Try {}"));
  EXPECT_TRUE(Allows(R"(<|python_tag|>{"name": "lap", "parameters": {"n":1}})"));
  EXPECT_FALSE(Allows(R"( {"name": "lap", "parameters": {}})"));
  EXPECT_FALSE(Allows(R"(So <|python_tag|>{"name": "lap", "parameters": {}})"));
}

TEST_F(ReplyPlanTest, RefusesWhatItCannotKeep) {
  format_.tools = nullptr;
  EXPECT_THAT(Plan(), IsError(kInvalid, "--tool-call-parser"));
  choice_ = {Mode::kNamed, "other"};
  EXPECT_THAT(Plan(), IsError(kInvalid, "tool_choice: no tool is named other"));
  choice_.mode = Mode::kRequired;
  chat_.tools[1].parameters = R"({"type": "string"})";
  EXPECT_THAT(Plan(), IsError(kInvalid, R"(tools: the parameters of "clock": must be)"));
  chat_.tools.clear();
  EXPECT_THAT(Plan(), IsError(kInvalid, "tool_choice: needs tools"));
}

}  // namespace
}  // namespace baton
