// For checkpoints that tests derive from a fixture.
#pragma once

#include <cstdint>
#include <filesystem>
#include <nlohmann/json.hpp>
#include <span>
#include <string>
#include <string_view>

#include "base/files/file.h"
#include "base/files/temp_folder.h"
#include "base/status.h"
#include "checkpoint/weights.h"

namespace baton {

template <typename T>
std::string_view Bytes(std::span<const T> values) {
  return {reinterpret_cast<const char*>(values.data()), values.size_bytes()};
}

class SafetensorsWriter {
 public:
  void Add(const std::string& name, const std::string& dtype, const WeightShape& shape,
           std::string_view bytes) {
    header_[name] = {{"dtype", dtype},
                     {"shape", shape},
                     {"data_offsets", {data_.size(), data_.size() + bytes.size()}}};
    data_ += bytes;
  }

  std::string File() const {
    const std::string header = header_.dump();
    const uint64_t size = header.size();
    return std::string(Bytes(std::span(&size, 1))) + header + data_;
  }

 private:
  nlohmann::json header_;
  std::string data_;
};

// All but the config and the weights.
inline absl::Status CopyTextFiles(const std::filesystem::path& source, const TempFolder& folder) {
  for (const std::string name :
       {"tokenizer.json", "tokenizer_config.json", "generation_config.json"}) {
    ASSIGN_OR_RETURN(const std::string content, ReadFile(source / name));
    folder.Write(name, content);
  }
  return absl::OkStatus();
}

}  // namespace baton
