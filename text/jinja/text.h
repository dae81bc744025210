// A template's string: UTF-8 that remembers which of its bytes a user wrote.
//
// Copies and slices share their bytes. A text that ends where its buffer does grows in place, which
// no other text can notice, so `total = total + part` in a loop takes linear time. The buffer of a
// constructed text never grows, so threads may share those.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "text/text_span.h"

namespace baton::jinja {

enum class Author { kTemplate, kUser };

class Text {
 public:
  Text() = default;
  Text(std::string bytes, Author author);

  // Valid until a text that shares the bytes is appended to. One that began empty shares none.
  std::string_view view() const {
    return buffer_ ? std::string_view(buffer_->bytes).substr(begin_, size_) : std::string_view("");
  }
  size_t size() const { return size_; }

  // `part` must lie in view().
  Text Slice(std::string_view part) const;

  void Append(const Text& more);
  void Append(std::string_view bytes, Author author);

  // How many of its own bytes the next Append() has to copy.
  size_t CopiedByAppend() const { return GrowsInPlace() ? 0 : size_; }

  // Visits the longest stretches that have one author, in order.
  void ForEachRun(absl::FunctionRef<void(std::string_view, Author)> visit) const;

  std::vector<TextSpan> UserSpans() const;

  friend bool operator==(const Text& left, const Text& right) {
    return left.view() == right.view();
  }

 private:
  // Half the size of a TextSpan. budget.h keeps texts far below 4 GiB.
  struct Span {
    uint32_t begin;
    uint32_t end;
  };

  struct Buffer {
    std::string bytes;
    std::vector<Span> user_spans;  // In order and apart.
    bool may_grow = false;

    void MarkAsUsers(size_t begin, size_t end);
  };

  bool GrowsInPlace() const {
    return size_ > 0 && buffer_->may_grow && begin_ + size_ == buffer_->bytes.size();
  }
  void PrepareToGrow();
  void AppendInPlace(const Text& more);

  std::shared_ptr<Buffer> buffer_;
  size_t begin_ = 0;
  size_t size_ = 0;
};

// Text that holds nothing of a user's.
inline Text TemplateText(std::string_view bytes) { return {std::string(bytes), Author::kTemplate}; }

}  // namespace baton::jinja
