#include "checkpoint/checkpoint.h"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <filesystem>
#include <string>

#include "absl/strings/str_replace.h"
#include "base/files/file.h"
#include "base/files/temp_folder.h"
#include "base/testing.h"
#include "checkpoint/hub/mock_hub.h"
#include "tests/fixtures/fixtures.h"

namespace baton {
namespace {

using enum absl::StatusCode;

// The llama fixture, in a folder that a test may change and on a hub.
class CheckpointTest : public testing::Test {
 protected:
  CheckpointTest() {
    for (const auto& entry : std::filesystem::directory_iterator(FixturePath("llama"))) {
      const std::string content = ReadFile(entry.path()).value();
      folder_.Write(entry.path().filename(), content);
      hub_.files[entry.path().filename()] = content;
    }
    setenv("HF_ENDPOINT", hub_.endpoint().c_str(), 1);
    setenv("HF_HUB_CACHE", cache_.path().c_str(), 1);
    setenv("HF_HOME", cache_.path().c_str(), 1);
    unsetenv("HF_TOKEN");
    unsetenv("HF_HUB_OFFLINE");
  }

  void Edit(const std::string& file, std::string_view from, std::string_view to) {
    folder_.Write(file, absl::StrReplaceAll(ReadFile(folder_ / file).value(), {{from, to}}));
  }
  // What start-up makes of the folder.
  absl::Status OpenAll() {
    ASSIGN_OR_RETURN(const Checkpoint checkpoint, Checkpoint::Open({.model = folder_.path()}));
    return checkpoint.OpenWeights().status();
  }
  Checkpoint OpenFolder() { return Checkpoint::Open({.model = folder_.path()}).value(); }

  TempFolder folder_;
  TempFolder cache_;
  MockHub hub_;
};

TEST_F(CheckpointTest, DownloadsWeightsOnlyWhenAskedAndNoOtherFile) {
  ASSERT_OK_AND_ASSIGN(const Checkpoint checkpoint, Checkpoint::Open({.model = MockHub::kModel}));
  EXPECT_TRUE(FileExists(checkpoint.folder() + "/tokenizer_config.json"));
  EXPECT_EQ(hub_.Count("safetensors"), 0);
  EXPECT_EQ(checkpoint.ConfigDigest(), OpenFolder().ConfigDigest());
  EXPECT_EQ(checkpoint.TokenizerDigest(), OpenFolder().TokenizerDigest());

  ASSERT_OK_AND_ASSIGN(const auto weights, checkpoint.OpenWeights());
  EXPECT_OK(weights->Read("lm_head.weight", {499, 128}));
  EXPECT_EQ(weights->Digest(), OpenFolder().OpenWeights().value()->Digest());
  EXPECT_EQ(hub_.Count("golden.json"), 0);
}

TEST_F(CheckpointTest, OfflineErrorsSayWhyAFileIsNotFetched) {
  ASSERT_OK(Checkpoint::Open({.model = MockHub::kModel}));
  setenv("HF_HUB_OFFLINE", "1", 1);
  ASSERT_OK_AND_ASSIGN(const Checkpoint checkpoint, Checkpoint::Open({.model = MockHub::kModel}));
  EXPECT_THAT(checkpoint.OpenWeights(), IsError(kNotFound, "HF_HUB_OFFLINE"));
}

TEST_F(CheckpointTest, AnInterruptedDownloadDoesNotPassForAWholeModel) {
  hub_.refused_file = "tokenizer_config.json";
  EXPECT_THAT(Checkpoint::Open({.model = MockHub::kModel}), IsError(kPermissionDenied, "gated"));
  setenv("HF_HUB_OFFLINE", "1", 1);
  EXPECT_THAT(Checkpoint::Open({.model = MockHub::kModel}),
              IsError(kNotFound, "no config.json in the cache"));
}

TEST_F(CheckpointTest, ExplainsAModelThatIsNeitherFolderNorOnTheHub) {
  EXPECT_THAT(Checkpoint::Open({.model = folder_ / "typo"}), IsError(kNotFound, "no folder"));
  EXPECT_THAT(Checkpoint::Open({.model = ""}), IsError(kNotFound, "no folder"));
  EXPECT_THAT(Checkpoint::Open({.model = folder_ / "config.json"}),
              IsError(kInvalidArgument, "is a file"));
  EXPECT_THAT(Checkpoint::Open({.model = cache_.path()}), IsError(kNotFound, "config.json"));
  EXPECT_THAT(Checkpoint::Open({.model = folder_.path(), .revision = "v2"}),
              IsError(kInvalidArgument, "--revision"));
  EXPECT_EQ(hub_.Count(""), 0);

  const absl::Status both = Checkpoint::Open({.model = "models/typo"}).status();
  EXPECT_THAT(both, IsError(kNotFound, "no folder \"models/typo\""));
  EXPECT_THAT(both, IsError(kNotFound, "has no model models/typo"));
}

TEST_F(CheckpointTest, OnlyDummyWeightsDoWithoutATokenizer) {
  CheckpointSpec spec = {.model = FixturePath("llama-3.1-8b-shape")};
  EXPECT_THAT(Checkpoint::Open(spec), IsError(kNotFound, "tokenizer.json"));
  spec.dummy_weights = true;
  ASSERT_OK_AND_ASSIGN(const Checkpoint checkpoint, Checkpoint::Open(spec));
  EXPECT_FALSE(checkpoint.has_tokenizer());
  ASSERT_OK_AND_ASSIGN(const auto weights, checkpoint.OpenWeights());
  EXPECT_OK(weights->Read("model.norm.weight", {4096}));
  EXPECT_TRUE(Checkpoint::Open({.model = folder_.path(), .dummy_weights = true})->has_tokenizer());
}

TEST_F(CheckpointTest, DigestsFollowMeaningAndNotSpelling) {
  const Checkpoint before = OpenFolder();
  Edit("config.json", "500000.0", "5e5, \"comment\": 1");
  EXPECT_EQ(OpenFolder().ConfigDigest(), before.ConfigDigest());
  Edit("config.json", "\"factor\": 8.0", "\"factor\": 8.00001");
  EXPECT_NE(OpenFolder().ConfigDigest(), before.ConfigDigest());
  EXPECT_EQ(OpenFolder().TokenizerDigest(), before.TokenizerDigest());
  Edit("tokenizer.json", "im_end", "im_fin");
  EXPECT_NE(OpenFolder().TokenizerDigest(), before.TokenizerDigest());
}

TEST_F(CheckpointTest, RefusesAConfigThatLeavesOutWeights) {
  Edit("config.json", R"("num_hidden_layers": 2)", R"("num_hidden_layers": 1)");
  EXPECT_THAT(OpenFolder().OpenWeights(),
              IsError(kInvalidArgument, "config.json: num_hidden_layers"));
  Edit("config.json", R"("num_hidden_layers": 1)", R"("num_hidden_layers": 2)");
  for (const std::string fixture : {"qwen2", "qwen3"}) {
    folder_.Write("model.safetensors",
                  ReadFile(FixturePath(fixture + "/model.safetensors")).value());
    EXPECT_THAT(OpenFolder().OpenWeights(),
                IsError(kInvalidArgument, "config.json: architectures"));
  }
}

TEST_F(CheckpointTest, ATiedHeadThatIsStoredMustEqualTheEmbedding) {
  Edit("config.json", R"("tie_word_embeddings": false)", R"("tie_word_embeddings": true)");
  EXPECT_THAT(OpenAll(), IsError(kInvalidArgument, "config.json: tie_word_embeddings"));

  const auto weights = Checkpoint::Open({.model = FixturePath("llama")})->OpenWeights().value();
  const auto bytes = [&](const std::string& name) {
    const WeightArray array = weights->Read(name, {499, 128}).value();
    return std::string(reinterpret_cast<const char*>(array.data()), array.values.size_bytes());
  };
  Edit("model-00003-of-00003.safetensors", bytes("lm_head.weight"),
       bytes("model.embed_tokens.weight"));
  EXPECT_OK(OpenAll());
}

TEST_F(CheckpointTest, NamesEachDamagedFileWithItsRemedy) {
  for (const std::string file :
       {"config.json", "generation_config.json", "tokenizer.json", "model.safetensors.index.json",
        "model-00002-of-00003.safetensors"}) {
    const std::string& whole = hub_.files[file];
    std::vector<std::pair<std::string, const char*>> damages = {
        {"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n", "git lfs pull"},
        {"\n<!DOCTYPE html><html>", "download the raw file"},
        {"", "download it again"}};
    // Only the router parses tokenizer.json.
    if (file != "tokenizer.json") {
      damages.emplace_back(whole.substr(0, whole.size() / 2), "cut short");
      damages.emplace_back(whole.substr(0, whole.size() - 2), "cut short");
    }
    for (const auto& [content, remedy] : damages) {
      folder_.Write(file, content);
      EXPECT_THAT(OpenAll(), IsError(kInvalidArgument, file));
      EXPECT_THAT(OpenAll(), IsError(kInvalidArgument, remedy));
    }
    std::filesystem::remove(folder_ / file);
    if (file == "generation_config.json") {
      EXPECT_OK(OpenAll());
    } else {
      EXPECT_THAT(OpenAll(), IsError(kNotFound, file));
    }
    std::filesystem::create_symlink("../../blobs/gone", folder_ / file);
    EXPECT_THAT(OpenAll(), IsError(kNotFound, file + " is a broken link"));
    folder_.Write(file, whole);
  }
}

TEST_F(CheckpointTest, SaysWhatToDoWithAFolderInAnotherFormat) {
  const std::array<const char*, 3> cases[] = {
      {"tokenizer.json", "tokenizer.model", "AutoTokenizer"},
      {"config.json", "model.Q4_K_M.gguf", "GGUF"},
      {"config.json", "adapter_config.json", "LoRA"}};
  for (const auto& [missing, present, remedy] : cases) {
    std::filesystem::remove(folder_ / missing);
    folder_.Write(present, "x");
    EXPECT_THAT(OpenAll(), IsError(kNotFound, remedy));
  }
}

TEST_F(CheckpointTest, AByteOrderMarkAndCrlfChangeNothing) {
  const Checkpoint before = OpenFolder();
  const std::string weights = before.OpenWeights().value()->Digest();
  for (const auto& [file, content] : hub_.files) {
    if (!file.ends_with(".json")) continue;
    folder_.Write(file, "\uFEFF" + absl::StrReplaceAll(content, {{"\n", "\r\n"}}));
  }
  EXPECT_EQ(OpenFolder().ConfigDigest(), before.ConfigDigest());
  EXPECT_EQ(OpenFolder().TokenizerDigest(), before.TokenizerDigest());
  EXPECT_EQ(OpenFolder().OpenWeights().value()->Digest(), weights);
}

TEST_F(CheckpointTest, TheTensorsAndNotTheConfigSayWhatTypeTheyAre) {
  const auto norm = [&] {
    const WeightArray array = *OpenFolder().OpenWeights().value()->Read("model.norm.weight", {128});
    std::vector<float> values(array.values.size());
    std::ranges::transform(array.values, values.begin(), [](Bf16 value) { return ToFloat(value); });
    return std::pair(OpenFolder().ConfigDigest(), values);
  };
  const auto with_neither = norm();
  for (const char* field : {R"("torch_dtype": "bfloat16",)", R"("dtype": "bfloat16",)",
                            R"("torch_dtype": "float16",)"}) {
    folder_.Write("config.json", absl::StrCat("{", field, hub_.files["config.json"].substr(1)));
    EXPECT_EQ(norm(), with_neither) << field;
  }
}

TEST_F(CheckpointTest, OpensEitherFolderOfAModelInTheHubsCache) {
  ASSERT_OK_AND_ASSIGN(const Checkpoint fetched, Checkpoint::Open({.model = MockHub::kModel}));
  ASSERT_OK(fetched.OpenWeights());
  const std::filesystem::path snapshot = fetched.folder();
  const std::string repo = snapshot.parent_path().parent_path();
  const auto found = [](const CheckpointSpec& spec) -> absl::StatusOr<std::string> {
    ASSIGN_OR_RETURN(const Checkpoint checkpoint, Checkpoint::Open(spec));
    RETURN_IF_ERROR(checkpoint.OpenWeights().status());
    return checkpoint.folder();
  };
  const int requests = hub_.Count("");
  const std::string older = repo + "/snapshots/" + std::string(40, '0');
  std::filesystem::create_directory(older);
  EXPECT_EQ(found({.model = snapshot}).value(), snapshot);
  EXPECT_EQ(found({.model = repo}).value(), snapshot);
  EXPECT_EQ(found({.model = repo, .revision = snapshot.filename()}).value(), snapshot);
  EXPECT_THAT(found({.model = repo, .revision = "v2"}), IsError(kNotFound, "revision \"v2\""));

  std::filesystem::remove(repo + "/refs/main");
  EXPECT_THAT(found({.model = repo}), IsError(kNotFound, "one of the folders in its snapshots/"));
  std::filesystem::remove(older);
  EXPECT_EQ(found({.model = repo}).value(), snapshot);
  EXPECT_EQ(hub_.Count(""), requests);
}

TEST_F(CheckpointTest, DownloadsEveryPlaceThatHoldsAChatTemplate) {
  const char* files[] = {"chat_template.jinja", "chat_template.json",
                         "additional_chat_templates/tool_use.jinja"};
  for (const char* file : files) hub_.files[file] = file;
  ASSERT_OK_AND_ASSIGN(const Checkpoint checkpoint, Checkpoint::Open({.model = MockHub::kModel}));
  for (const char* file : files) {
    EXPECT_EQ(ReadFile(checkpoint.folder() + "/" + file).value_or("missing"), file);
  }
}

TEST_F(CheckpointTest, RefusesABrokenLinkEvenToAnOptionalFile) {
  std::filesystem::create_symlink("../../blobs/gone", folder_ / "chat_template.jinja");
  EXPECT_THAT(Checkpoint::Open({.model = folder_.path()}),
              IsError(kNotFound, "chat_template.jinja is a broken link"));
}

}  // namespace
}  // namespace baton
