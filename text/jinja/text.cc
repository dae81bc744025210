#include "text/jinja/text.h"

#include <algorithm>
#include <utility>

namespace baton::jinja {

void Text::Buffer::MarkAsUsers(size_t begin, size_t end) {
  if (!user_spans.empty() && user_spans.back().end == begin) {
    user_spans.back().end = end;
  } else if (begin < end) {
    user_spans.push_back({static_cast<uint32_t>(begin), static_cast<uint32_t>(end)});
  }
}

Text::Text(std::string bytes, Author author)
    : buffer_(std::make_shared<Buffer>()), size_(bytes.size()) {
  buffer_->bytes = std::move(bytes);
  if (author == Author::kUser) buffer_->MarkAsUsers(0, size_);
}

Text Text::Slice(std::string_view part) const {
  if (part.empty()) return {};
  Text slice = *this;
  slice.begin_ += part.data() - view().data();
  slice.size_ = part.size();
  return slice;
}

void Text::PrepareToGrow() {
  if (GrowsInPlace()) return;
  const Text old = std::exchange(*this, Text("", Author::kTemplate));
  buffer_->may_grow = true;
  AppendInPlace(old);
}

void Text::AppendInPlace(const Text& more) {
  // `more` may share this buffer, so nothing of it is held while the buffer grows.
  const size_t offset = buffer_->bytes.size();
  const std::vector<TextSpan> spans = more.UserSpans();
  buffer_->bytes += more.view();
  for (const TextSpan& span : spans) buffer_->MarkAsUsers(offset + span.begin, offset + span.end);
  size_ = buffer_->bytes.size() - begin_;
}

void Text::Append(const Text& more) {
  if (more.size_ == 0) return;
  PrepareToGrow();
  AppendInPlace(more);
}

void Text::Append(std::string_view bytes, Author author) {
  if (bytes.empty()) return;
  PrepareToGrow();
  const size_t offset = buffer_->bytes.size();
  buffer_->bytes += bytes;
  if (author == Author::kUser) buffer_->MarkAsUsers(offset, buffer_->bytes.size());
  size_ = buffer_->bytes.size() - begin_;
}

std::vector<TextSpan> Text::UserSpans() const {
  std::vector<TextSpan> spans;
  if (size_ == 0) return spans;
  const std::vector<Span>& all = buffer_->user_spans;
  const size_t end = begin_ + size_;
  auto span = std::ranges::partition_point(all, [&](Span it) { return it.end <= begin_; });
  for (; span != all.end() && span->begin < end; ++span) {
    spans.push_back({std::max<size_t>(span->begin, begin_) - begin_,
                     std::min<size_t>(span->end, end) - begin_});
  }
  return spans;
}

void Text::ForEachRun(absl::FunctionRef<void(std::string_view, Author)> visit) const {
  size_t done = 0;
  for (const TextSpan& span : UserSpans()) {
    if (done < span.begin) visit(view().substr(done, span.begin - done), Author::kTemplate);
    visit(view().substr(span.begin, span.end - span.begin), Author::kUser);
    done = span.end;
  }
  if (done < size_) visit(view().substr(done), Author::kTemplate);
}

}  // namespace baton::jinja
