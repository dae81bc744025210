#include "ranks/board.h"

#include <sys/mman.h>

#include <cerrno>

namespace baton {

void BoardEntry::Fail(std::string_view reason) {
  failure_[reason.copy(failure_, sizeof failure_ - 1)] = '\0';
  failed_ = true;
}

std::optional<std::string> BoardEntry::failure() const {
  if (!failed_) return std::nullopt;
  return failure_;
}

absl::StatusOr<Descriptor> Board::NewMemory(int ranks) {
  Descriptor memory(memfd_create("baton-ranks", MFD_CLOEXEC));
  if (memory.get() < 0 || ftruncate(memory.get(), ranks * sizeof(BoardEntry)) != 0) {
    return absl::ErrnoToStatus(errno, "cannot make the ranks' shared memory");
  }
  return memory;
}

absl::StatusOr<Board> Board::Map(int memory, int ranks) {
  const size_t bytes = ranks * sizeof(BoardEntry);
  void* data = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, memory, 0);
  if (data == MAP_FAILED) return absl::ErrnoToStatus(errno, "cannot map the ranks' shared memory");
  Board board;
  board.entries_.reset(static_cast<BoardEntry*>(data),
                       [bytes](BoardEntry* entries) { munmap(entries, bytes); });
  board.size_ = ranks;
  return board;
}

}  // namespace baton
