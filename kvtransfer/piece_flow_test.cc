// How pieces cross a link that is up, with both protocols driven event by event.
#include <algorithm>
#include <array>
#include <functional>
#include <random>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "base/testing.h"
#include "kvtransfer/testing/link_sim.h"

namespace baton::handoff {
namespace {

using absl::StatusCode;
using testing::ElementsAre;
using testing::IsEmpty;

const int kLayers = TestShape().num_layers();

class PieceFlow : public testing::Test, public LinkSim {
 protected:
  PieceFlow() { Link(); }

  void ExpectWhole(TransferId id, const std::vector<BlockId>& blocks) {
    EXPECT_OK(prefill.results.at(id).status);
    EXPECT_OK(decode.results.at(id).status);
    EXPECT_TRUE(decode.store.Holds(blocks, id));
  }
};

// Prompts that are computed chunk by chunk and layer by layer, while events come in any order.
class RandomRun : public LinkSim {
 public:
  explicit RandomRun(int seed) : random_(seed) {
    repeat_wire_events = seed % 2 == 1;
    if (seed % 4 >= 2) UseGpus("a", "a");
    Link();
    for (TransferId id = 0; id < prompts_.size(); ++id) {
      Prompt& prompt = prompts_[id];
      prompt.blocks = SomeBlocks(16 * id, 1 + random_() % 12);
      prompt.chunk_end = 1 + random_() % prompt.blocks.size();
      Start(id, prompt.blocks);
      prefill.store.Fill(prompt.blocks, kStale);
    }
  }

  void Run() {
    while (prefill.results.size() + decode.results.size() < 2 * prompts_.size()) {
      End& end = random_() % 2 == 0 ? prefill : decode;
      const TransferId id = random_() % prompts_.size();
      if (random_() % 400 == 0) {
        prompts_[id].cancelled = true;
        Perform(end, &end == &prefill ? sender.Cancel(id, now) : receiver.Cancel(id, now));
      } else if (random_() % 4 == 0) {
        ComputeLayer(id);
      } else {
        Step(end, static_cast<Queue>(random_() % kNumQueues));
      }
      ASSERT_THAT(decode.Past<HangUp>(), IsEmpty());
      ReuseFreedBlocks();
    }
  }

  void Check() {
    for (TransferId id = 0; id < prompts_.size(); ++id) {
      const Prompt& prompt = prompts_[id];
      if (prompt.cancelled && !decode.results.at(id).status.ok()) continue;
      EXPECT_OK(decode.results.at(id).status);
      EXPECT_TRUE(decode.store.Holds(prompt.blocks, id));
      EXPECT_EQ(decode.store.Copies(prompt.blocks), prompt.blocks.size() * kLayers);
      EXPECT_EQ(decode.results.at(id).bytes, prompt.blocks.size() * TestShape().BlockBytes());
    }
  }

 private:
  static constexpr uint64_t kStale = 99;

  struct Prompt {
    std::vector<BlockId> blocks;
    size_t chunk_end = 0;
    int layers = 0;  // Of the current chunk.
    bool cancelled = false;
    bool freed = false;
  };

  void ReuseFreedBlocks() {
    for (const auto& [id, result] : prefill.results) {
      if (!std::exchange(prompts_[id].freed, true)) prefill.store.Fill(prompts_[id].blocks, kStale);
    }
  }

  void ComputeLayer(TransferId id) {
    Prompt& prompt = prompts_[id];
    if (prompt.layers == kLayers) {
      if (prompt.chunk_end == prompt.blocks.size()) return;
      prompt.chunk_end += 1 + random_() % (prompt.blocks.size() - prompt.chunk_end);
      prompt.layers = 0;
    }
    prefill.store.FillLayer(std::span(prompt.blocks).first(prompt.chunk_end), id, prompt.layers++);
    Perform(prefill, sender.MarkReady(id, prompt.chunk_end, prompt.layers, now));
  }

  std::mt19937 random_;
  std::array<Prompt, 4> prompts_;
};

TEST(RandomOrder, EveryByteArrivesExactlyOnce) {
  for (int seed = 0; seed < 200 && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    RandomRun run(seed);
    ASSERT_NO_FATAL_FAILURE(run.Run());
    run.Check();
  }
}

enum Event : uint8_t { kCancel, kSendDone, kReceiveDone, kTimeout };

void Deliver(LinkSim& sim, Event event) {
  if (event == kCancel) {
    sim.Perform(sim.prefill, sim.sender.Cancel(1, sim.now));
    sim.Perform(sim.decode, sim.receiver.Cancel(1, sim.now));
  } else if (event == kSendDone) {
    sim.Perform(sim.prefill, sim.sender.OnWire(sim.epoch(), PieceMoved{0}, sim.now));
  } else if (event == kReceiveDone) {
    sim.Perform(sim.decode, sim.receiver.OnWire(sim.epoch(), PieceMoved{0}, sim.now));
    sim.Step(sim.decode, LinkSim::kCopies);
  } else {
    sim.Advance(LinkLimits().silence);
  }
}

// The first of the three events that can end a transfer at this end decides how it ends.
StatusCode ExpectedEnd(const std::array<Event, 4>& order, Event ignored) {
  const Event first = order[0] == ignored ? order[1] : order[0];
  if (first == kCancel) return StatusCode::kCancelled;
  return first == kTimeout ? StatusCode::kDeadlineExceeded : StatusCode::kOk;
}

TEST(EndingEvents, GiveOneResultInEveryOrderAndWhenRepeated) {
  std::array<Event, 4> order = {kCancel, kSendDone, kReceiveDone, kTimeout};
  do {
    for (const int repeats : {1, 2}) {
      SCOPED_TRACE(testing::PrintToString(std::pair(order, repeats)));
      LinkSim sim;
      for (auto* end : {&sim.prefill, &sim.decode}) end->terms.options.limits.slot_bytes = 64 << 10;
      sim.Link();
      sim.Start(1, {7});  // One piece.
      sim.MarkAllReady(1);
      sim.Settle({&sim.prefill.queues[LinkSim::kMoves], &sim.decode.queues[LinkSim::kMoves]});
      for (const Event event : order) {
        for (int i = 0; i < repeats; ++i) Deliver(sim, event);
      }
      sim.Settle();
      EXPECT_EQ(sim.prefill.results.at(1).status.code(), ExpectedEnd(order, kReceiveDone));
      EXPECT_EQ(sim.decode.results.at(1).status.code(), ExpectedEnd(order, kSendDone));

      sim.Advance(LinkLimits().retry);
      sim.Link();
      sim.Start(2, {7});
      sim.MarkAllReady(2);
      sim.Settle();
      EXPECT_OK(sim.decode.results.at(2).status);
      EXPECT_TRUE(sim.decode.store.Holds({{7}}, 2));
    }
  } while (std::ranges::next_permutation(order).found);
}

TEST_F(PieceFlow, APieceIsAnnouncedOnlyOncePackedAndSentOnlyOnceAccepted) {
  Start(1, SomeBlocks(0, 4));
  MarkAllReady(1);
  Settle({&prefill.queues[kCopies]});
  EXPECT_THAT(decode.Past<MovePiece>(), IsEmpty());
  Settle({&prefill.queues[kMessages]});
  EXPECT_EQ(decode.Past<MovePiece>().size(), 2);
  EXPECT_EQ(prefill.Past<MovePiece>().size(), 0);
}

TEST_F(PieceFlow, APieceIsAcceptedOnlyWithStagingFree) {
  Start(1, SomeBlocks(0, 8));
  MarkAllReady(1);
  Settle({&decode.queues[kCopies]});
  EXPECT_EQ(prefill.Past<CopyPiece>().size(), 4);
  EXPECT_EQ(prefill.Past<MovePiece>().size(), 2);
  Settle();
  ExpectWhole(1, SomeBlocks(0, 8));
}

TEST_F(PieceFlow, AShortTransferIsNotQueuedBehindALongOne) {
  Start(1, SomeBlocks(0, 100));
  Start(2, {200});
  MarkAllReady(1);
  MarkAllReady(2);
  Settle();
  std::vector<TransferId> order;
  for (const Done& done : decode.Past<Done>()) order.push_back(done.id);
  EXPECT_THAT(order, ElementsAre(2, 1));
}

TEST_F(PieceFlow, ALateWriteCannotReachAReusedBlock) {
  const std::vector<BlockId> blocks = SomeBlocks(0, 8);
  Start(1, blocks);
  MarkAllReady(1);
  Settle({&decode.queues[kCopies]});
  Perform(decode, receiver.Cancel(1, now));
  EXPECT_THAT(decode.results, IsEmpty()) << "two copies may still write";
  Step(decode, kCopies);
  EXPECT_THAT(decode.results, IsEmpty());
  Step(decode, kCopies);
  EXPECT_THAT(decode.results.at(1).status, IsError(StatusCode::kCancelled, "cancelled"));
  decode.store.Fill(blocks, 2);
  Settle();
  EXPECT_OK(prefill.results.at(1).status);
  EXPECT_TRUE(decode.store.Holds(blocks, 2));
}

TEST_F(PieceFlow, TheSenderKeepsItsBlocksWhileTheyArePackedEvenOnADeadLink) {
  Start(1, SomeBlocks(0, 8));
  MarkAllReady(1);
  Perform(prefill, sender.OnStreamEnd(epoch(), now));
  EXPECT_THAT(prefill.results, IsEmpty());
  Settle();
  EXPECT_THAT(prefill.results.at(1).status, IsError(StatusCode::kUnavailable, "is gone"));
  EXPECT_EQ(prefill.Past<CopyPiece>().size(), 2);
}

TEST_F(PieceFlow, ATransferOfAnotherLengthFailsAlone) {
  Perform(decode, receiver.Expect(1, kAddress, SomeBlocks(0, 3), now));
  Perform(prefill, sender.Begin(1, epoch(), 1, SomeBlocks(0, 2), now));
  Start(2, SomeBlocks(10, 3));
  MarkAllReady(1);
  MarkAllReady(2);
  Settle();
  EXPECT_THAT(decode.results.at(1).status,
              IsError(StatusCode::kInvalidArgument, "2 KV blocks in place of 3"));
  EXPECT_EQ(decode.store.Copies(SomeBlocks(0, 3)), 0);
  ExpectWhole(2, SomeBlocks(10, 3));
}

TEST_F(PieceFlow, AFailedCopyAbortsTheLink) {
  prefill.store.FailCopies();
  Start(1, SomeBlocks(0, 8));
  MarkAllReady(1);
  Settle();
  EXPECT_THAT(prefill.results.at(1).status, IsError(StatusCode::kInternal, "the device is lost"));
  EXPECT_THAT(decode.results.at(1).status, IsError(StatusCode::kInternal, "the device is lost"));
  EXPECT_THAT(decode.Past<MovePiece>(), IsEmpty());
}

TEST_F(PieceFlow, AnAcceptOutOfOrderAbortsTheLink) {
  Start(1, SomeBlocks(0, 8));
  MarkAllReady(1);
  Settle({&prefill.queues[kMessages]});
  Perform(prefill, sender.OnMessage(epoch(), decode.Past<Write>().back().message, now));
  EXPECT_THAT(prefill.results.at(1).status, IsError(StatusCode::kInvalidArgument, "was not next"));
  EXPECT_THAT(prefill.Past<MovePiece>(), IsEmpty());
}

TEST(Announcements, AFlawedOneIsRefusedBeforeAnyTransportCall) {
  using Header = wire::Announcement;
  // The piece is the link's second: blocks 2 and 3 of 4, in a layer of 8 KiB blocks.
  const std::vector<std::pair<std::string, std::function<void(Header&)>>> flaws = {
      {"wrong size", [](Header& header) { header.set_bytes(header.bytes() - 1); }},
      {"wrong size", [](Header& header) { header.set_bytes(header.bytes() + 1); }},
      {"wrong size", [](Header& header) { header.set_first_layer(1); }},
      {"another epoch", [](Header& header) { header.set_epoch(header.epoch() + 1); }},
      {"out of sequence", [](Header& header) { header.set_sequence(0); }},
      {"out of sequence", [](Header& header) { header.set_sequence(2); }},
      {"outside", [](Header& header) { header.set_first_layer(-1); }},
      {"outside", [](Header& header) { header.set_num_layers(kLayers + 1); }},
      {"outside", [](Header& header) { header.set_num_blocks(0); }},
      {"outside", [](Header& header) { header.set_first_block(3); }},
      {"outside", [](Header& header) { header.set_first_block(INT32_MAX); }},
      {"repeats or skips", [](Header& header) { header.set_first_block(1); }},
      {"repeats or skips", [](Header& header) { header.set_first_layer(kLayers - 1); }},
      {"number of sources", [](Header& header) { header.add_sources(0); }},
      {"larger than a staging slot",
       [](Header& header) {
         header.set_num_layers(2);
         header.set_bytes(20 << 10);
       }},
  };
  for (const auto& [words, flaw] : flaws) {
    LinkSim sim;
    sim.Link();
    sim.tamper = [&flaw](wire::LinkMessage& message) {
      if (message.announcement().sequence() == 1) flaw(*message.mutable_announcement());
    };
    sim.Start(1, SomeBlocks(0, 4));
    sim.MarkAllReady(1);
    sim.Settle();
    EXPECT_THAT(sim.decode.results.at(1).status, IsError(StatusCode::kInvalidArgument, words));
    EXPECT_EQ(sim.decode.Past<MovePiece>().size(), 1) << words;
  }
}

TEST_F(PieceFlow, ASenderThatAnnouncesWithoutEndIsCutOff) {
  Start(1, {0});
  MarkAllReady(1);
  Step(prefill, kCopies);
  wire::LinkMessage message = prefill.Past<Write>().back().message;
  message.mutable_announcement()->set_transfer_id(2);
  for (int sequence = 0; sequence < 5; ++sequence) {
    EXPECT_THAT(decode.results, IsEmpty());
    message.mutable_announcement()->set_sequence(sequence);
    Perform(decode, receiver.OnMessage(epoch(), message, now));
  }
  EXPECT_THAT(decode.results.at(1).status, IsError(StatusCode::kInvalidArgument, "had staging"));
}

}  // namespace
}  // namespace baton::handoff
