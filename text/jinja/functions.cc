#include <array>
#include <ctime>

#include "absl/base/no_destructor.h"
#include "absl/numeric/int128.h"
#include "base/status.h"
#include "text/jinja/builtin.h"

namespace baton::jinja {
namespace {

absl::StatusOr<Value> Range(const Call& call) {
  ASSIGN_OR_RETURN(const int64_t first, call.Integer(0, 0));
  ASSIGN_OR_RETURN(const int64_t stop, call.Integer(1, first));
  ASSIGN_OR_RETURN(const int64_t step, call.Integer(2, 1));
  if (step == 0) return Error("the step must not be zero");
  std::vector<Value> numbers;
  for (absl::int128 i = call.Has(1) ? first : 0; step > 0 ? i < stop : i > stop; i += step) {
    numbers.emplace_back(static_cast<int64_t>(i));
    RETURN_IF_ERROR(CheckSize(numbers.size(), Value::kItemBytes));
  }
  return Value(std::move(numbers));
}

// In local time, as transformers has it. `self` is the time.
absl::StatusOr<Value> FormatNow(const Call& call) {
  ASSIGN_OR_RETURN(const Text format, call.String(0));
  const std::time_t now = *call.self.As<int64_t>();
  std::tm local = {};
  localtime_r(&now, &local);
  std::array<char, 256> text;
  const size_t size =
      std::strftime(text.data(), text.size(), std::string(format.view()).c_str(), &local);
  if (size == 0 && format.size() > 0) return Error("the result is too long");
  return Text(std::string(text.data(), size),
              format.UserSpans().empty() ? Author::kTemplate : Author::kUser);
}

const BuiltinTable& Functions() {
  static const absl::NoDestructor<BuiltinTable> kTable(BuiltinTable{
      {"range", {{"start", "stop", "step"}, Range}},
      {"strftime_now", {{"format"}, FormatNow}},
  });
  return *kTable;
}

}  // namespace

absl::StatusOr<Value> CallFunction(std::string_view name, const Arguments& arguments,
                                   std::time_t now, Budget& budget) {
  return CallBuiltin(Functions(), name, int64_t{now}, arguments, budget);
}

}  // namespace baton::jinja
