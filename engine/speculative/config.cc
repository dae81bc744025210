#include "engine/speculative/config.h"

#include <algorithm>
#include <initializer_list>
#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/files/json_file.h"
#include "base/status.h"

namespace baton {
namespace {

using Json = nlohmann::json;

constexpr std::string_view kFlag = "--speculative-config";
constexpr std::string_view kUseAMethod = R"(Use "ngram", "mtp", "eagle3" or "draft_model")";

// The first name of a method is its own.
constexpr std::pair<std::string_view, SpeculativeMethod> kMethods[] = {
    {"ngram", SpeculativeMethod::kNgram},   {"mtp", SpeculativeMethod::kMtp},
    {"eagle3", SpeculativeMethod::kEagle3}, {"draft_model", SpeculativeMethod::kDraftModel},
    {"mimo_mtp", SpeculativeMethod::kMtp},
};

absl::Status BadKey(const std::string& key, std::string_view complaint) {
  return absl::InvalidArgumentError(absl::StrCat(kFlag, ": ", Json(key).dump(), " ", complaint));
}

// Removes `key` from `object`, so that what is left at the end is unknown. Null if it is absent.
Json Take(Json& object, const std::string& key) {
  Json value = std::move(object[key]);
  object.erase(key);
  return value;
}

absl::StatusOr<std::optional<int>> TakeCount(Json& object, const std::string& key, int most) {
  const Json value = Take(object, key);
  if (value.is_null()) return std::nullopt;
  if (value.is_number_integer() && value >= 1 && value <= most) return value.get<int>();
  return BadKey(key, absl::StrCat("must be a whole number from 1 to ", most));
}

absl::StatusOr<std::optional<int>> TakeNgramSize(Json& object, const std::string& key,
                                                 const std::string& alias) {
  ASSIGN_OR_RETURN(const auto size, TakeCount(object, key, SpeculativeConfig::kMaxNgramSize));
  ASSIGN_OR_RETURN(const auto same, TakeCount(object, alias, SpeculativeConfig::kMaxNgramSize));
  if (size && same && *size != *same) return BadKey(key, absl::StrCat("contradicts ", alias));
  return size ? size : same;
}

absl::StatusOr<std::string> TakeText(Json& object, const std::string& key) {
  const Json value = Take(object, key);
  if (value.is_null()) return "";
  if (value.is_string()) return value.get<std::string>();
  return BadKey(key, "must be a string");
}

absl::Status Refuse(Json& object, std::initializer_list<const char*> keys, std::string_view where) {
  for (const char* key : keys) {
    if (!Take(object, key).is_null()) return BadKey(key, absl::StrCat("does not apply to ", where));
  }
  return absl::OkStatus();
}

absl::StatusOr<SpeculativeMethod> TakeMethod(Json& object) {
  ASSIGN_OR_RETURN(std::string name, TakeText(object, "method"));
  // Older vLLM configs give the method as the model.
  if (object["model"] == "ngram" && (name.empty() || name == "ngram")) {
    name = Take(object, "model").get<std::string>();
  }
  if (name.empty()) return BadKey("method", absl::StrCat("is missing. ", kUseAMethod));
  for (const auto& [known, method] : kMethods) {
    if (known == name) return method;
  }
  return BadKey("method", absl::StrCat(Json(name).dump(), " is not supported. ", kUseAMethod));
}

absl::Status TakeModel(Json& object, SpeculativeConfig& config) {
  const std::string_view method = MethodName(config.method);
  if (config.method == SpeculativeMethod::kNgram)
    return Refuse(object, {"model", "revision"}, method);
  if (config.method == SpeculativeMethod::kMtp) {
    return Refuse(object, {"model", "revision"}, "mtp, which uses the checkpoint's own head");
  }
  ASSIGN_OR_RETURN(config.model, TakeText(object, "model"));
  ASSIGN_OR_RETURN(config.revision, TakeText(object, "revision"));
  if (!config.model.empty()) return absl::OkStatus();
  return BadKey("model", absl::StrCat("is missing: ", method, " needs a folder or a hub name"));
}

absl::Status TakeSteps(Json& object, SpeculativeConfig& config) {
  if (!config.has_network()) return Refuse(object, {"num_model_steps", "mtp_strategy"}, "ngram");
  ASSIGN_OR_RETURN(const std::string strategy, TakeText(object, "mtp_strategy"));
  config.with_ngram = strategy == "with_ngram";
  if (!config.with_ngram && !strategy.empty() && strategy != "default") {
    return BadKey("mtp_strategy", R"(must be "default" or "with_ngram")");
  }
  ASSIGN_OR_RETURN(const auto steps,
                   TakeCount(object, "num_model_steps", SpeculativeConfig::kMaxTokens));
  config.num_model_steps = steps.value_or(0);
  if (!steps || config.num_speculative_tokens == 0) return absl::OkStatus();
  if (*steps > config.num_speculative_tokens) {
    return BadKey("num_model_steps", "is above num_speculative_tokens");
  }
  if (*steps < config.num_speculative_tokens && !config.with_ngram) {
    return BadKey("num_model_steps",
                  R"(is below num_speculative_tokens, which needs "mtp_strategy": "with_ngram")");
  }
  return absl::OkStatus();
}

absl::Status TakeLookup(Json& object, SpeculativeConfig& config) {
  if (config.has_network() && !config.with_ngram) {
    return Refuse(object,
                  {"prompt_lookup_min", "min_ngram_size", "prompt_lookup_max", "max_ngram_size"},
                  absl::StrCat(MethodName(config.method), R"( without "with_ngram")"));
  }
  ASSIGN_OR_RETURN(const auto least, TakeNgramSize(object, "prompt_lookup_min", "min_ngram_size"));
  ASSIGN_OR_RETURN(const auto most, TakeNgramSize(object, "prompt_lookup_max", "max_ngram_size"));
  config.max_ngram_size = most.value_or(std::max(config.max_ngram_size, least.value_or(1)));
  config.min_ngram_size = least.value_or(std::min(config.min_ngram_size, config.max_ngram_size));
  if (config.min_ngram_size <= config.max_ngram_size) return absl::OkStatus();
  return BadKey("prompt_lookup_min", "(or min_ngram_size) is above the maximum");
}

}  // namespace

std::string_view MethodName(SpeculativeMethod method) {
  for (const auto& [name, known] : kMethods) {
    if (known == method) return name;
  }
  return "none";
}

absl::StatusOr<SpeculativeConfig> ParseSpeculativeConfig(std::string_view json) {
  SpeculativeConfig config;
  if (json.empty()) return config;
  ASSIGN_OR_RETURN(Json object, ParseJsonObject(json, kFlag));
  if (object.empty()) return config;
  ASSIGN_OR_RETURN(config.method, TakeMethod(object));
  ASSIGN_OR_RETURN(const auto tokens,
                   TakeCount(object, "num_speculative_tokens", SpeculativeConfig::kMaxTokens));
  config.num_speculative_tokens = tokens.value_or(0);
  RETURN_IF_ERROR(TakeModel(object, config));
  RETURN_IF_ERROR(TakeSteps(object, config));
  RETURN_IF_ERROR(TakeLookup(object, config));
  if (const Json adaptive = Take(object, "adaptive"); !adaptive.is_null()) {
    if (!adaptive.is_boolean()) return BadKey("adaptive", "must be true or false");
    config.adaptive = adaptive.get<bool>();
  }
  if (!object.empty()) return BadKey(object.begin().key(), "is not a known key");
  return config;
}

}  // namespace baton
