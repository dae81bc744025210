// Which positions of every sequence one rank keeps. Valid C++17, because CUDA kernels include it.
#pragma once

#include "base/host_device.h"

namespace baton {

// Runs of `interleave` positions go to the ranks in turn. A rank numbers its own from 0, and those
// local numbers place a key in blocks, tiles and partitions. The default keeps everything.
struct ContextShard {
  int ranks = 1;
  int rank = 0;
  int interleave = 1;

  BATON_HOST_DEVICE bool Holds(int position) const { return position / interleave % ranks == rank; }

  // How many of the first `positions` it keeps, which may be none. For a position that it holds,
  // this is also the local number.
  BATON_HOST_DEVICE int Count(int positions) const {
    const int whole = positions / (interleave * ranks) * interleave;
    const int rest = positions - whole * ranks - rank * interleave;
    return whole + (rest < 0 ? 0 : rest > interleave ? interleave : rest);
  }

  // The position with that local number.
  BATON_HOST_DEVICE int Position(int local) const {
    return (local / interleave * ranks + rank) * interleave + local % interleave;
  }
};

}  // namespace baton
