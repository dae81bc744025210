#include "text/grammar/formats.h"

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"

namespace baton::grammar {
namespace {

using Formats = absl::flat_hash_map<std::string, Format>;

std::string Uuid(std::string_view version) {
  return absl::StrCat("[0-9a-f]{8}-[0-9a-f]{4}-", version,
                      "[0-9a-f]{3}-[89ab][0-9a-f]{3}-[0-9a-f]{12}");
}

// Eight groups, or fewer around a "::".
std::string Ipv6() {
  const auto groups = [](int min, int max) {
    return absl::StrCat("[0-9a-f]{1,4}(:[0-9a-f]{1,4}){", min - 1, ",", max - 1, "}");
  };
  std::string pattern = absl::StrCat(groups(8, 8), "|::(", groups(1, 7), ")?|", groups(7, 7), "::");
  for (int before = 1; before < 7; ++before) {
    absl::StrAppend(&pattern, "|", groups(before, before), "::(", groups(1, 7 - before), ")?");
  }
  return pattern;
}

Formats MakeFormats() {
  const std::string leap = "(0[48]|[2468][048]|[13579][26])";
  const std::string date = absl::StrCat(
      R"(([1-9]\d{3}-((0[1-9]|1[0-2])-(0[1-9]|1\d|2[0-8])|(0[13-9]|1[0-2])-(29|30))",
      R"(|(0[13578]|1[02])-31)|([1-9]\d)", leap, "|([2468][048]|[13579][26])00)-02-29)");
  const std::string clock = R"(([01]\d|2[0-3]):[0-5]\d)";
  const std::string time = absl::StrCat(clock, R"(:[0-5]\d(\.\d{1,6})?(Z|[+-])", clock, ")");
  // RFC 3339 lets no unit be skipped between two others.
  const std::string span = R"(T(\d{1,4}H(\d{1,4}M(\d{1,5}S)?)?|\d{1,4}M(\d{1,5}S)?|\d{1,5}S))";
  const std::string duration =
      absl::StrCat(R"(P((\d{1,4}Y(\d{1,4}M(\d{1,5}D)?)?|\d{1,4}M(\d{1,5}D)?|\d{1,5}D)()", span,
                   ")?|", span, R"(|\d{1,4}W))");
  const std::string label = "[a-z0-9]{1,24}(-[a-z0-9]{1,16}){0,1}";
  const std::string domain = absl::StrCat("(", label, R"(\.){1,3}[a-z]{2,12})");
  const std::string host = absl::StrCat("(", domain, "|localhost)");
  const std::string octet = R"((25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d))";
  const std::string ipv4 = absl::StrCat(octet, R"((\.)", octet, "){3}");
  const std::string piece = R"(([\w.~!$&'()*+,;=:@/-]|%[0-9A-F]{2}))";
  const std::string path =
      absl::StrCat("(/", piece, R"(*)?(\?()", piece, R"(|\?)*)?(#)", piece, "*)?");
  const std::string uri = absl::StrCat("https?://(", host, "|", ipv4, R"()(:[1-9]\d{0,3})?)", path);

  Formats formats = {
      {"date", {date}},
      {"time", {time}},
      {"date-time", {absl::StrCat(date, "T", time)}},
      {"duration", {duration}},
      {"email", {absl::StrCat(R"([\w+-]{1,24}(\.[\w+-]{1,18}){0,2}@)", domain)}},
      {"hostname", {host}},
      {"ipv4", {ipv4}},
      {"ipv6", {Ipv6()}},
      {"ipvanyaddress", {absl::StrCat(ipv4, "|", Ipv6())}},
      {"uri", {uri}},
      {"uri-reference", {absl::StrCat(uri, R"(|/[\w.~-]+)", path)}},
      {"uuid", {Uuid("[1-8]")}},
      {"int32", {.min = "-2147483648", .max = "2147483647"}},
      {"int64", {.min = "-9223372036854775808", .max = "9223372036854775807"}},
  };
  for (const char* version : {"1", "3", "4", "5", "6", "7", "8"}) {
    formats[absl::StrCat("uuid", version)] = {Uuid(version)};
  }
  for (const char* any : {"binary", "password", "path", "float", "double"}) formats[any] = {};
  return formats;
}

}  // namespace

std::optional<Format> FindFormat(std::string_view name) {
  static const auto* const kFormats = new Formats(MakeFormats());
  const auto it = kFormats->find(name);
  return it == kFormats->end() ? std::nullopt : std::optional(it->second);
}

}  // namespace baton::grammar
