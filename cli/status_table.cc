#include "cli/status_table.h"

#include <algorithm>
#include <array>
#include <string_view>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "cli/terminal_text.h"

namespace baton {
namespace {

constexpr size_t kColumns = 10;
using Row = std::array<std::string, kColumns>;

std::string OneLine(std::string_view text) {
  return absl::StrReplaceAll(WithoutControls(text), {{"\n", " "}, {"\t", " "}});
}

// In characters, so a script that a terminal draws wider still shifts its own row.
size_t Width(std::string_view text) {
  return std::ranges::count_if(text, [](char c) { return (c & 0xC0) != 0x80; });
}

// "NODE_STATE_UP" is "up". A value from a newer router has no name.
std::string Word(std::string_view name, std::string_view prefix) {
  return name.empty() ? "unknown" : absl::AsciiStrToLower(absl::StripPrefix(name, prefix));
}

Row NodeRow(const v1::NodeInfo& node) {
  const auto reported = [&](const auto&... parts) {
    return node.total_blocks() > 0 ? absl::StrCat(parts...) : "-";
  };
  std::string note = node.reason();
  if (!node.unreachable_prefill().empty()) {
    absl::StrAppend(&note, note.empty() ? "" : "; ", "cannot reach ",
                    absl::StrJoin(node.unreachable_prefill(), ", "));
  }
  Row row = {
      Word(v1::NodeRole_Name(node.role()), "NODE_ROLE_"),
      reported(node.name()),
      node.address(),
      Word(v1::NodeState_Name(node.state()), "NODE_STATE_"),
      reported(node.running()),
      reported(node.waiting()),
      reported(node.queued_tokens()),
      reported(int64_t{node.total_blocks()} - node.available_blocks(), "/", node.total_blocks()),
      reported(node.system_fingerprint()),
      note};
  for (std::string& cell : row) cell = OneLine(cell);
  return row;
}

std::string Aligned(const std::vector<Row>& rows) {
  std::array<size_t, kColumns> widths{};
  for (const Row& row : rows) {
    for (size_t i = 0; i < kColumns; ++i) widths[i] = std::max(widths[i], Width(row[i]));
  }
  std::string text;
  for (const Row& row : rows) {
    std::string line;
    for (size_t i = 0; i < kColumns; ++i) {
      line.append(row[i]).append(widths[i] - Width(row[i]) + 2, ' ');
    }
    absl::StrAppend(&text, absl::StripTrailingAsciiWhitespace(line), "\n");
  }
  return text;
}

}  // namespace

std::string StatusTable(const v1::GetStatusResponse& cluster) {
  std::vector<Row> rows = {{"ROLE", "NAME", "ADDRESS", "STATE", "RUNNING", "WAITING", "TOKENS",
                            "BLOCKS", "FINGERPRINT", "NOTE"}};
  rows.reserve(cluster.nodes_size() + 1);
  for (const v1::NodeInfo& node : cluster.nodes()) rows.push_back(NodeRow(node));
  const char* state = cluster.draining() ? "draining" : cluster.ready() ? "ready" : "not ready";
  return absl::StrCat(
      OneLine(cluster.model()), ": ", state, ". Open requests: ", cluster.requests(),
      ", of which waiting for a node: ", cluster.waiting_requests(), "\n\n", Aligned(rows));
}

}  // namespace baton
