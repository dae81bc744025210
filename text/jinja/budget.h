// The limits that keep any template, with any messages, from crashing or hanging the process.
//
// Whatever takes time in proportion to a value is charged that value's weight. Whatever can make a
// result many times larger than its inputs calls CheckSize() before it allocates.
#pragma once

#include <cstddef>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"

namespace baton::jinja {

inline constexpr size_t kMaxSourceBytes = size_t{1} << 20;
// Of tags, of expressions, and of lists and dicts.
inline constexpr int kMaxNesting = 200;
// Of JSON from a user, which leaves a template room to wrap it.
inline constexpr int kMaxJsonNesting = 100;
// Of the evaluator's recursion, which macros deepen.
inline constexpr int kMaxEvaluationDepth = 600;
// Of any one value, and of the output.
inline constexpr size_t kMaxValueBytes = size_t{64} << 20;
// Of one render. A step of the evaluator counts as kStepBytes, so there are at most 8 million.
inline constexpr size_t kMaxWorkBytes = size_t{512} << 20;
inline constexpr size_t kStepBytes = 64;

// Every failure of a template is the same kind of error.
template <typename... Parts>
absl::Status Error(const Parts&... parts) {
  return absl::InvalidArgumentError(absl::StrCat(parts...));
}

// Whether `count` things of `bytes_each` fit in one value.
inline absl::Status CheckSize(size_t count, size_t bytes_each = 1) {
  if (bytes_each == 0 || count <= kMaxValueBytes / bytes_each) return absl::OkStatus();
  return Error("a value or the output is larger than ", kMaxValueBytes >> 20, " MiB");
}

class Budget {
 public:
  explicit Budget(size_t limit) : limit_(limit) {}

  absl::Status Charge(size_t bytes) {
    spent_ += bytes;
    return spent_ <= limit_ ? absl::OkStatus() : Error("rendering takes too much work");
  }

 private:
  size_t limit_;
  size_t spent_ = 0;
};

}  // namespace baton::jinja
