#include "backend/rank_layout.h"

#include <algorithm>

#include "absl/strings/str_cat.h"

namespace baton {

bool RankLayout::Divides(int heads, int kv_heads) const {
  return heads % tensor == 0 && (kv_heads % tensor == 0 || tensor % kv_heads == 0);
}

IndexRange RankLayout::Heads(int rank, int heads) const {
  return {TensorRank(rank) * heads / tensor, std::max(1, heads / tensor)};
}

IndexRange RankLayout::Share(int rank, int total) const {
  const int width = tensor == 1 ? total : (total + 32 * tensor - 1) / (32 * tensor) * 32;
  return {TensorRank(rank) * width, width};
}

int RankLayout::BlockSize(int wanted) const {
  return context == 1 ? wanted : std::max(wanted, context * std::max(interleave, 8));
}

KvShape RankLayout::RankShape(KvShape whole) const {
  whole.block_size /= context;
  for (int& heads : whole.kv_heads) heads = Heads(0, heads).count;
  return whole;
}

std::string RankLayout::ToString() const {
  const std::string sizes = absl::StrCat("tensor ", tensor, ", context ", context);
  return context == 1 ? sizes : absl::StrCat(sizes, ", interleave ", interleave);
}

}  // namespace baton
