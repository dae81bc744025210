#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <string>
#include <thread>
#include <vector>

#include "base/files/file.h"
#include "base/files/temp_folder.h"
#include "base/testing.h"
#include "checkpoint/hub/mock_hub.h"
#include "checkpoint/hub/progress.h"
#include "checkpoint/hub/settings.h"
#include "checkpoint/hub/snapshot.h"

namespace baton {
namespace {

using enum absl::StatusCode;

constexpr char kSmall[] = "config.json";
constexpr char kLarge[] = "model.safetensors";

class HubTest : public testing::Test {
 protected:
  HubTest() {
    hub_.files[kSmall] = "hello\n";
    for (int i = 0; i < 20000; ++i) absl::StrAppend(&hub_.files[kLarge], 10000 + i);
  }

  absl::StatusOr<HubSnapshot> Resolve(const std::string& revision = "main") const {
    return HubSnapshot::Resolve(settings_, MockHub::kModel, revision);
  }

  // Fails unless the snapshot ends up with the hub's content.
  absl::Status Fetch(const std::string& file, const std::string& revision = "main") const {
    ASSIGN_OR_RETURN(const HubSnapshot snapshot, Resolve(revision));
    RETURN_IF_ERROR(snapshot.Fetch(file));
    ASSIGN_OR_RETURN(const std::string content, ReadFile(snapshot.folder() + "/" + file));
    return content == hub_.files.at(file) ? absl::OkStatus() : absl::InternalError("wrong content");
  }

  int Downloads(const std::string& file) const { return hub_.Count("GET /content/" + file); }
  std::string LargeBlob() const { return repo_ + "blobs/" + hub_.HashOf(kLarge); }

  MockHub hub_;
  TempFolder cache_;
  const std::string repo_ = "models--acme--tiny/";
  HubSettings settings_ = {.endpoint = hub_.endpoint(), .cache = cache_.path(), .retry_pause = {}};
};

TEST_F(HubTest, WritesTheStandardCacheLayoutWithOrWithoutAnnouncedHashes) {
  for (const bool mirror : {false, true}) {
    std::filesystem::remove_all(cache_ / repo_);
    hub_.is_mirror = mirror;
    ASSERT_OK(Fetch(kSmall));
    EXPECT_EQ(ReadFile(cache_ / (repo_ + "refs/main")).value_or(""), hub_.commit);
    // The name is what `echo hello | git hash-object --stdin` prints.
    EXPECT_EQ(
        std::filesystem::read_symlink(cache_ / (repo_ + "snapshots/" + hub_.commit + "/" + kSmall)),
        "../../blobs/ce013625030ba8dba906f756967f9e9ca394464a");
  }
}

TEST_F(HubTest, ANewCommitReusesUnchangedBlobs) {
  ASSERT_OK(Fetch(kLarge));
  ASSERT_OK(Fetch(kSmall));
  hub_.commit = std::string(40, 'b');
  hub_.files[kSmall] = "changed";
  EXPECT_OK(Fetch(kLarge));
  EXPECT_OK(Fetch(kSmall));
  EXPECT_EQ(Downloads(kLarge), 1);
  EXPECT_EQ(ReadFile(cache_ / (repo_ + "refs/main")).value_or(""), hub_.commit);
}

TEST_F(HubTest, ManyStartingAtOnceDownloadOnce) {
  std::vector<std::jthread> threads(8);
  for (std::jthread& thread : threads) thread = std::jthread([&] { EXPECT_OK(Fetch(kLarge)); });
  threads.clear();
  EXPECT_EQ(Downloads(kLarge), 1);
}

TEST_F(HubTest, ResumesAfterABrokenConnectionAndInALaterRun) {
  hub_.cut_bodies = 4;
  EXPECT_THAT(Fetch(kLarge), IsError(kUnavailable, kLarge));
  EXPECT_OK(Fetch(kLarge));
  EXPECT_EQ(hub_.Count("GET /content", "Range: bytes=50000-"), 1);
  EXPECT_EQ(hub_.Count("GET /content", "Range: bytes=93750-"), 1);
}

TEST_F(HubTest, StartsOverIfTheServerCannotResume) {
  hub_.cut_bodies = 1;
  hub_.honours_ranges = false;
  EXPECT_OK(Fetch(kLarge));
}

TEST_F(HubTest, StartsOverIfThePartialFileIsWrong) {
  for (const size_t size : {10, 100000, 200000}) {
    std::filesystem::remove_all(cache_ / repo_);
    cache_.Write(LargeBlob() + ".incomplete", std::string(size, 'x'));
    EXPECT_OK(Fetch(kLarge)) << size;
  }
}

TEST_F(HubTest, CorruptContentNeverEntersTheCache) {
  for (const std::string file : {kSmall, kLarge}) {
    hub_.corrupt_bodies = 4;
    EXPECT_THAT(Fetch(file), IsError(kDataLoss, file));
    EXPECT_TRUE(std::filesystem::is_empty(cache_ / (repo_ + "blobs")));
  }
}

TEST_F(HubTest, OutlastsABusyHub) {
  hub_.busy_replies = 3;
  EXPECT_OK(Fetch(kSmall));
}

TEST_F(HubTest, FallsBackToTheCacheWhenTheHubFails) {
  ASSERT_OK(Fetch(kSmall, "refs/pr/1"));
  hub_.busy_replies = 100;
  EXPECT_OK(Fetch(kSmall, "refs/pr/1"));
  EXPECT_THAT(Fetch(kSmall, "main"), IsError(kUnavailable, "503"));

  const LoopbackServer hangs_up([](const std::string&) { return ""; });
  settings_.endpoint = hangs_up.url();
  EXPECT_OK(Fetch(kSmall, hub_.commit));
  EXPECT_THAT(Fetch(kLarge, hub_.commit), IsError(kUnavailable, "connection to"));
}

TEST_F(HubTest, OfflineSendsNoRequest) {
  ASSERT_OK(Fetch(kSmall));
  const int requests = hub_.Count("");
  settings_.offline = true;
  EXPECT_OK(Fetch(kSmall));
  EXPECT_THAT(Fetch(kLarge), IsError(kFailedPrecondition, "HF_HUB_OFFLINE"));
  EXPECT_THAT(Resolve("v2"), IsError(kFailedPrecondition, "HF_HUB_OFFLINE"));
  EXPECT_EQ(hub_.Count(""), requests);
}

TEST_F(HubTest, TheTokenGoesToTheHubAlone) {
  settings_.token = "hf_secret";
  ASSERT_OK(Fetch(kSmall));
  ASSERT_OK(Fetch(kLarge));
  const std::string host = hub_.endpoint().substr(sizeof "http://" - 1) + "\r\n";
  EXPECT_EQ(hub_.Count(host, "Authorization: Bearer hf_secret\r\n"), hub_.Count(host));
  EXPECT_EQ(Downloads(kLarge), 1);
  EXPECT_EQ(hub_.Count("/content/model.safetensors", "hf_secret"), 0);
}

TEST_F(HubTest, RefusalsSayWhatToDo) {
  EXPECT_THAT(HubSnapshot::Resolve(settings_, "acme/typo", "main"),
              IsError(kNotFound, "no model acme/typo: check the name"));
  EXPECT_THAT(Resolve("v2"), IsError(kNotFound, "no revision \"v2\""));
  hub_.refused_file = kSmall;
  EXPECT_THAT(Fetch(kSmall), IsError(kPermissionDenied, "is gated: accept its terms"));
  EXPECT_THAT(Fetch(kSmall), IsError(kPermissionDenied, "set HF_TOKEN"));
  EXPECT_TRUE(std::filesystem::is_empty(cache_.path()));
  settings_.cache = cache_.Write("file", "x");
  EXPECT_THAT(Fetch(kLarge), IsError(kFailedPrecondition, "HF_HUB_CACHE"));
}

TEST_F(HubTest, NoNameLeadsOutOfTheCache) {
  hub_.files["../../../escape"] = "x";
  EXPECT_THAT(Fetch("../../../escape"), IsError(kInvalidArgument, "file name"));
  EXPECT_THAT(Resolve("../../escape"), IsError(kInvalidArgument, "revision"));
  EXPECT_THAT(HubSnapshot::Resolve(settings_, "../escape", "main"),
              IsError(kInvalidArgument, "model name"));
  hub_.commit = "../../escape";
  EXPECT_THAT(Resolve(), IsError(kUnavailable, "does not answer like a Hugging Face hub"));
  EXPECT_TRUE(std::filesystem::is_empty(cache_.path()));
}

TEST(HubSettings, FollowTheEnvironmentInOrderOfPrecedence) {
  const TempFolder home;
  for (const char* name :
       {"HF_HOME", "HF_ENDPOINT", "HF_TOKEN", "HF_HUB_CACHE", "XDG_CACHE_HOME"}) {
    unsetenv(name);
  }
  setenv("HOME", home.path().c_str(), 1);
  home.Write("hf/token", "from_file\r\n");
  HubSettings settings = HubSettings::FromEnvironment();
  EXPECT_EQ(settings.endpoint, "https://huggingface.co");
  EXPECT_EQ(settings.cache, home / ".cache/huggingface/hub");
  EXPECT_EQ(settings.token, "");

  setenv("HF_HOME", "~/hf", 1);
  setenv("HF_HUB_OFFLINE", "0", 1);
  settings = HubSettings::FromEnvironment();
  EXPECT_EQ(settings.cache, home / "hf/hub");
  EXPECT_EQ(settings.token, "from_file");
  EXPECT_FALSE(settings.offline);

  setenv("HF_HUB_CACHE", "/models", 1);
  setenv("HF_TOKEN", "from_variable", 1);
  setenv("HF_ENDPOINT", "https://mirror.example/hf/", 1);
  setenv("HF_HUB_OFFLINE", "True", 1);
  setenv("SSL_CERT_FILE", "/ca.pem", 1);
  settings = HubSettings::FromEnvironment();
  EXPECT_EQ(settings.cache, "/models");
  EXPECT_EQ(settings.token, "from_variable");
  EXPECT_EQ(settings.endpoint, "https://mirror.example/hf");
  EXPECT_TRUE(settings.offline);
  EXPECT_EQ(settings.ca_file, "/ca.pem");
}

TEST(Progress, WritesAFewLinesToTheLog) {
  testing::internal::CaptureStderr();
  {
    Progress progress(stderr, "w", 40'000'000);
    for (uint64_t done = 20'000'000; done <= 40'000'000; done += 1000) progress.Show(done);
  }
  EXPECT_THAT(testing::internal::GetCapturedStderr(),
              testing::ContainsRegex("] Downloading w:  50% of 40 MB\n"
                                     "[^\n]*] Downloading w:  75% of 40 MB\n"
                                     "[^\n]*] Downloading w: 100% of 40 MB\n$"));
}

}  // namespace
}  // namespace baton
