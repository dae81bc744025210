#include "bench/mooncake.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <nlohmann/json.hpp>
#include <unordered_map>
#include <utility>

#include "base/files/json_file.h"
#include "base/status.h"
#include "bench/lines.h"

namespace baton::bench {
namespace {

using Json = nlohmann::json;

constexpr int kMaxLength = 1 << 24;
constexpr double kMaxMilliseconds = 1e15;

// Data frames write 12 as 12.0. Past 2^53, that form has lost digits.
bool IsWhole(const Json& value) {
  if (!value.is_number_float()) return value.is_number_integer();
  const double number = value.get<double>();
  return number == std::floor(number) && std::abs(number) < 0x1p53;
}

absl::StatusOr<int> Length(Json& line, const char* name) {
  const double value = IsWhole(line[name]) ? line[name].get<double>() : 0;
  if (value >= 1 && value <= kMaxLength) return static_cast<int>(value);
  return absl::InvalidArgumentError(
      absl::StrCat(name, " must be a whole number from 1 to ", kMaxLength));
}

class Parser {
 public:
  absl::StatusOr<MooncakeRequest> Parse(Json& line) {
    const Json& time = line["timestamp"];
    if (!time.is_number() || std::abs(time.get<double>()) > kMaxMilliseconds) {
      return absl::InvalidArgumentError("timestamp must be a number of milliseconds");
    }
    MooncakeRequest request{.seconds = time.get<double>() / 1000};
    ASSIGN_OR_RETURN(request.input_length, Length(line, "input_length"));
    ASSIGN_OR_RETURN(request.output_length, Length(line, "output_length"));
    ASSIGN_OR_RETURN(request.blocks, Blocks(line["hash_ids"], request.input_length));
    return request;
  }

 private:
  absl::StatusOr<std::vector<int>> Blocks(const Json& ids, int length) {
    const int count = (length + kMooncakeBlockSize - 1) / kMooncakeBlockSize;
    if (!ids.is_array() || ids.size() < length / kMooncakeBlockSize || ids.size() > count) {
      return absl::InvalidArgumentError(absl::StrCat("hash_ids must list one id for each ",
                                                     kMooncakeBlockSize, " tokens of input"));
    }
    std::vector<int> blocks;
    blocks.reserve(count);
    for (const Json& id : ids) {
      if (!IsWhole(id)) {
        return absl::InvalidArgumentError("each of hash_ids must be an integer");
      }
      const auto [entry, added] = numbers_.try_emplace(id.get<int64_t>(), next_number_);
      if (added) ++next_number_;
      blocks.push_back(entry->second);
    }
    // A partial block with no id is shared with nothing.
    if (blocks.size() < count) blocks.push_back(next_number_++);
    return blocks;
  }

  std::unordered_map<int64_t, int> numbers_;
  int next_number_ = 0;
};

}  // namespace

absl::StatusOr<std::vector<MooncakeRequest>> ParseMooncake(std::string_view text,
                                                           std::string_view source) {
  ASSIGN_OR_RETURN(const std::vector<Line> lines, SplitLines(text, source));
  Parser parser;
  std::vector<MooncakeRequest> trace;
  for (const Line& line : lines) {
    ASSIGN_OR_RETURN(Json object, ParseJsonObject(line.text, line.place));
    absl::StatusOr<MooncakeRequest> request = parser.Parse(object);
    RETURN_IF_ERROR(Annotate(request.status(), line.place));
    trace.push_back(*std::move(request));
  }
  std::ranges::stable_sort(trace, {}, &MooncakeRequest::seconds);
  const double start = trace.front().seconds;
  for (MooncakeRequest& request : trace) request.seconds -= start;
  return trace;
}

}  // namespace baton::bench
