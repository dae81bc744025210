#include "ranks/shared_steps.h"

#include <algorithm>
#include <cstdint>
#include <tuple>
#include <utility>

#include "ranks/codec.h"

namespace baton {

// Outside the unnamed namespace, where the codec would not find them.

auto FieldsOf(MaybeConst<Chunk> auto& chunk) {
  auto& [first_row, num_rows, first_position, blocks] = chunk;
  return std::tie(first_row, num_rows, first_position, blocks);
}

auto FieldsOf(MaybeConst<SampleRow> auto& sample) {
  auto& [row, position, params, seen, given_token, write_mask] = sample;
  return std::tie(row, position, params, seen, given_token);
}

auto FieldsOf(MaybeConst<Batch> auto& batch) {
  auto& [tokens, chunks, samples, pass] = batch;
  return std::tie(tokens, chunks, samples, pass);
}

namespace {

using Masks = std::vector<std::vector<uint32_t>>;  // [samples, words], or no words for no mask.

struct Launched {
  Batch batch;
  bool has_listener = false;
  Masks masks;
};

auto FieldsOf(Launched& launched) {
  return std::tie(launched.batch, launched.has_listener, launched.masks);
}

}  // namespace

std::string LaunchMessage(const Batch& batch, bool has_listener, int vocab_size) {
  Masks masks(batch.samples.size());
  for (size_t i = 0; i < masks.size(); ++i) {
    if (!batch.samples[i].write_mask) continue;
    masks[i].resize(TokenMask::WordsFor(vocab_size));
    batch.samples[i].write_mask(TokenMask(masks[i].data(), vocab_size));
  }
  return Encode(batch, has_listener, masks);
}

std::string SamplesMessage(std::span<const Sample> samples) {
  std::string message;
  for (const Sample& sample : samples) {
    message += Encode(sample.token, sample.logprob, sample.num_top);
    for (const TokenLogprob& top : std::span(sample.top, sample.num_top)) message += Encode(top);
  }
  return message;
}

void SharedSteps::Launch(std::string_view message, LayerListener listener) {
  entry_.Advance();
  auto [batch, has_listener, masks] = Decode<Launched>(message);
  for (size_t i = 0; i < masks.size(); ++i) {
    if (masks[i].empty()) continue;
    batch.samples[i].write_mask = [words = std::move(masks[i])](TokenMask mask) {
      std::ranges::copy(words, mask.words().begin());
    };
  }
  runner_.Launch(batches_.emplace_back(std::move(batch)),
                 has_listener ? std::move(listener) : nullptr);
  entry_.Advance();
}

absl::StatusOr<std::vector<Sample>> SharedSteps::Wait() {
  entry_.Advance();
  absl::StatusOr<std::vector<Sample>> samples = runner_.Wait();
  do {
    batches_.pop_front();
  } while (!batches_.empty() && batches_.front().pass == Pass::kNextDraft);
  entry_.Advance();
  return samples;
}

}  // namespace baton
