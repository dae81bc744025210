// Any bytes are either refused or a set of tensors that lie apart, inside the file, at their sizes.
#include <algorithm>
#include <vector>

#include "absl/log/check.h"
#include "bazel/fuzz/fuzz.h"
#include "checkpoint/safetensors.h"

namespace baton {

void FuzzOne(std::string_view input) {
  const absl::StatusOr<StoredTensors> tensors = ParseSafetensors(input);
  if (!tensors.ok()) {
    CHECK(absl::IsInvalidArgument(tensors.status())) << tensors.status();
    return;
  }
  std::vector<bool> taken(input.size());
  for (const auto& [name, tensor] : *tensors) {
    const size_t start = tensor.bytes.data() - input.data();
    CHECK(start >= sizeof(uint64_t) && start <= input.size());
    CHECK_LE(tensor.bytes.size(), input.size() - start);
    for (size_t i = start; i < start + tensor.bytes.size(); ++i) {
      CHECK(!taken[i]);
      taken[i] = true;
    }
    // In floating point, so that a product that wraps around does not pass.
    double elements = 1;
    for (const int64_t size : tensor.shape) elements *= static_cast<double>(size);
    if (std::ranges::count(tensor.shape, 0) > 0) elements = 0;
    const auto bytes = static_cast<double>(tensor.bytes.size());
    CHECK(bytes >= elements && bytes <= 8 * elements);
    if (tensor.dtype == "BF16" || tensor.dtype == "F16") CHECK_EQ(bytes, 2 * elements);
    if (tensor.dtype == "F32") CHECK_EQ(bytes, 4 * elements);
  }
}

}  // namespace baton
