#include "tests/scenario.h"

#include <filesystem>
#include <fstream>
#include <nlohmann/json.hpp>
#include <utility>

#include "absl/base/no_destructor.h"
#include "base/testing.h"
#include "tests/fixtures/fixtures.h"

namespace baton {

ClusterOptions Tiny() { return {.model = FixturePath("llama")}; }

std::string EditedModel(const TempFolder& folder, const std::string& field, int value) {
  for (const auto& entry : std::filesystem::directory_iterator(FixturePath("llama"))) {
    if (entry.is_regular_file()) {
      std::filesystem::copy_file(entry.path(), folder / entry.path().filename().string());
    }
  }
  nlohmann::json config = nlohmann::json::parse(std::ifstream(folder / "config.json"));
  config.at(field) = value;
  folder.Write("config.json", config.dump());
  return folder.path();
}

std::string LongContextModel(const TempFolder& folder) {
  return EditedModel(folder, "max_position_embeddings", 1 << 16);
}

const std::vector<v1::GenerateRequest>& OpenStreams::LongRequests() {
  static const absl::NoDestructor requests([] {
    std::vector<v1::GenerateRequest> made(8);
    for (int i = 0; i < 8; ++i) made[i] = MixedRequest(i, 20 + 9 * i, 1000);
    return made;
  }());
  return *requests;
}

const std::vector<Answer>& OpenStreams::LongReference() {
  static const absl::NoDestructor answers(Reference(Tiny(), LongRequests()).value());
  return *answers;
}

OpenStreams::OpenStreams(const TestServer& router, const std::vector<v1::GenerateRequest>& requests)
    : answers_(requests.size()) {
  threads_.reserve(requests.size());
  for (size_t i = 0; i < requests.size(); ++i) {
    threads_.emplace_back([this, &router, i, request = requests[i]] {
      bool begun = false;
      answers_[i] = Generate(router, request, [&](const v1::GenerateResponse& /*response*/) {
        if (!std::exchange(begun, true)) ++begun_;
        return !hang_up_;
      });
      if (!begun) ++begun_;
    });
  }
}

void OpenStreams::WaitForTokens() const {
  EXPECT_TRUE(Eventually([&] { return begun_ == answers_.size(); }));
}

std::vector<Answer> OpenStreams::Finish() {
  threads_.clear();
  return answers_;
}

int Migrations(const std::vector<Answer>& answers) {
  int sum = 0;
  for (const Answer& answer : answers) sum += answer.last.metrics().migrations();
  return sum;
}

void ExpectHandoffsResume(const TestServer& router, const v1::GenerateRequest& request,
                          const Answer& reference) {
  EXPECT_TRUE(Eventually([&] {
    const Answer answer = Generate(router, request);
    ExpectSameBits(answer, reference);
    return answer.last.metrics().has_transfer() || testing::Test::HasFailure();
  }));
}

}  // namespace baton
