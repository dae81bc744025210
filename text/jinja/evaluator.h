// Runs a parsed template.
#pragma once

#include <ctime>

#include "absl/status/statusor.h"
#include "text/jinja/budget.h"
#include "text/jinja/syntax.h"
#include "text/jinja/value.h"

namespace baton::jinja {

// Stays within budget.h. Every error is INVALID_ARGUMENT: the message of raise_exception() as it
// is, or the line and what went wrong there. Any number of threads may render one program.
// `now` is the time for strftime_now().
absl::StatusOr<Text> Render(const Program& program, const Dict& variables, std::time_t now,
                            size_t max_work_bytes = kMaxWorkBytes);

}  // namespace baton::jinja
