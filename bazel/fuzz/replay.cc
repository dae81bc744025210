// Makes a fuzz target an ordinary test: it runs the seed inputs, and the same mutations of them
// every time. A failure is a CHECK or a crash, and leaves the input in the test's outputs.
#include <gtest/gtest.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <random>
#include <string>
#include <vector>

#include "bazel/fuzz/fuzz.h"

namespace baton {
namespace {

constexpr int kMutants = 2000;

std::vector<std::string> ReadSeeds(const char* folder) {
  std::vector<std::string> seeds;
  for (const auto& entry : std::filesystem::directory_iterator(folder)) {
    std::ifstream file(entry.path(), std::ios::binary);
    seeds.emplace_back(std::istreambuf_iterator<char>(file), std::istreambuf_iterator<char>());
  }
  std::ranges::sort(seeds);
  return seeds;
}

// Changes a byte, or replaces a few by a piece of `other`, or cuts off the end.
void Mutate(const std::string& other, std::mt19937& random, std::string& input) {
  const size_t place = random() % (input.size() + 1);
  const size_t size = random() % 8;
  const size_t from = random() % (other.size() + 1);
  if (const size_t kind = random() % 8; kind == 0) {
    input.resize(place);
  } else if (kind < 3) {
    input.replace(place, 1, 1, static_cast<char>(random()));
  } else {
    input.replace(place, size, other, from, kind < 6 ? size : random() % 32);
  }
}

TEST(FuzzTarget, HoldsForItsSeedsAndMutantsOfThem) {
  const char* folder = std::getenv("BATON_FUZZ_SEEDS");
  ASSERT_NE(folder, nullptr) << "BATON_FUZZ_SEEDS must name the folder of seed inputs";
  const std::vector<std::string> seeds = ReadSeeds(folder);
  ASSERT_FALSE(seeds.empty());
  const char* outputs = std::getenv("TEST_UNDECLARED_OUTPUTS_DIR");
  const std::string last = (outputs != nullptr ? outputs : testing::TempDir()) + "/last_input";
  std::seed_seq seed = {1};
  std::mt19937 random(seed);
  for (size_t i = 0; i < seeds.size() + kMutants; ++i) {
    std::string input = seeds[i % seeds.size()];
    for (size_t n = i < seeds.size() ? 0 : 1 + random() % 3; n > 0; --n) {
      Mutate(seeds[random() % seeds.size()], random, input);
    }
    std::filesystem::remove(last);  // Truncating a file would make the file system flush it.
    std::ofstream(last, std::ios::binary) << input;
    FuzzOne(input);
  }
  std::filesystem::remove(last);
}

}  // namespace
}  // namespace baton
