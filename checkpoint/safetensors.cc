#include "checkpoint/safetensors.h"

#include <algorithm>
#include <cstring>
#include <nlohmann/json.hpp>
#include <optional>
#include <utility>
#include <vector>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "base/files/json_file.h"
#include "base/status.h"
#include "checkpoint/hub/names.h"

namespace baton {
namespace {

using nlohmann::json;

constexpr uint64_t kMaxHeaderBytes = 100'000'000;  // The format's own limit.
constexpr std::string_view kCutShort = "the file is cut short, so download it again";

std::optional<int> ElementBytes(std::string_view dtype) {
  if (dtype == "BOOL" || dtype == "U8" || dtype == "I8" || dtype.starts_with("F8_")) return 1;
  if (dtype.ends_with("16")) return 2;
  if (dtype.ends_with("32")) return 4;
  if (dtype.ends_with("64")) return 8;
  return std::nullopt;
}

absl::StatusOr<std::vector<int64_t>> ReadSizes(const json& entry, const std::string& key) {
  const auto list = entry.find(key);
  const auto is_size = [](const json& n) {
    return n.is_number_unsigned() && n.get<int64_t>() >= 0;
  };
  if (list == entry.end() || !list->is_array() || !std::ranges::all_of(*list, is_size)) {
    return absl::InvalidArgumentError(absl::StrCat(key, " must be a list of sizes"));
  }
  return list->get<std::vector<int64_t>>();
}

bool HasSize(const WeightShape& shape, int64_t element_bytes, int64_t bytes) {
  int64_t product = element_bytes;
  for (const int64_t size : shape) {
    if (__builtin_mul_overflow(product, size, &product)) return false;
  }
  return product == bytes;
}

// `data` is all that follows the header.
absl::StatusOr<StoredTensor> ReadEntry(const json& entry, std::string_view data) {
  StoredTensor tensor;
  if (const auto dtype = entry.find("dtype"); dtype != entry.end() && dtype->is_string()) {
    tensor.dtype = absl::CHexEscape(dtype->get<std::string>());
  }
  const std::optional<int> element_bytes = ElementBytes(tensor.dtype);
  if (!element_bytes) {
    return absl::InvalidArgumentError(absl::StrCat("unknown dtype \"", tensor.dtype, "\""));
  }
  ASSIGN_OR_RETURN(tensor.shape, ReadSizes(entry, "shape"));
  ASSIGN_OR_RETURN(const std::vector<int64_t> offsets, ReadSizes(entry, "data_offsets"));
  if (offsets.size() != 2 || !HasSize(tensor.shape, *element_bytes, offsets[1] - offsets[0])) {
    return absl::InvalidArgumentError("data_offsets do not fit its shape and dtype");
  }
  if (offsets[1] > data.size()) return absl::InvalidArgumentError(kCutShort);
  tensor.bytes = data.substr(offsets[0], offsets[1] - offsets[0]);
  return tensor;
}

absl::Status CheckApart(const StoredTensors& tensors) {
  std::vector<std::pair<const char*, const char*>> ranges;
  for (const auto& [name, tensor] : tensors) {
    ranges.emplace_back(tensor.bytes.data(), tensor.bytes.data() + tensor.bytes.size());
  }
  std::ranges::sort(ranges);
  for (size_t i = 1; i < ranges.size(); ++i) {
    if (ranges[i].first < ranges[i - 1].second) {
      return absl::InvalidArgumentError("two tensors overlap");
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<StoredTensors> ParseSafetensors(std::string_view bytes) {
  uint64_t header_bytes = 0;
  if (bytes.size() < sizeof header_bytes) return absl::InvalidArgumentError(kCutShort);
  std::memcpy(&header_bytes, bytes.data(), sizeof header_bytes);
  bytes.remove_prefix(sizeof header_bytes);
  if (header_bytes > kMaxHeaderBytes) return absl::InvalidArgumentError("not a safetensors file");
  if (header_bytes > bytes.size()) return absl::InvalidArgumentError(kCutShort);

  ASSIGN_OR_RETURN(const json header, ParseJsonObject(bytes.substr(0, header_bytes), "the header"));
  StoredTensors tensors;
  for (const auto& [name, entry] : header.items()) {
    if (name == "__metadata__") continue;
    absl::StatusOr<StoredTensor> tensor = ReadEntry(entry, bytes.substr(header_bytes));
    if (!tensor.ok()) return Annotate(tensor.status(), "tensor " + absl::CHexEscape(name));
    tensors.emplace(name, *std::move(tensor));
  }
  RETURN_IF_ERROR(CheckApart(tensors));
  return tensors;
}

absl::StatusOr<StoredTensors> ReadSafetensors(const std::string& path) {
  ASSIGN_OR_RETURN(MappedFile mapped, MappedFile::Open(path));
  const auto file = std::make_shared<const MappedFile>(std::move(mapped));
  absl::StatusOr<StoredTensors> tensors = ParseSafetensors(file->bytes());
  if (!tensors.ok()) return Annotate(tensors.status(), path);
  for (auto& [name, tensor] : *tensors) {
    tensor.path = path;
    tensor.file = file;
  }
  return tensors;
}

absl::StatusOr<std::map<std::string, std::string>> ReadShardIndex(const std::string& path) {
  ASSIGN_OR_RETURN(const json index, ReadJsonFile(path));
  const auto map = index.find("weight_map");
  if (map == index.end() || !map->is_object()) {
    return absl::InvalidArgumentError(absl::StrCat(path, ": weight_map must be an object"));
  }
  std::map<std::string, std::string> files;
  for (const auto& [name, file] : map->items()) {
    if (!file.is_string() || !IsInnerPath(file.get<std::string>())) {
      return absl::InvalidArgumentError(
          absl::StrCat(path, ": weight_map must give a file inside the folder for tensor ",
                       absl::CHexEscape(name)));
    }
    files.emplace(name, file.get<std::string>());
  }
  return files;
}

}  // namespace baton
