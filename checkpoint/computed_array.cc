#include "checkpoint/computed_array.h"

#include <sys/mman.h>

#include <algorithm>
#include <memory>
#include <new>

#include "checkpoint/parallel_for.h"

namespace baton {

WeightArray ComputedArray(size_t size, FillPart fill) {
  // With small pages, the faults take longer than the filling.
  static constexpr size_t kHugePageBytes = 2 << 20;
  static constexpr std::align_val_t kAlignment{kHugePageBytes};
  const std::shared_ptr<void> memory(operator new(size * sizeof(Bf16), kAlignment),
                                     [](void* start) { operator delete(start, kAlignment); });
  madvise(memory.get(), size * sizeof(Bf16), MADV_HUGEPAGE);

  const std::span values(static_cast<Bf16*>(memory.get()), size);
  ParallelFor(size, kHugePageBytes / sizeof(Bf16),
              [&](size_t begin, size_t end) { fill(begin, values.subspan(begin, end - begin)); });
  return {values, memory};
}

WeightArray ComputedWindow(const WeightShape& shape, Window window, FillRun fill) {
  const size_t width = shape.empty() ? 1 : shape.back();
  const size_t cols = window.cols;
  return ComputedArray(cols * window.rows, [&](size_t first, std::span<Bf16> part) {
    while (!part.empty()) {
      const size_t count = std::min(part.size(), cols - first % cols);
      fill((window.first_row + first / cols) * width + window.first_col + first % cols,
           part.first(count));
      first += count;
      part = part.subspan(count);
    }
  });
}

}  // namespace baton
