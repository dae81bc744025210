#include <cmath>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "base/files/temp_folder.h"
#include "base/testing.h"
#include "checkpoint/dummy_weights.h"
#include "checkpoint/quantize.h"
#include "checkpoint/stored_weights.h"

namespace baton {
namespace {

using testing::ElementsAre;
using enum absl::StatusCode;

template <typename T>
std::string Bytes(const std::vector<T>& values) {
  return {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(T)};
}

// The data starts `skew` bytes past a multiple of 8.
std::string Safetensors(const std::string& entries, const std::string& data, int skew = 0) {
  std::string header = "{" + entries + "}";
  header.resize((header.size() + 7) / 8 * 8 + skew, ' ');
  return Bytes<uint64_t>({header.size()}) + header + data;
}

std::string Entry(const std::string& name, const std::string& dtype, const std::string& shape,
                  const std::string& offsets) {
  return absl::StrCat("\"", name, R"(": {"dtype": ")", dtype, R"(", "shape": [)", shape,
                      R"(], "data_offsets": [)", offsets, "]}");
}

std::vector<float> Floats(const absl::StatusOr<WeightArray>& array) {
  EXPECT_OK(array);
  std::vector<float> floats;
  if (!array.ok()) return floats;
  for (const Bf16 value : array->values) floats.push_back(ToFloat(value));
  return floats;
}

class StoredWeightsTest : public testing::Test {
 protected:
  absl::StatusOr<std::unique_ptr<Weights>> Open() {
    return OpenStoredWeights(folder_.path(), [](const std::string&) { return absl::OkStatus(); });
  }
  absl::StatusOr<std::unique_ptr<Weights>> OpenSingle(const std::string& content) {
    folder_.Write("model.safetensors", content);
    return Open();
  }
  // Its values are [[1, -2], [3, 448]].
  absl::StatusOr<Fp8Array> ReadFp8With(const std::string& dtype, const std::string& shape,
                                       const std::string& scales) {
    const std::string entries =
        Entry("w", "F8_E4M3", "2, 2", "0, 4") + "," +
        Entry("w_scale", dtype, shape, absl::StrCat("4, ", 4 + scales.size()));
    ASSIGN_OR_RETURN(const auto weights,
                     OpenSingle(Safetensors(entries, "\x38\xc0\x44\x7e" + scales, 1)));
    EXPECT_TRUE(weights->IsFp8("w") && !weights->IsFp8("w_scale") && !weights->IsFp8("v"));
    return weights->ReadFp8("w", {2, 2}, {0, 2, 0, 2});
  }
  void WriteShards() {
    folder_.Write("model.safetensors.index.json", R"({"weight_map": {"a": "one", "b": "two"}})");
    folder_.Write("one", Safetensors(Entry("a", "BF16", "1", "0, 2"), "aa"));
    folder_.Write("two", Safetensors(Entry("b", "BF16", "1", "0, 2"), "bb"));
  }

  TempFolder folder_;
};

TEST_F(StoredWeightsTest, Bf16OutlivesItsWeightsAtAnyAlignment) {
  for (const int skew : {0, 1}) {
    const std::string data = Bytes<Bf16>({ToBf16(1.5F), ToBf16(-2)});
    ASSERT_OK_AND_ASSIGN(auto weights,
                         OpenSingle(Safetensors(Entry("w", "BF16", "1, 2", "0, 4"), data, skew)));
    ASSERT_OK_AND_ASSIGN(const WeightArray array, weights->Read("w", {1, 2}));
    weights.reset();
    EXPECT_EQ(reinterpret_cast<uintptr_t>(array.data()) % alignof(Bf16), 0);
    EXPECT_THAT(Floats(array), ElementsAre(1.5F, -2));
  }
}

TEST_F(StoredWeightsTest, RoundsF16AndF32ToNearest) {
  const std::string entries =
      Entry("h", "F16", "5", "0, 10") + "," + Entry("f", "F32", "2", "10, 18");
  const std::string data =
      Bytes<uint16_t>({0xc100, 0x0001, 0x7bff, 0x7c00, 0}) + Bytes<float>({1.003F, 1.005F});
  ASSERT_OK_AND_ASSIGN(const auto weights, OpenSingle(Safetensors(entries, data)));
  EXPECT_THAT(Floats(weights->Read("h", {5})), ElementsAre(-2.5F, 0x1p-24F, 65536, INFINITY, 0));
  EXPECT_THAT(Floats(weights->Read("f", {2})), ElementsAre(1, 1.0078125F));
}

TEST_F(StoredWeightsTest, ReadErrorsNameTheTensorAndTheFile) {
  ASSERT_OK_AND_ASSIGN(const auto weights,
                       OpenSingle(Safetensors(Entry("w", "I8", "1, 2", "0, 2"), "xx")));
  EXPECT_THAT(weights->Read("v", {1, 2}), IsError(kNotFound, "model.safetensors has no tensor v"));
  EXPECT_THAT(weights->Read("w", {2, 1}),
              IsError(kInvalidArgument, "model.safetensors: tensor w has shape [1, 2]"));
  EXPECT_THAT(weights->Read("w", {1, 2}), IsError(kInvalidArgument, "tensor w is I8"));
}

TEST_F(StoredWeightsTest, Fp8HasOneScaleOrOneForEachRow) {
  const auto read = [&](const char* dtype, const char* shape, const std::string& scales) {
    return Floats(Dequantize(ReadFp8With(dtype, shape, scales).value()));
  };
  EXPECT_THAT(read("F32", "", Bytes<float>({0.5F})), ElementsAre(0.5F, -1, 1.5F, 224));
  EXPECT_THAT(read("F16", "1", Bytes<uint16_t>({0x4000})), ElementsAre(2, -4, 6, 896));
  EXPECT_THAT(read("F32", "2", Bytes<float>({0, 2})), ElementsAre(0, 0, 6, 896));
  EXPECT_THAT(read("BF16", "2, 1", Bytes<Bf16>({ToBf16(4), ToBf16(1)})),
              ElementsAre(4, -8, 3, 448));
}

TEST_F(StoredWeightsTest, RefusesOtherScalesByName) {
  EXPECT_THAT(ReadFp8With("F32", "1, 2", Bytes<float>({1, 1})),
              IsError(kInvalidArgument, "w_scale has shape [1, 2]"));
  EXPECT_THAT(ReadFp8With("U8", "1", "x"), IsError(kInvalidArgument, "w_scale is U8"));
  for (const float scale : {-1.0F, INFINITY, NAN}) {
    EXPECT_THAT(ReadFp8With("F32", "2", Bytes<float>({1, scale})),
                IsError(kInvalidArgument, "w_scale holds the scale"));
  }
  ASSERT_OK_AND_ASSIGN(const auto bare,
                       OpenSingle(Safetensors(Entry("w", "F8_E4M3", "1, 2", "0, 2"), "xx")));
  EXPECT_THAT(bare->ReadFp8("w", {1, 2}, {0, 1, 0, 2}), IsError(kNotFound, "no tensor w_scale"));
}

TEST(Quantize, ScalesEachRowByItsOwnLargestValue) {
  std::vector<Bf16> values;
  for (const float value : {-896.0F, 35.0F, 0.0F, 0.0F, 0.4375F, -0x1p-19F})
    values.push_back(ToBf16(value));
  const Fp8Array quantized = Quantize({values}, 3);
  EXPECT_THAT(quantized.scales, ElementsAre(2, testing::Gt(0), 0x1p-10F));
  EXPECT_THAT(Floats(Dequantize(quantized)), ElementsAre(-896, 36, 0, 0, 0.4375F, -0x1p-19F));
}

TEST_F(StoredWeightsTest, RefusesADamagedFileByName) {
  const auto with = [](const std::string& entries) { return Safetensors(entries, "12345678"); };
  const std::pair<std::string, const char*> cases[] = {
      {"abc", "cut short"},
      {Bytes<uint64_t>({1000}) + "{}", "cut short"},
      {Bytes<uint64_t>({~uint64_t{0}}) + "{}", "not a safetensors file"},
      {"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"},
      {with("w"), "not valid JSON"},
      {with(R"("w": 3)"), "unknown dtype"},
      {with(Entry("w", "BF16", "8", "0, 16")), "cut short"},
      {with(Entry("w", "BF16", "2", "0, 6")), "do not fit"},
      {with(Entry("w", "BF16", "2", "4, 0")), "do not fit"},
      {with(Entry("w", "BF16", "2", "4")), "do not fit"},
      {with(Entry("w", "BF16", "4294967296, 4294967296", "0, 0")), "do not fit"},
      {with(Entry("w", "BF16", "2", "-4, 0")), "data_offsets must be"},
      {with(Entry("w", "BF16", "2", "18446744073709551612, 0")), "data_offsets must be"},
      {with(Entry("w", "BF16", "-1, -2", "0, 4")), "shape must be"},
      {with(Entry("a", "BF16", "2", "0, 4") + "," + Entry("b", "BF16", "2", "2, 6")), "overlap"},
  };
  for (const auto& [content, message] : cases) {
    const absl::Status status = OpenSingle(content).status();
    EXPECT_THAT(status, IsError(kInvalidArgument, message));
    EXPECT_THAT(status, IsError(kInvalidArgument, "model.safetensors"));
  }
}

TEST_F(StoredWeightsTest, NamesAShardThatIsMissingOrLacksItsTensor) {
  EXPECT_THAT(Open(), IsError(kNotFound, "reads only safetensors"));
  WriteShards();
  folder_.Write("two", Safetensors(Entry("c", "BF16", "1", "0, 2"), "cc"));
  EXPECT_THAT(Open(), IsError(kNotFound, "/two has no tensor b"));
  std::filesystem::remove(folder_ / "two");
  EXPECT_THAT(Open(), IsError(kNotFound, "/two is missing"));
}

TEST_F(StoredWeightsTest, AnIndexCannotNameAFileOutsideTheFolder) {
  for (const std::string& file : {std::string("../one"), std::string("a/../../b"), folder_ / "x"}) {
    folder_.Write("model.safetensors.index.json", R"({"weight_map": {"a": ")" + file + "\"}}");
    EXPECT_THAT(Open(), IsError(kInvalidArgument, "inside the folder"));
  }
}

TEST_F(StoredWeightsTest, DigestFollowsContentAndNotShardingOrStrayFiles) {
  WriteShards();
  folder_.Write("consolidated.safetensors", Safetensors(Entry("a", "BF16", "1", "0, 2"), "zz"));
  ASSERT_OK_AND_ASSIGN(const auto sharded, Open());
  const std::string entries =
      Entry("b", "BF16", "1", "0, 2") + "," + Entry("a", "BF16", "1", "2, 4");
  ASSERT_OK_AND_ASSIGN(const auto same, OpenSingle(Safetensors(entries, "bbaa")));
  ASSERT_OK_AND_ASSIGN(const auto swapped, OpenSingle(Safetensors(entries, "aabb")));
  EXPECT_EQ(sharded->Digest(), same->Digest());
  EXPECT_NE(sharded->Digest(), swapped->Digest());
}

TEST(DummyWeights, DependOnTheNameAlone) {
  const std::vector<float> values = Floats(NewDummyWeights()->Read("a.weight", {8, 64}));
  EXPECT_EQ(values, Floats(NewDummyWeights()->Read("a.weight", {8, 64})));
  EXPECT_NE(values, Floats(NewDummyWeights()->Read("b.weight", {8, 64})));
}

TEST(DummyWeights, EveryRowOfALargeMatrixIsDistinctAndOfUnitLength) {
  constexpr int kRows = 1100;  // With kCols, the work of more than one thread.
  constexpr int kCols = 2048;
  const std::vector<float> values = Floats(NewDummyWeights()->Read("up.weight", {kRows, kCols}));
  ASSERT_EQ(values.size(), kRows * kCols);
  std::set<double> lengths;
  for (int row = 0; row < kRows; ++row) {
    double squares = 0;
    for (int i = row * kCols; i < (row + 1) * kCols; ++i) squares += values[i] * values[i];
    ASSERT_NEAR(squares, 1, 0.15);
    lengths.insert(squares);
  }
  EXPECT_EQ(lengths.size(), kRows);
}

}  // namespace
}  // namespace baton
