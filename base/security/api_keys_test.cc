#include "base/security/api_keys.h"

#include "base/files/temp_folder.h"
#include "base/testing.h"

namespace baton {
namespace {

TEST(ApiKeys, TakeOnlyAWholeKeyAsABearerToken) {
  ASSERT_OK_AND_ASSIGN(const auto keys, ApiKeys::Load({.keys = {"one", "two"}}));
  for (const char* header : {"Bearer one", "bearer two", "Bearer   one "}) {
    EXPECT_OK(keys->Check(header)) << header;
  }
  for (const char* header : {"", "one", "Bearer", "Bearer ", "Bearerone", "Basic one", "Bearer on",
                             "Bearer ones", "Bearer One", "Bearer one two"}) {
    EXPECT_THAT(keys->Check(header), IsError(absl::StatusCode::kUnauthenticated, "API key"))
        << header;
  }
}

TEST(ApiKeys, AFileHasOneOnEachLine) {
  const TempFolder folder;
  const KeySource source = {.file = folder.Write("keys", "\xEF\xBB\xBFone\r\n\r\n#old\r\n two ")};
  ASSERT_OK_AND_ASSIGN(const auto keys, ApiKeys::Load(source));
  EXPECT_OK(keys->Check("Bearer one"));
  EXPECT_OK(keys->Check("Bearer two"));
  EXPECT_FALSE(keys->Check("Bearer #old").ok());
  EXPECT_FALSE(keys->Check("Bearer ").ok());
  EXPECT_EQ(FirstKey(source).value(), "one");
}

TEST(ApiKeys, AFileWithoutKeysIsAnErrorAndNoOpenDoor) {
  const TempFolder folder;
  EXPECT_THAT(ApiKeys::Load({.file = folder / "none"}),
              IsError(absl::StatusCode::kNotFound, "--api-key-file: cannot read"));
  for (const char* text : {"", "\n", "# none\n"}) {
    EXPECT_THAT(ApiKeys::Load({.file = folder.Write("keys", text)}),
                IsError(absl::StatusCode::kInvalidArgument, "holds no key"));
  }
}

}  // namespace
}  // namespace baton
