#include "text/jinja/format.h"

#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

#include "absl/functional/function_ref.h"
#include "absl/strings/match.h"
#include "base/status.h"
#include "text/jinja/budget.h"
#include "text/utf8.h"

namespace baton::jinja {
namespace {

// Python's repr(): the fewest digits that read back the same.
std::string FloatText(double number) {
  const double size = std::abs(number);
  const bool fixed = size == 0 || (size >= 1e-4 && size < 1e16);
  std::array<char, 32> buffer;
  char* end = std::to_chars(buffer.begin(), buffer.end(), number,
                            fixed ? std::chars_format::fixed : std::chars_format::scientific)
                  .ptr;
  const std::string text(buffer.data(), end);
  return fixed && !absl::StrContains(text, '.') ? text + ".0" : text;
}

bool IsPrintable(char32_t code) {
  const char group = utf8proc_category_string(code)[0];
  return code == ' ' || (group != 'C' && group != 'Z');
}

bool NeverEscaped(char byte) {
  return byte >= ' ' && byte <= '~' && byte != '\\' && byte != '"' && byte != '\'';
}

void AppendPythonChar(char32_t code, std::string& out) {
  if (IsPrintable(code)) return AppendUtf8(code, out);
  const uint32_t number = code;
  if (code < 0x100) return absl::StrAppend(&out, "\\x", absl::Hex(number, absl::kZeroPad2));
  if (code < 0x10000) return absl::StrAppend(&out, "\\u", absl::Hex(number, absl::kZeroPad4));
  absl::StrAppend(&out, "\\U", absl::Hex(number, absl::kZeroPad8));
}

void AppendJsonChar(char32_t code, bool ensure_ascii, std::string& out) {
  if (code == '\b' || code == '\f') return absl::StrAppend(&out, code == '\b' ? "\\b" : "\\f");
  if (code >= ' ' && (code <= '~' || !ensure_ascii)) return AppendUtf8(code, out);
  if (code < 0x10000) {
    return absl::StrAppend(&out, "\\u", absl::Hex(uint32_t{code}, absl::kZeroPad4));
  }
  AppendJsonChar(0xD800 + ((code - 0x10000) >> 10), ensure_ascii, out);
  AppendJsonChar(0xDC00 + (code & 0x3FF), ensure_ascii, out);
}

// Writes JSON or Python's repr(), which differ only in their spelling of the leaves.
class Writer {
 public:
  Writer(bool json, const JsonStyle& style) : json_(json), style_(style) {}

  absl::StatusOr<Text> Run(const Value& value) && {
    RETURN_IF_ERROR(Write(value));
    return std::move(out_);
  }

 private:
  absl::Status Write(const Value& value) {
    if (const auto* list = value.As<List>()) return WriteList(*list);
    if (const auto* dict = value.As<Dict>()) return WriteDict(*dict);
    if (const auto* text = value.As<Text>()) return WriteString(*text);
    if (value.Is<None>()) return Put(json_ ? "null" : "None");
    if (value.Is<bool>() && value.IsTrue()) return Put(json_ ? "true" : "True");
    if (value.Is<bool>()) return Put(json_ ? "false" : "False");
    if (const auto* number = value.As<int64_t>()) return Put(absl::StrCat(*number));
    if (const auto* number = value.As<WideInteger>()) return Put(number->digits);
    if (const auto* number = value.As<double>()) return Put(FloatText(*number));
    if (value.Is<Undefined>() && !json_) return Put("Undefined");
    return Error("cannot write ", value.TypeName(), json_ ? " as JSON" : " as text");
  }

  absl::Status WriteString(const Text& text) {
    const bool avoid_escapes =
        absl::StrContains(text.view(), '\'') && !absl::StrContains(text.view(), '"');
    const char quote = json_ || avoid_escapes ? '"' : '\'';
    RETURN_IF_ERROR(Put({&quote, 1}));
    text.ForEachRun([&](std::string_view run, Author author) {
      std::string escaped;
      // Past the limit, the next Put() fails.
      while (!run.empty() && out_.size() + escaped.size() <= kMaxValueBytes) {
        const size_t plain = std::ranges::find_if_not(run, NeverEscaped) - run.begin();
        escaped += run.substr(0, plain);
        run.remove_prefix(plain);
        if (run.empty()) break;
        const Utf8Char next = FirstChar(run);
        Escape(next.code, quote, escaped);
        run.remove_prefix(next.size);
      }
      out_.Append(escaped, author);
    });
    return Put({&quote, 1});
  }

  void Escape(char32_t code, char quote, std::string& out) const {
    const size_t control = std::u32string_view(U"\n\r\t").find(code);
    if (control != std::u32string_view::npos) {
      out += {'\\', "nrt"[control]};
    } else if (code == '\\' || code == static_cast<unsigned char>(quote)) {
      out += {'\\', static_cast<char>(code)};
    } else if (json_) {
      AppendJsonChar(code, style_.ensure_ascii, out);
    } else {
      AppendPythonChar(code, out);
    }
  }

  absl::Status WriteList(const List& list) {
    const bool tuple = list.is_tuple && !json_;
    RETURN_IF_ERROR(Put(tuple ? "(" : "["));
    RETURN_IF_ERROR(WriteItems(list.items.size(), [&](size_t i) { return Write(list.items[i]); }));
    if (!tuple) return Put("]");
    return Put(list.items.size() == 1 ? ",)" : ")");
  }

  absl::Status WriteDict(const Dict& dict) {
    std::vector<const Dict::Entry*> entries;
    entries.reserve(dict.entries().size());
    for (const Dict::Entry& entry : dict.entries()) entries.push_back(&entry);
    if (style_.sort_keys) {
      std::ranges::sort(entries, {}, [](const Dict::Entry* entry) { return entry->first.view(); });
    }
    const auto write_entry = [&](size_t i) {
      RETURN_IF_ERROR(WriteString(entries[i]->first));
      RETURN_IF_ERROR(Put(style_.key_separator));
      return Write(entries[i]->second);
    };
    RETURN_IF_ERROR(Put("{"));
    RETURN_IF_ERROR(WriteItems(entries.size(), write_entry));
    return Put("}");
  }

  absl::Status WriteItems(size_t count, absl::FunctionRef<absl::Status(size_t)> write_item) {
    if (count == 0) return absl::OkStatus();
    ++level_;
    for (size_t i = 0; i < count; ++i) {
      if (i > 0) RETURN_IF_ERROR(Put(style_.item_separator));
      RETURN_IF_ERROR(StartLine());
      RETURN_IF_ERROR(write_item(i));
    }
    --level_;
    return StartLine();
  }

  absl::Status StartLine() {
    if (!style_.indent) return absl::OkStatus();
    RETURN_IF_ERROR(Put("\n"));
    for (int i = 0; i < level_ && style_.indent->size() > 0; ++i) {
      RETURN_IF_ERROR(Put(*style_.indent));
    }
    return absl::OkStatus();
  }

  absl::Status Put(std::string_view text) {
    out_.Append(text, Author::kTemplate);
    return CheckSize(out_.size());
  }

  absl::Status Put(const Text& text) {
    out_.Append(text);
    return CheckSize(out_.size());
  }

  const bool json_;
  const JsonStyle& style_;
  int level_ = 0;
  Text out_;
};

}  // namespace

absl::StatusOr<Text> ToText(const Value& value) {
  if (value.Is<Undefined>()) return Text();
  if (const auto* text = value.As<Text>()) return *text;
  return Writer(/*json=*/false, {}).Run(value);
}

absl::StatusOr<Text> ToJson(const Value& value, const JsonStyle& style) {
  return Writer(/*json=*/true, style).Run(value);
}

}  // namespace baton::jinja
