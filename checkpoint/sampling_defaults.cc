#include "checkpoint/sampling_defaults.h"

#include <algorithm>
#include <limits>
#include <string_view>
#include <vector>

#include "absl/strings/str_cat.h"
#include "base/files/file.h"
#include "base/status.h"
#include "checkpoint/config_fields.h"

namespace baton {
namespace {

constexpr float kAnyFloat = std::numeric_limits<float>::max();
constexpr int kAnyInt = std::numeric_limits<int>::max();

absl::StatusOr<SamplingDefaults> ReadDefaults(const std::string& path) {
  ASSIGN_OR_RETURN(const ConfigFields fields, ConfigFields::Read(path));
  SamplingDefaults defaults = {
      .temperature = fields.Number("temperature", 0, kAnyFloat),
      .top_p = fields.Number("top_p", 0, 1),
      .min_p = fields.Number("min_p", 0, 1),
  };
  if (defaults.top_p == 0) fields.Refuse("top_p", "must be above 0");
  for (const int top_k : fields.Integers("top_k", -1, kAnyInt)) defaults.top_k = std::max(top_k, 0);
  if (const std::string key = "repetition_penalty"; fields.Has(key)) {
    defaults.repetition_penalty = fields.Positive(key);
  }
  if (const std::string key = "max_new_tokens"; fields.Has(key)) {
    defaults.max_tokens = fields.Count(key, kAnyInt);
  }
  if (const absl::Status status = fields.status(); !status.ok()) {
    return absl::InvalidArgumentError(
        absl::StrCat(status.message(), " (--generation-config vllm ignores these settings)"));
  }
  return defaults;
}

}  // namespace

std::string SamplingDefaults::ToString() const {
  std::string text;
  const auto add = [&](std::string_view name, const auto& value) {
    if (value) absl::StrAppend(&text, text.empty() ? "" : ", ", name, " ", *value);
  };
  add("temperature", temperature);
  add("top_p", top_p);
  add("top_k", top_k);
  add("min_p", min_p);
  add("repetition_penalty", repetition_penalty);
  add("max_tokens", max_tokens);
  return text;
}

absl::StatusOr<SamplingDefaults> ReadSamplingDefaults(const std::string& source,
                                                      const std::string& model_folder) {
  const bool own = source == "auto";
  const std::string path = absl::StrCat(own ? model_folder : source, "/generation_config.json");
  if (source == "vllm" || (own && !FileExists(path))) return SamplingDefaults();
  if (!FileExists(path)) {
    return absl::NotFoundError(absl::StrCat(
        "--generation-config: expected auto, vllm or a folder, but there is no ", path));
  }
  return ReadDefaults(path);
}

}  // namespace baton
