// The kinds of value that flags take, and how each is checked. Only flags.cc includes this: a
// second file would compile CLI11 a second time.
#pragma once

#include <CLI/CLI.hpp>
#include <algorithm>
#include <bit>
#include <chrono>
#include <cmath>
#include <functional>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "base/clock.h"
#include "text/utf8.h"

namespace baton::flags {

inline constexpr int kMaxTokens = 1 << 30;

// Words every refusal alike: "--flag: expected WHAT, not 'value'".
inline CLI::Validator Expect(const std::string& what,
                             std::function<bool(const std::string&)> good) {
  const auto check = [what, good = std::move(good)](const std::string& value) {
    return good(value) ? "" : absl::StrCat("expected ", what, ", not '", value, "'");
  };
  return {check, ""};
}

// Leaves plain decimal digits, because CLI11 would read "010" as 8.
inline CLI::Validator Integer(const std::string& what, const std::function<bool(int64_t)>& good) {
  const CLI::Validator check = Expect(what, [good](const std::string& text) {
    int64_t value = 0;
    return absl::SimpleAtoi(text, &value) && good(value);
  });
  const auto normalise = [check](std::string& text) {
    std::string error = check(text);
    if (error.empty()) text = absl::StrCat(std::stoll(text));
    return error;
  };
  return {normalise, ""};
}

inline CLI::Validator Integer(int64_t least, int64_t most) {
  return Integer(absl::StrCat("a whole number from ", least, " to ", most),
                 [=](int64_t value) { return value >= least && value <= most; });
}

inline CLI::Validator PowerOfTwo(int64_t least, int64_t most) {
  return Integer(absl::StrCat("a power of two from ", least, " to ", most), [=](int64_t value) {
    return value >= least && value <= most && std::has_single_bit(static_cast<uint64_t>(value));
  });
}

inline CLI::Validator Number(const std::string& range, const std::function<bool(float)>& good) {
  return Expect("a number " + range, [good](const std::string& text) {
    float value = 0;
    return absl::SimpleAtof(text, &value) && std::isfinite(value) && good(value);
  });
}

inline CLI::Validator Fraction() {
  return Number("above 0 and at most 1", [](float value) { return value > 0 && value <= 1; });
}

inline CLI::Validator Text() {
  return Expect("some UTF-8 text",
                [](const std::string& text) { return !text.empty() && IsValidUtf8(text); });
}

inline bool IsAddress(std::string_view text) {
  const size_t colon = text.rfind(':');
  const auto plain = [](char c) { return absl::ascii_isgraph(c) && c != '/'; };
  int port = 0;
  return colon != std::string_view::npos && colon > 0 && std::ranges::all_of(text, plain) &&
         absl::SimpleAtoi(text.substr(colon + 1), &port) && port > 0 && port <= 65535;
}

// The first choice is the default.
template <typename T>
CLI::Option* AddChoice(CLI::App& app, const char* flag, T& target,
                       const std::vector<std::pair<std::string, T>>& choices, const char* help) {
  const std::string names = absl::StrJoin(
      choices, "|", [](std::string* out, const auto& choice) { out->append(choice.first); });
  const std::map<std::string, T> values(choices.begin(), choices.end());
  return app
      .add_option_function<std::string>(
          flag, [&target, values](const std::string& name) { target = values.at(name); }, help)
      ->check(Expect(names, [values](const std::string& name) { return values.contains(name); }))
      ->type_name(names)
      ->default_str(choices.front().first);
}

// Shows the default, unless it is 0 for "worked out later".
inline CLI::Option* AddInteger(CLI::App& app, const char* flag, int& target,
                               const CLI::Validator& range, const char* help) {
  CLI::Option* option = app.add_option(flag, target, help)->transform(range);
  return target == 0 ? option : option->capture_default_str();
}

inline void AddSeconds(CLI::App& app, const char* flag, Duration& target, float least,
                       const char* help) {
  const auto set = [&target](double seconds) {
    target = std::chrono::round<Duration>(std::chrono::duration<double>(seconds));
  };
  app.add_option_function<double>(flag, set, help)
      ->check(Number(absl::StrCat("of seconds from ", least, " to 86400"),
                     [least](float seconds) { return seconds >= least && seconds <= 86400; }))
      ->type_name("SECONDS")
      ->default_str(absl::StrCat(ToSeconds(target)));
}

// A flag that may be repeated. CLI11's own lists would take "[a]" apart.
inline CLI::Option* AddRepeated(CLI::App& app, const char* flag,
                                const std::function<void(const std::string&)>& add,
                                const char* help) {
  return app.add_option_function<std::string>(flag, add, help)->trigger_on_parse();
}

inline CLI::Option* AddAddresses(CLI::App& app, const char* flag, std::vector<std::string>& target,
                                 const char* help) {
  const auto split = [](const std::string& text) -> std::vector<std::string> {
    return absl::StrSplit(text, ',');
  };
  const auto add = [&target, split](const std::string& text) {
    for (std::string& address : split(text)) target.push_back(std::move(address));
  };
  const auto good = [split](const std::string& text) {
    return std::ranges::all_of(split(text), IsAddress);
  };
  return AddRepeated(app, flag, add, help)
      ->check(Expect("HOST:PORT, or several with commas between", good))
      ->type_name("ADDRS");
}

}  // namespace baton::flags
