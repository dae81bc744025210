#include "text/stages/added_tokens.h"

#include <algorithm>
#include <cstdint>

#include "absl/base/no_destructor.h"
#include "text/stages/regex.h"
#include "text/utf8.h"

namespace baton {
namespace {

bool IsWordChar(std::string_view character) {
  static const absl::NoDestructor<Regex> kWord(
      Regex::CompileOrDie(R"([\p{Alphabetic}\p{M}\p{Nd}\p{Pc}\p{Join_Control}])"));
  return !kWord->Find(character, 0).value_or("").empty();
}

bool TouchesWord(std::string_view before, std::string_view after) {
  return (!before.empty() && IsWordChar(before.substr(before.size() - LastChar(before).size))) ||
         (!after.empty() && IsWordChar(after.substr(0, FirstChar(after).size)));
}

}  // namespace

void AddedTokens::Add(std::string_view content, AddedToken token) {
  starts_a_token_[static_cast<uint8_t>(content[0])] = true;
  int node = 0;
  for (const char byte : content) {
    node = edges_.try_emplace({node, byte}, edges_.size() + 1).first->second;
  }
  token_at_[node] = token;
}

std::pair<const AddedToken*, size_t> AddedTokens::Match(std::string_view text,
                                                        size_t control_room) const {
  std::pair<const AddedToken*, size_t> longest;
  int node = 0;
  for (size_t i = 0; i < text.size(); ++i) {
    const auto edge = edges_.find({node, text[i]});
    if (edge == edges_.end()) break;
    node = edge->second;
    const auto it = token_at_.find(node);
    if (it != token_at_.end() && (!it->second.control || i < control_room)) {
      longest = {&it->second, i + 1};
    }
  }
  return longest;
}

std::vector<AddedTokens::Segment> AddedTokens::Split(std::string_view text,
                                                     std::span<const TextSpan> plain_spans) const {
  std::vector<Segment> segments;
  size_t taken = 0;  // May be past `end`, after swallowed white space.
  for (size_t end = 0; end < text.size();) {
    const size_t start = end++;
    if (!starts_a_token_[static_cast<uint8_t>(text[start])]) continue;
    while (!plain_spans.empty() && plain_spans[0].end <= start)
      plain_spans = plain_spans.subspan(1);
    const size_t plain = plain_spans.empty() ? text.size() : std::max(plain_spans[0].begin, start);
    const auto [token, size] = Match(text.substr(start), plain - start);
    if (token == nullptr) continue;
    end = start + size;
    if (token->single_word && TouchesWord(text.substr(0, start), text.substr(end))) continue;

    const std::string_view before = text.substr(taken, std::max(start, taken) - taken);
    segments.push_back({token->lstrip ? StripBack(before, IsWhiteSpace) : before, token});
    taken = token->rstrip
                ? text.size() - StripFront(text.substr(std::max(end, taken)), IsWhiteSpace).size()
                : end;
  }
  segments.push_back({text.substr(taken), nullptr});
  return segments;
}

}  // namespace baton
