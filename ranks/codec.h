// Values as bytes, between processes that run one and the same program. So plain data is copied as
// it lies in memory, and a malformed message is our own bug.
//
// A value is plain data without pointers, a string, a vector of values, or a struct for which
// FieldsOf() gives a tuple of references to values.
#pragma once

#include <ranges>
#include <string>
#include <string_view>
#include <tuple>
#include <type_traits>

#include "absl/log/check.h"

namespace baton {

// For a FieldsOf() that serves both directions.
template <typename T, typename Struct>
concept MaybeConst = std::is_same_v<std::remove_const_t<T>, Struct>;

namespace codec {

template <typename T>
concept Plain = std::is_trivially_copyable_v<T>;

template <typename T>
void Put(std::string& out, const T& value) {
  if constexpr (Plain<T>) {
    out.append(reinterpret_cast<const char*>(&value), sizeof value);
  } else if constexpr (std::ranges::contiguous_range<T>) {
    using Element = T::value_type;
    Put(out, value.size());
    if constexpr (Plain<Element>) {
      out.append(reinterpret_cast<const char*>(value.data()), value.size() * sizeof(Element));
    } else {
      for (const Element& element : value) Put(out, element);
    }
  } else {
    std::apply([&](const auto&... fields) { (Put(out, fields), ...); }, FieldsOf(value));
  }
}

inline void TakeBytes(std::string_view& in, void* to, size_t bytes) {
  CHECK_LE(bytes, in.size()) << "a rank's message is cut short";
  in.remove_prefix(in.copy(static_cast<char*>(to), bytes));
}

template <typename T>
void Take(std::string_view& in, T& value) {
  if constexpr (Plain<T>) {
    TakeBytes(in, &value, sizeof value);
  } else if constexpr (std::ranges::contiguous_range<T>) {
    using Element = T::value_type;
    size_t size = 0;
    Take(in, size);
    value.resize(size);
    if constexpr (Plain<Element>) {
      TakeBytes(in, value.data(), size * sizeof(Element));
    } else {
      for (Element& element : value) Take(in, element);
    }
  } else {
    std::apply([&](auto&... fields) { (Take(in, fields), ...); }, FieldsOf(value));
  }
}

}  // namespace codec

template <typename... T>
std::string Encode(const T&... values) {
  std::string bytes;
  (codec::Put(bytes, values), ...);
  return bytes;
}

// A struct may also be decoded from its fields, encoded in turn.
template <typename T>
T Decode(std::string_view bytes) {
  T value{};
  codec::Take(bytes, value);
  CHECK(bytes.empty()) << "a rank's message is too long";
  return value;
}

}  // namespace baton
