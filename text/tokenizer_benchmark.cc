// Usage: tokenizer_benchmark MODEL_FOLDER TEXT_FILE...
//
// For each file, prints the least CPU seconds that encoding it took, its tokens, and a checksum of
// them. tokenizer_benchmark.py makes the files and compares with Hugging Face's `tokenizers`.
#include <algorithm>
#include <cstdint>
#include <ctime>
#include <iostream>
#include <limits>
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
  std::clock_t least = std::numeric_limits<std::clock_t>::max();
  for (int run = 0; run < kRuns; ++run) {
    const std::clock_t start = std::clock();
    ASSIGN_OR_RETURN(ids, tokenizer.Encode(text, /*add_special_tokens=*/true));
    least = std::min(least, std::clock() - start);
  }
  uint32_t checksum = 0;
  for (const TokenId id : ids) checksum = checksum * 31 + id;
  std::cout << static_cast<double>(least) / CLOCKS_PER_SEC << " " << ids.size() << " " << checksum
            << "\n";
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
