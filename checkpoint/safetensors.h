// The safetensors format: 8 bytes of header length, a JSON header, and the tensors' bytes.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "base/files/file.h"
#include "checkpoint/weights.h"

namespace baton {

struct StoredTensor {
  std::string path;
  std::string dtype;  // As the format names it: "BF16", "I64".
  WeightShape shape;
  std::string_view bytes;  // Little-endian, and not always aligned.
  std::shared_ptr<const MappedFile> file;
};

// By name.
using StoredTensors = std::map<std::string, StoredTensor>;

// Checks that the tensors lie inside `bytes`, apart from each other, and with the sizes that their
// shapes imply. Leaves `path` and `file` empty.
absl::StatusOr<StoredTensors> ParseSafetensors(std::string_view bytes);

// The same for a file, which it maps.
absl::StatusOr<StoredTensors> ReadSafetensors(const std::string& path);

// From model.safetensors.index.json: each tensor's file, a path that stays inside the folder.
absl::StatusOr<std::map<std::string, std::string>> ReadShardIndex(const std::string& path);

}  // namespace baton
