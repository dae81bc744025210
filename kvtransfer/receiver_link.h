// The decode node's end of one link. It checks each announced piece, accepts it once a slot is
// free, and unpacks it if its transfer is still awaited. Over IPC it copies the piece from the
// sender's pool instead, and counts it only once the sender has confirmed it.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "kvtransfer/link_end.h"

namespace baton::handoff {

class ReceiverLink final : public LinkEnd {
 public:
  // The hello's epoch also names the control stream.
  ReceiverLink(const LinkTerms& terms, const std::string& address, const wire::Hello& hello,
               Turn& turn);

  // Only while the link is up.
  void Expect(TransferId id, std::vector<BlockId> blocks, Turn& turn);
  void OnStreamEnd(const absl::Status& status, Turn& turn);

  // nccl_lanes(), or one if the link may yet come to use NCCL.
  int claimed_nccl_lanes() const { return !welcomed() && hello_.offers_nccl() ? 1 : nccl_lanes(); }
  // For the welcome. Other links may have taken the room that the hello offered.
  void set_nccl_room(int lanes) { nccl_room_ = lanes; }
  bool lacked_nccl_room() const { return lacked_nccl_room_; }
  // Whether it was aborted because either end could not set NCCL or IPC up.
  bool gpu_set_up_failed() const;

 private:
  struct Incoming {
    int blocks;
    std::vector<int> announced;  // [layers] Blocks so far.
  };

  absl::Status Read(const wire::LinkMessage& message, Turn& turn) override;
  void OnCopied(Piece& piece, Turn& turn) override;
  void OnMoved(Piece& piece, Turn& turn) override;
  void OnEnding(TransferId id, const absl::Status& verdict, Turn& turn) override;
  void FillSlots(Turn& turn) override;
  bool ZeroesDraftLayers() const override {
    return carried().draft_layers < terms().shape.draft_layers;
  }

  bool welcomed() const { return transport() != wire::TRANSPORT_KIND_UNSPECIFIED; }
  absl::Status OnWelcome(const wire::Welcome& welcome, Turn& turn);
  absl::Status OnAnnouncement(const wire::Announcement& header, Turn& turn);
  // All that can be checked without knowing the transfer.
  absl::Status CheckHeader(const wire::Announcement& header);
  void Accept(Piece& piece, Turn& turn);
  void AskToConfirm(Piece& piece, Turn& turn);
  absl::Status OnConfirm(const wire::Confirm& confirm, Turn& turn);

  const std::string address_;
  const wire::Hello hello_;
  int nccl_room_ = 0;
  bool lacked_nccl_room_ = false;
  bool sender_leaves_ = false;
  std::map<TransferId, Incoming> incoming_;  // The transfers without a verdict.
};

}  // namespace baton::handoff
