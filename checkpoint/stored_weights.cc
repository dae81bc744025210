#include "checkpoint/stored_weights.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/files/file.h"
#include "base/status.h"
#include "checkpoint/computed_array.h"
#include "checkpoint/digest.h"
#include "checkpoint/parallel_for.h"
#include "checkpoint/safetensors.h"

namespace baton {
namespace {

constexpr char kSingleFile[] = "model.safetensors";
constexpr char kIndexFile[] = "model.safetensors.index.json";
constexpr char kFp8Type[] = "F8_E4M3";
constexpr char kFloatTypes[] = "BF16, F16 or F32";

std::string Show(const WeightShape& shape) {
  return absl::StrCat("[", absl::StrJoin(shape, ", "), "]");
}

absl::Status NoSuchTensor(const std::string& path, const std::string& name) {
  return absl::NotFoundError(absl::StrCat(path, " has no tensor ", absl::CHexEscape(name)));
}

absl::Status WrongType(const StoredTensor& tensor, const std::string& name,
                       std::string_view types) {
  return absl::InvalidArgumentError(
      absl::StrCat(tensor.path, ": tensor ", name, " is ", tensor.dtype, ", not ", types));
}

float HalfToFloat(uint16_t half) {
  const uint32_t exponent = (half >> 10) & 0x1f;
  const uint32_t fraction = half & 0x3ff;
  const uint32_t rebased = exponent == 0x1f ? 0xff : exponent + (127 - 15);
  const float magnitude = exponent == 0 ? static_cast<float>(fraction) * 0x1p-24F
                                        : std::bit_cast<float>(rebased << 23 | fraction << 13);
  return (half & 0x8000) != 0 ? -magnitude : magnitude;
}

template <typename Element>
Element ElementAt(std::string_view bytes, size_t index) {
  Element element;
  std::memcpy(&element, bytes.data() + index * sizeof element, sizeof element);
  return element;
}

template <typename Element, typename Convert>
WeightArray Converted(const StoredTensor& tensor, Window window, const Convert& convert) {
  return ComputedWindow(tensor.shape, window, [&](size_t first, std::span<Bf16> run) {
    for (size_t i = 0; i < run.size(); ++i)
      run[i] = convert(ElementAt<Element>(tensor.bytes, first + i));
  });
}

// The window as it lies in the file, if it is whole rows and aligned.
template <typename Element>
std::optional<std::span<const Element>> InPlace(const StoredTensor& tensor, Window window) {
  const char* start = tensor.bytes.data();
  if (tensor.shape.empty() || window.cols != tensor.shape.back() ||
      reinterpret_cast<uintptr_t>(start) % alignof(Element) != 0) {
    return std::nullopt;
  }
  const size_t cols = window.cols;
  return std::span(reinterpret_cast<const Element*>(start) + window.first_row * cols,
                   window.rows * cols);
}

WeightArray ViewOrCopyBf16(const StoredTensor& tensor, Window window) {
  if (const auto values = InPlace<Bf16>(tensor, window)) return {*values, tensor.file};
  return Converted<Bf16>(tensor, window, [](Bf16 value) { return value; });
}

Fp8Array ViewOrCopyFp8(const StoredTensor& tensor, Window window) {
  if (const auto values = InPlace<Fp8>(tensor, window)) return {*values, {}, tensor.file};
  const size_t cols = window.cols;
  const auto copy = std::make_shared<std::vector<Fp8>>(window.rows * cols);
  for (int row = 0; row < window.rows; ++row) {
    const size_t first = (window.first_row + row) * tensor.shape.back() + window.first_col;
    std::memcpy(copy->data() + row * cols, tensor.bytes.data() + first, cols);
  }
  return {*copy, {}, copy};
}

class StoredWeights final : public Weights {
 public:
  StoredWeights(std::string path, StoredTensors tensors)
      : path_(std::move(path)), tensors_(std::move(tensors)) {}

  absl::StatusOr<WeightArray> ReadWindow(const std::string& name, const WeightShape& shape,
                                         Window window) const override {
    ASSIGN_OR_RETURN(const StoredTensor tensor, Find(name, shape));
    if (tensor.dtype == "BF16") return ViewOrCopyBf16(tensor, window);
    if (tensor.dtype == "F16") {
      return Converted<uint16_t>(tensor, window, [](uint16_t x) { return ToBf16(HalfToFloat(x)); });
    }
    if (tensor.dtype == "F32") {
      return Converted<float>(tensor, window, [](float x) { return ToBf16(x); });
    }
    return WrongType(tensor, name, kFloatTypes);
  }

  bool IsFp8(const std::string& name) const override {
    return Has(name) && tensors_.at(name).dtype == kFp8Type;
  }

  absl::StatusOr<Fp8Array> ReadFp8(const std::string& name, const WeightShape& shape,
                                   Window window) const override {
    ASSIGN_OR_RETURN(const StoredTensor tensor, Find(name, shape));
    if (tensor.dtype != kFp8Type) return WrongType(tensor, name, kFp8Type);
    ASSIGN_OR_RETURN(const std::vector<float> scales,
                     ReadScales(name + "_scale", static_cast<int>(shape.front())));
    Fp8Array matrix = ViewOrCopyFp8(tensor, window);
    const auto first_scale = scales.begin() + window.first_row;
    matrix.scales.assign(first_scale, first_scale + window.rows);
    return matrix;
  }

  absl::StatusOr<std::vector<float>> ReadScales(const std::string& name, int count) const override {
    if (!Has(name)) return NoSuchTensor(path_, name);
    const StoredTensor& tensor = tensors_.at(name);
    const auto refuse = [&](std::string_view problem) {
      return absl::InvalidArgumentError(absl::StrCat(tensor.path, ": tensor ", name, " ", problem));
    };
    const bool shared = std::ranges::all_of(tensor.shape, [](int64_t size) { return size == 1; });
    if (!shared && tensor.shape != WeightShape{count} && tensor.shape != WeightShape{count, 1}) {
      return refuse(absl::StrCat("has shape ", Show(tensor.shape),
                                 ", but Baton runs only one scale",
                                 count > 1 ? ", or one for each output channel" : ""));
    }
    std::vector<float> scales(count);
    for (size_t i = 0; i < scales.size(); ++i) {
      const size_t index = shared ? 0 : i;
      if (tensor.dtype == "F32") {
        scales[i] = ElementAt<float>(tensor.bytes, index);
      } else if (tensor.dtype == "BF16") {
        scales[i] = ToFloat(ElementAt<Bf16>(tensor.bytes, index));
      } else if (tensor.dtype == "F16") {
        scales[i] = HalfToFloat(ElementAt<uint16_t>(tensor.bytes, index));
      } else {
        return WrongType(tensor, name, kFloatTypes);
      }
      if (!std::isfinite(scales[i]) || scales[i] < 0)
        return refuse(absl::StrCat("holds the scale ", scales[i]));
    }
    return scales;
  }

  absl::StatusOr<std::vector<int64_t>> ReadIntegers(const std::string& name,
                                                    int64_t size) const override {
    ASSIGN_OR_RETURN(const StoredTensor tensor, Find(name, {size}));
    if (tensor.dtype != "I64") return WrongType(tensor, name, "I64");
    std::vector<int64_t> values(size);
    std::memcpy(values.data(), tensor.bytes.data(), tensor.bytes.size());
    return values;
  }

  bool Has(const std::string& name) const override { return tensors_.contains(name); }

  std::vector<std::string> TensorDigests(int part, int parts) const override {
    // By size, so that each part has about as many bytes.
    std::vector<std::pair<std::string, StoredTensor>> all(tensors_.begin(), tensors_.end());
    std::ranges::stable_sort(all, {}, [](const auto& entry) { return entry.second.bytes.size(); });
    std::vector<std::string> lines((all.size() + parts - 1 - part) / parts);
    ParallelFor(lines.size(), 1, [&](size_t i, size_t /*end*/) {
      const auto& [name, tensor] = all[part + i * parts];
      lines[i] = absl::StrCat(name, " ", tensor.dtype, Show(tensor.shape), HexDigest(tensor.bytes));
    });
    return lines;
  }

 private:
  absl::StatusOr<StoredTensor> Find(const std::string& name, const WeightShape& shape) const {
    const auto it = tensors_.find(name);
    if (it == tensors_.end()) return NoSuchTensor(path_, name);
    const StoredTensor& tensor = it->second;
    if (tensor.shape == shape) return tensor;
    return absl::InvalidArgumentError(absl::StrCat(tensor.path, ": tensor ", name, " has shape ",
                                                   Show(tensor.shape), ", but config.json implies ",
                                                   Show(shape)));
  }

  std::string path_;  // Of the file that lists the tensors.
  StoredTensors tensors_;
};

absl::StatusOr<StoredTensors> ReadShards(const std::string& folder, FetchFile fetch) {
  ASSIGN_OR_RETURN(const auto index, ReadShardIndex(absl::StrCat(folder, "/", kIndexFile)));
  std::map<std::string, StoredTensors> shards;
  for (const auto& [name, file] : index) shards.try_emplace(file);
  for (auto& [file, shard] : shards) {
    RETURN_IF_ERROR(fetch(file));
    ASSIGN_OR_RETURN(shard, ReadSafetensors(absl::StrCat(folder, "/", file)));
  }
  StoredTensors tensors;
  for (const auto& [name, file] : index) {
    auto tensor = shards[file].extract(name);
    if (tensor.empty()) return NoSuchTensor(absl::StrCat(folder, "/", file), name);
    tensors.insert(std::move(tensor));
  }
  return tensors;
}

}  // namespace

absl::StatusOr<std::unique_ptr<Weights>> OpenStoredWeights(const std::string& folder,
                                                           FetchFile fetch) {
  for (const std::string_view file : {kSingleFile, kIndexFile}) {
    RETURN_IF_ERROR(fetch(std::string(file)));
    const std::string path = absl::StrCat(folder, "/", file);
    if (!FileExists(path)) continue;
    ASSIGN_OR_RETURN(StoredTensors tensors,
                     file == kSingleFile ? ReadSafetensors(path) : ReadShards(folder, fetch));
    return std::make_unique<StoredWeights>(path, std::move(tensors));
  }
  return absl::NotFoundError(absl::StrCat(
      folder, " has neither ", kSingleFile, " nor ", kIndexFile,
      ": Baton reads only safetensors weights. Download them, or convert others with transformers' "
      "save_pretrained() (--load-format dummy runs with random ones)"));
}

}  // namespace baton
