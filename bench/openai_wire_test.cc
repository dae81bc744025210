#include "bench/openai_wire.h"

#include "base/testing.h"

namespace baton::bench {
namespace {

using testing::ElementsAre;
using testing::FieldsAre;
using testing::HasSubstr;
using testing::Optional;

// Event i arrives at second i.
Reply ReadEvents(const std::vector<std::string>& events) {
  StreamReader reader;
  Reply reply;
  Deadline now;
  absl::Status status;
  for (const std::string& event : events) {
    status.Update(reader.Feed(absl::StrCat("data: ", event, "\n\n"), now, reply));
    now += std::chrono::seconds(1);
  }
  status.Update(reader.Finish(now, reply));
  reply.error = status.message();
  return reply;
}

MATCHER_P(AtSecond, second, "") { return arg == Deadline() + std::chrono::seconds(second); }

TEST(Sse, GivesTheSameEventsWhereverTheBytesAreCut) {
  const std::string_view stream =
      ": ping\n\ndata: a\r\ndata:b\r\n\r\nid: 1\rdata:  c:d\r\revent: error\ndata: e\n\n"
      "error: f\n\ndata: unfinished";
  for (size_t size = 1; size <= stream.size(); ++size) {
    SseParser parser;
    std::vector<SseEvent> events;
    for (size_t at = 0; at < stream.size(); at += size) {
      const std::vector<SseEvent> more = parser.Feed(stream.substr(at, size)).value();
      events.insert(events.end(), more.begin(), more.end());
    }
    EXPECT_THAT(events, ElementsAre(FieldsAre("a\nb", false), FieldsAre(" c:d", false),
                                    FieldsAre("e", true), FieldsAre("f", true)));
  }
}

TEST(Sse, BoundsAnEvent) {
  EXPECT_THAT(SseParser().Feed(std::string(17 << 20, 'x')),
              IsError(absl::StatusCode::kResourceExhausted, "16 MiB"));
}

TEST(StreamReader, SkipsChunksThatOnlyAnnounce) {
  const Reply reply = ReadEvents({
      R"({"choices": [{"delta": {"role": "assistant", "content": null}}], "usage": null})",
      R"({"choices": [{"delta": {"role": null, "reasoning_content": "Hm"}}]})",
      R"({"choices": [{"delta": {"content": ""}, "finish_reason": null}]})",
      R"({"choices": [{"delta": {}, "finish_reason": "length"}]})",
      absl::StrCat(R"({"choices": [{"delta": {}}], "usage": {"prompt_tokens": 9,)",
                   R"( "completion_tokens": 4, "prompt_tokens_details": {"cached_tokens": 8}}})"),
      "[DONE]",
  });
  EXPECT_EQ(reply.error, "");
  EXPECT_THAT(reply.chunks, ElementsAre(AtSecond(1), AtSecond(2)));
  EXPECT_THAT(reply.usage, Optional(FieldsAre(9, 4, 8)));
}

TEST(StreamReader, AReplyWithNoTextStillHasAFirstToken) {
  const Reply reply = ReadEvents({R"({"choices": [{"text": "", "finish_reason": "length"}],)"
                                  R"( "usage": {"completion_tokens": "1"}})"});
  EXPECT_EQ(reply.error, "");
  EXPECT_THAT(reply.chunks, ElementsAre(AtSecond(0)));
  EXPECT_FALSE(reply.usage);
}

TEST(StreamReader, NamesWhatWentWrong) {
  const std::pair<const char*, const char*> cases[] = {
      {R"({"error": {"message": "node lost"}})", "error in the stream: node lost"},
      {R"({"error": "node lost"})", "error in the stream: node lost"},
      {R"({"object": "error", "message": "node lost"})", "error in the stream: node lost"},
      {R"({"choices": [{"finish_reason": "abort"}]})", "finish_reason abort"},
      {R"({"choices": )", "not valid JSON"},
      {R"({"choices": 3, "usage": []})", "no finish_reason"},
  };
  for (const auto& [event, cause] : cases) {
    EXPECT_THAT(ReadEvents({R"({"choices": [{"text": "a"}]})", event, "[DONE]"}).error,
                HasSubstr(cause));
  }
}

TEST(RequestBody, AsksForAStreamWithUsage) {
  EXPECT_EQ(RequestBody({TokenIds{5, 6}, 7}, {.model = "m"}).value(),
            R"({"ignore_eos":true,"max_tokens":7,"model":"m","prompt":[5,6],"stream":true,)"
            R"("stream_options":{"include_usage":true},"temperature":0.0})");
  const ClientOptions chat = {.protocol = Protocol::kChat,
                              .model = "m",
                              .ignore_eos = false,
                              .extra_body = R"({"top_k": 2, "temperature": null})"};
  EXPECT_EQ(RequestBody({"\"hi\"", 7}, chat).value(),
            R"({"max_tokens":7,"messages":[{"content":"\"hi\"","role":"user"}],"model":"m",)"
            R"("stream":true,"stream_options":{"include_usage":true},"top_k":2})");
}

TEST(ParseModels, TakesTheFirstOrTheWanted) {
  const char* list = R"({"data": [{"id": "a"}, {"id": "b", "meta": {"n_vocab": 499}}]})";
  EXPECT_THAT(ParseModels(list, "").value(), FieldsAre("a", 0));
  EXPECT_THAT(ParseModels(list, "b").value(), FieldsAre("b", 499));
  EXPECT_THAT(ParseModels(R"({"data": 1})", ""), IsError(absl::StatusCode::kNotFound, "no model"));
}

}  // namespace
}  // namespace baton::bench
