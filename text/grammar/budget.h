#pragma once

#include <cstdint>
#include <limits>
#include <string_view>

#include "absl/status/status.h"

namespace baton::grammar {

// As the upper end of a count.
inline constexpr int kUnbounded = std::numeric_limits<int>::max();

// Bounds the work of one compilation, and keeps its first error. After an error every stage returns
// at once, with a result that is well formed and means nothing.
//
// Work is counted and not timed, so that a router and its nodes agree on what compiles.
class Budget {
 public:
  // A unit is about one look-up in a hash table.
  static constexpr int64_t kUnits = 16'000'000;

  // False once anything has failed.
  bool Spend(int64_t units) {
    left_ -= units;
    if (left_ < 0) FailAsTooComplex();
    return ok();
  }
  void FailAsTooComplex() {
    Fail("too complex: use fewer alternatives or shorter repetitions in patterns");
  }
  void Fail(std::string_view message) {
    if (ok()) status_ = absl::InvalidArgumentError(message);
  }

  bool ok() const { return status_.ok(); }
  const absl::Status& status() const { return status_; }

 private:
  int64_t left_ = kUnits;
  absl::Status status_;
};

}  // namespace baton::grammar
