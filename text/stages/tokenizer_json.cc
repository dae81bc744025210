#include "text/stages/tokenizer_json.h"

#include <algorithm>
#include <span>
#include <string>
#include <utility>

#include "absl/strings/str_split.h"
#include "base/status.h"
#include "text/json_fields.h"
#include "text/utf8.h"

namespace baton {
namespace {

using Json = nlohmann::json;

// Far above any real file. They keep a damaged one from exhausting memory or the stack.
constexpr TokenId kMaxTokenId = 1 << 22;
constexpr int kMaxSteps = 64;

// The pattern that ByteLevel implies.
constexpr std::string_view kGpt2Pattern =
    R"('s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+)";

absl::Status Unsupported(std::string_view field, std::string_view value) {
  return absl::UnimplementedError(absl::StrCat(field, " \"", value, "\" is not supported"));
}

std::string_view TypeOf(const Json& step) { return TextOf(Member(step, "type")); }

bool Flag(const Json& object, std::string_view key, bool fallback = false) {
  const Json& value = Member(object, key);
  return value.is_boolean() ? value.get<bool>() : fallback;
}

absl::StatusOr<TokenId> IdOf(const Json& value) {
  if (!value.is_number_unsigned() || value.get<uint64_t>() > kMaxTokenId) {
    return absl::InvalidArgumentError(absl::StrCat("ids must be from 0 to ", kMaxTokenId));
  }
  return value.get<TokenId>();
}

// The steps of a section that is null, one step, or a Sequence of those under `list_key`.
absl::StatusOr<std::vector<const Json*>> StepsOf(const Json& section, std::string_view list_key) {
  std::vector<const Json*> steps;
  std::vector<const Json*> stack = {&section};
  while (!stack.empty()) {
    const Json& step = *stack.back();
    stack.pop_back();
    if (TypeOf(step) == "Sequence") {
      const Json& list = Member(step, list_key);
      if (!list.is_array()) return absl::InvalidArgumentError(absl::StrCat(list_key, ": no list"));
      for (size_t i = list.size(); i > 0; --i) stack.push_back(&list[i - 1]);
    } else if (!step.is_null()) {
      steps.push_back(&step);
    }
  }
  if (steps.size() > kMaxSteps) return absl::InvalidArgumentError("too many steps");
  return steps;
}

// ReadDecoder() later turns the spelling into bytes.
void SetToken(TokenId id, std::string_view spelling, bool special, TokenizerStages& stages) {
  if (id >= stages.tokens.size()) stages.tokens.resize(id + 1);
  stages.tokens[id] = {std::string(spelling), special};
}

absl::Status CheckModelIsPlainBpe(const Json& model) {
  // Early files have no type.
  if (!TypeOf(model).empty() && TypeOf(model) != "BPE") return Unsupported("type", TypeOf(model));
  if (const Json& dropout = Member(model, "dropout"); !dropout.is_null() && dropout != 0) {
    return Unsupported("option", "dropout");
  }
  for (const char* affix : {"continuing_subword_prefix", "end_of_word_suffix"}) {
    if (!TextOf(Member(model, affix)).empty()) return Unsupported("option", affix);
  }
  if (!Member(model, "vocab").is_object() || !Member(model, "merges").is_array()) {
    return absl::InvalidArgumentError("needs the object \"vocab\" and the list \"merges\"");
  }
  return absl::OkStatus();
}

// A merge is ["a", "b"] or, in older files, "a b".
absl::Status ReadMerge(const Json& merge, Bpe& bpe) {
  if (merge.is_array() && merge.size() == 2)
    return bpe.AddMerge(TextOf(merge[0]), TextOf(merge[1]));
  const std::vector<std::string_view> halves = absl::StrSplit(TextOf(merge), ' ');
  if (halves.size() != 2) return absl::InvalidArgumentError("a merge must be two tokens");
  return bpe.AddMerge(halves[0], halves[1]);
}

absl::Status ReadModel(const Json& model, TokenizerStages& stages) {
  RETURN_IF_ERROR(CheckModelIsPlainBpe(model));
  Bpe::Vocabulary vocabulary;
  for (const auto& [token, value] : Member(model, "vocab").get_ref<const Json::object_t&>()) {
    ASSIGN_OR_RETURN(vocabulary[token], IdOf(value));
    SetToken(vocabulary[token], token, /*special=*/false, stages);
  }
  Bpe::Options options = {.ignore_merges = Flag(model, "ignore_merges"),
                          .byte_fallback = Flag(model, "byte_fallback"),
                          .fuse_unknown = Flag(model, "fuse_unk")};
  // Some files name an unknown token that they lack, and never need it.
  if (const Json& unknown = Member(model, "unk_token"); unknown.is_string()) {
    if (auto it = vocabulary.find(TextOf(unknown)); it != vocabulary.end()) {
      options.unknown = it->second;
    }
  }
  stages.model = Bpe(std::move(vocabulary), options);
  for (const Json& merge : Member(model, "merges")) RETURN_IF_ERROR(ReadMerge(merge, stages.model));
  return absl::OkStatus();
}

absl::StatusOr<std::string> OneCharacter(const Json& step, std::string_view key) {
  const std::string_view text = TextOf(Member(step, key));
  if (text.empty() || FirstChar(text).size != text.size()) {
    return absl::UnimplementedError(absl::StrCat(key, " must be one character"));
  }
  return std::string(text);
}

absl::StatusOr<ReplaceStep> ReadReplace(const Json& step) {
  if (Member(step, "pattern").contains("Regex")) return Unsupported("Replace pattern", "Regex");
  ReplaceStep replace;
  ASSIGN_OR_RETURN(replace.from, OneCharacter(Member(step, "pattern"), "String"));
  ASSIGN_OR_RETURN(replace.to, OneCharacter(step, "content"));
  return replace;
}

absl::Status ReadNormalizer(const Json& section, TokenizerStages& stages) {
  ASSIGN_OR_RETURN(const auto steps, StepsOf(section, "normalizers"));
  for (const Json* step : steps) {
    if (TypeOf(*step) == "NFC") {
      stages.normalizer.emplace_back(NfcStep{});
    } else if (TypeOf(*step) == "Prepend") {
      ASSIGN_OR_RETURN(std::string prefix, OneCharacter(*step, "prepend"));
      stages.normalizer.emplace_back(PrependStep{std::move(prefix)});
    } else if (TypeOf(*step) == "Replace") {
      ASSIGN_OR_RETURN(ReplaceStep replace, ReadReplace(*step));
      stages.normalizer.emplace_back(std::move(replace));
    } else {
      return Unsupported("type", TypeOf(*step));
    }
  }
  return absl::OkStatus();
}

bool LooksLikeControlToken(std::string_view content) {
  return (content.starts_with("<|") && content.ends_with("|>")) ||
         (content.starts_with("<｜") && content.ends_with("｜>")) || content == "<tool_response>" ||
         content == "</tool_response>";
}

absl::Status ReadAddedTokens(const Json& list, TokenizerStages& stages) {
  absl::flat_hash_set<TokenId> control_ids;
  for (const Json& entry : list) {
    std::string content(TextOf(Member(entry, "content")));
    if (content.empty()) continue;
    ASSIGN_OR_RETURN(const TokenId id, IdOf(Member(entry, "id")));
    const bool special = Flag(entry, "special");
    const bool normalized = Flag(entry, "normalized", !special);
    stages.added_ids[content] = id;
    const bool control = special || LooksLikeControlToken(content);
    if (control) control_ids.insert(id);
    if (normalized) content = Normalize(stages.normalizer, content);
    AddedTokens& tokens = normalized ? stages.normalized_tokens : stages.raw_tokens;
    tokens.Add(content, {.id = id,
                         .control = control,
                         .single_word = Flag(entry, "single_word"),
                         .lstrip = Flag(entry, "lstrip"),
                         .rstrip = Flag(entry, "rstrip")});
    SetToken(id, content, special, stages);
  }
  // Or plain text could reach such a token by way of the vocabulary.
  stages.model.Withhold(std::move(control_ids));
  return absl::OkStatus();
}

absl::StatusOr<SplitStep> ReadSplit(const Json& step) {
  const std::string_view behavior = TextOf(Member(step, "behavior"));
  const bool only_matches = behavior == "Removed" && Flag(step, "invert");
  if (behavior != "Isolated" && !only_matches) return Unsupported("Split behavior", behavior);
  const Json& pattern = Member(Member(step, "pattern"), "Regex");
  if (!pattern.is_string()) return Unsupported("Split pattern", "String");
  ASSIGN_OR_RETURN(Regex regex, Regex::Compile(TextOf(pattern)));
  return SplitStep{.pattern = std::move(regex), .keep_gaps = !only_matches};
}

absl::StatusOr<MetaspaceStep> ReadMetaspace(const Json& step) {
  using enum MetaspaceStep::Prepend;
  MetaspaceStep metaspace = {.split = Flag(step, "split", true)};
  ASSIGN_OR_RETURN(metaspace.mark, OneCharacter(step, "replacement"));
  const std::string_view scheme = TextOf(Member(step, "prepend_scheme"));
  if (scheme == "never" || !Flag(step, "add_prefix_space", true)) {
    metaspace.prepend = kNever;
  } else if (scheme == "first") {
    metaspace.prepend = kAtStartOfText;
  } else if (!scheme.empty() && scheme != "always") {
    return Unsupported("prepend_scheme", scheme);
  }
  return metaspace;
}

absl::Status ReadPreTokenizerStep(const Json& step, PreTokenizer& steps) {
  const std::string_view type = TypeOf(step);
  if (type == "Split") {
    ASSIGN_OR_RETURN(SplitStep split, ReadSplit(step));
    steps.emplace_back(std::move(split));
  } else if (type == "Digits") {
    steps.emplace_back(DigitsStep{.individual = Flag(step, "individual_digits")});
  } else if (type == "ByteLevel") {
    if (Flag(step, "add_prefix_space", true)) steps.emplace_back(PrefixSpaceStep{});
    if (Flag(step, "use_regex", true)) {
      steps.emplace_back(SplitStep{Regex::CompileOrDie(kGpt2Pattern)});
    }
    steps.emplace_back(ByteLevelStep{});
  } else if (type == "Metaspace") {
    ASSIGN_OR_RETURN(MetaspaceStep metaspace, ReadMetaspace(step));
    if (metaspace.prepend == MetaspaceStep::Prepend::kAtStartOfText && !steps.empty()) {
      return Unsupported("after another step, prepend_scheme", "first");
    }
    steps.emplace_back(std::move(metaspace));
  } else {
    return Unsupported("type", type);
  }
  return absl::OkStatus();
}

absl::Status ReadPreTokenizer(const Json& section, TokenizerStages& stages) {
  ASSIGN_OR_RETURN(const auto steps, StepsOf(section, "pretokenizers"));
  for (const Json* step : steps) RETURN_IF_ERROR(ReadPreTokenizerStep(*step, stages.pre_tokenizer));
  return absl::OkStatus();
}

// Only the template for a single text matters.
absl::Status ReadTemplate(const Json& step, TokenizerStages& stages) {
  std::vector<TokenId> prefix;
  int texts = 0;
  for (const Json& piece : Member(step, "single")) {
    if (piece.contains("Sequence")) {
      ++texts;
      continue;
    }
    const std::string_view name = TextOf(Member(Member(piece, "SpecialToken"), "id"));
    const Json& ids = Member(Member(Member(step, "special_tokens"), name), "ids");
    if (!ids.is_array()) return absl::InvalidArgumentError(absl::StrCat("no ids for ", name));
    for (const Json& value : ids) {
      ASSIGN_OR_RETURN(const TokenId id, IdOf(value));
      if (id >= stages.tokens.size()) {
        return absl::InvalidArgumentError(absl::StrCat("the id of ", name, " belongs to no token"));
      }
      (texts == 0 ? prefix : stages.suffix).push_back(id);
    }
  }
  if (texts != 1) return absl::InvalidArgumentError("\"single\" must hold the text once");
  stages.prefix.insert(stages.prefix.begin(), prefix.begin(), prefix.end());
  return absl::OkStatus();
}

absl::Status ReadPostProcessor(const Json& section, TokenizerStages& stages) {
  ASSIGN_OR_RETURN(const auto steps, StepsOf(section, "processors"));
  for (const Json* step : steps) {
    if (TypeOf(*step) == "ByteLevel") continue;  // Changes offsets alone.
    if (TypeOf(*step) != "TemplateProcessing") return Unsupported("type", TypeOf(*step));
    RETURN_IF_ERROR(ReadTemplate(*step, stages));
  }
  return absl::OkStatus();
}

// SentencePiece's decoder is some of Replace, ByteFallback, Fuse and Strip, in that order.
absl::StatusOr<Decoder> ReadDecoderSteps(std::span<const Json* const> steps) {
  const auto take = [&](std::string_view type) -> const Json* {
    if (steps.empty() || TypeOf(*steps[0]) != type) return nullptr;
    return std::exchange(steps, steps.subspan(1))[0];
  };
  if (steps.empty()) return Unsupported("type", "");
  Decoder decoder;
  if (take("ByteLevel") != nullptr) {
    decoder.byte_level = true;
  } else if (const Json* step = take("Metaspace")) {
    ASSIGN_OR_RETURN(const MetaspaceStep metaspace, ReadMetaspace(*step));
    decoder.space_mark = metaspace.mark;
    if (metaspace.prepend != MetaspaceStep::Prepend::kNever) {
      decoder.first_spaces = Decoder::FirstSpaces::kDropped;
    }
  } else {
    if (const Json* first = take("Replace")) {
      ASSIGN_OR_RETURN(const ReplaceStep replace, ReadReplace(*first));
      if (replace.to != " ") return Unsupported("Replace content", replace.to);
      decoder.space_mark = replace.from;
    }
    decoder.byte_fallback = take("ByteFallback") != nullptr;
    if (const Json* strip = take("Fuse") != nullptr ? take("Strip") : nullptr) {
      if (TextOf(Member(*strip, "content")) != " " || Member(*strip, "start") != 1 ||
          Member(*strip, "stop") != 0) {
        return absl::UnimplementedError("Strip must take one leading space");
      }
      decoder.first_spaces = Decoder::FirstSpaces::kLeadingOneDropped;
    }
  }
  if (!steps.empty()) return Unsupported("type", TypeOf(*steps[0]));
  return decoder;
}

absl::Status ReadDecoder(const Json& section, TokenizerStages& stages) {
  ASSIGN_OR_RETURN(const auto steps, StepsOf(section, "decoders"));
  ASSIGN_OR_RETURN(stages.decoder, ReadDecoderSteps(steps));
  const auto respells = [](const auto& step) {
    return std::holds_alternative<ByteLevelStep>(step);
  };
  if (std::ranges::count_if(stages.pre_tokenizer, respells) !=
      (stages.decoder.byte_level ? 1 : 0)) {
    return absl::UnimplementedError(
        "ByteLevel goes with exactly one ByteLevel step in pre_tokenizer");
  }
  for (auto& token : stages.tokens) token.bytes = stages.decoder.BytesOf(token.bytes);
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<TokenizerStages> ReadTokenizerJson(const Json& file, std::string_view source) {
  // Each reader may use what the earlier ones found.
  constexpr std::pair<const char*, absl::Status (*)(const Json&, TokenizerStages&)> kSections[] = {
      {"model", ReadModel},
      {"normalizer", ReadNormalizer},
      {"added_tokens", ReadAddedTokens},
      {"pre_tokenizer", ReadPreTokenizer},
      {"post_processor", ReadPostProcessor},
      {"decoder", ReadDecoder},
  };
  TokenizerStages stages;
  for (const auto& [name, read] : kSections) {
    RETURN_IF_ERROR(Annotate(read(Member(file, name), stages), absl::StrCat(source, ": ", name)));
  }
  return stages;
}

}  // namespace baton
