#include "decode_node/request_record.h"

#include <utility>

namespace baton {

RequestRecord::RequestRecord(const std::string& node_name, Instant received, NodeMetrics& node,
                             DecodeSeries& series)
    : node_(node), series_(series), received_(received) {
  record_.mutable_decode()->set_node(node_name);
  record_.mutable_decode()->set_receive_time(received.unix_seconds);
}

void RequestRecord::StampAdmitted(int cached_tokens, Instant now) {
  if (std::exchange(admitted_, true)) return;
  record_.mutable_decode()->set_cached_tokens(cached_tokens);
  record_.mutable_decode()->set_queue_seconds(SecondsBetween(received_, now));
  node_.queue_seconds.Observe(record_.decode().queue_seconds());
}

void RequestRecord::StampDecoderStart(Instant now) {
  if (started_) return;
  started_ = now;
  record_.mutable_decode()->set_start_time(now.unix_seconds);
  series_.decoder_start_time.Set(now.unix_seconds);
  if (!first_token_) return;
  record_.mutable_decode()->set_kv_wait_seconds(SecondsBetween(*first_token_, now));
  series_.decoder_start_delay_seconds.Observe(record_.decode().kv_wait_seconds());
}

void RequestRecord::StampFirstToken(const v1::PrefillMetrics& prefill, Instant now) {
  first_token_ = now;
  *record_.mutable_prefill() = prefill;
}

void RequestRecord::StampTransfer(const TransferResult& transfer) {
  record_.mutable_transfer()->set_transport(transfer.transport);
  record_.mutable_transfer()->set_bytes(transfer.bytes);
  record_.mutable_transfer()->set_seconds(transfer.seconds);
  series_.transfer_seconds.Observe(transfer.seconds);
}

void RequestRecord::StampFallback(Fallback kind, std::string_view reason) {
  record_.clear_prefill();
  record_.mutable_decode()->set_fallback_reason(reason);
  series_.CountFallback(kind);
}

void RequestRecord::StampPreemption() {
  record_.mutable_decode()->set_preemptions(record_.decode().preemptions() + 1);
}

void RequestRecord::StampDraft(int drafted, int accepted) {
  v1::SpeculationMetrics& counts = *record_.mutable_speculation();
  counts.set_drafts(counts.drafts() + 1);
  counts.set_draft_tokens(counts.draft_tokens() + drafted);
  counts.set_accepted_tokens(counts.accepted_tokens() + accepted);
  auto& by_position = *counts.mutable_accepted_by_position();
  while (by_position.size() < drafted) by_position.Add(0);
  for (int position = 0; position < accepted; ++position) ++by_position[position];
  series_.CountDraft(drafted, accepted);
}

v1::RequestMetrics RequestRecord::Finish(Instant now) {
  record_.mutable_decode()->set_finish_time(now.unix_seconds);
  if (started_) {
    record_.mutable_decode()->set_decode_seconds(SecondsBetween(*started_, now));
    series_.decode_seconds.Observe(record_.decode().decode_seconds());
  }
  return record_;
}

}  // namespace baton
