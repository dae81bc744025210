// Usage: tokenizer_benchmark MODEL_FOLDER TEXT_FILE...
//
// For each file, prints the least seconds that encoding it took, its tokens, and a checksum of
// them. tokenizer_benchmark.py makes the files and compares with Hugging Face's `tokenizers`.
#include <algorithm>
#include <chrono>
#include <cstdint>
#include <iostream>
#include <span>
#include <string>
#include <vector>

#include "base/files/file.h"
#include "base/status.h"
#include "text/tokenizer.h"

namespace baton {
namespace {

constexpr int kRuns = 3;

absl::Status Measure(const Tokenizer& tokenizer, const std::string& path) {
  ASSIGN_OR_RETURN(const std::string text, ReadFile(path));
  std::vector<TokenId> ids;
  auto least = std::chrono::duration<double>::max();
  for (int run = 0; run < kRuns; ++run) {
    const auto start = std::chrono::steady_clock::now();
    ASSIGN_OR_RETURN(ids, tokenizer.Encode(text, /*add_special_tokens=*/true));
    least = std::min<decltype(least)>(least, std::chrono::steady_clock::now() - start);
  }
  uint32_t checksum = 0;
  for (const TokenId id : ids) checksum = checksum * 31 + id;
  std::cout << least.count() << " " << ids.size() << " " << checksum << "\n";
  return absl::OkStatus();
}

absl::Status Run(std::span<char*> arguments) {
  if (arguments.size() < 3) {
    return absl::InvalidArgumentError("usage: tokenizer_benchmark MODEL_FOLDER TEXT_FILE...");
  }
  ASSIGN_OR_RETURN(const Tokenizer tokenizer, Tokenizer::Load(arguments[1]));
  for (const char* path : arguments.subspan(2)) RETURN_IF_ERROR(Measure(tokenizer, path));
  return absl::OkStatus();
}

}  // namespace
}  // namespace baton

int main(int argc, char** argv) {
  const absl::Status status = baton::Run({argv, argv + argc});
  if (!status.ok()) std::cerr << status.message() << "\n";
  return status.ok() ? 0 : 1;
}
