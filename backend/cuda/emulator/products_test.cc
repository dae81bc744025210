// How an algorithm is chosen, against a library whose speed and bits the test sets.
#include "backend/cuda/products.h"

#include "backend/cuda/emulator/controls.h"
#include "backend/cuda/runtime.h"
#include "base/testing.h"

namespace baton::gpu {
namespace {

using emulator::FakeAlgorithms;

constexpr int kInputs = 64;
constexpr int kMaxRows = 16;
constexpr int kInOrderKernel = -1;

class ProductsTest : public testing::Test {
 protected:
  ProductsTest() { LoadMatMulKernels(); }
  ~ProductsTest() override { FakeAlgorithms().clear(); }

  void Tune(int outputs, Epilogue epilogue, bool fp8 = false) {
    const auto* data = reinterpret_cast<const float*>(data_.get());
    args_ = {data, data, out_.get(), 0, outputs, kInputs, epilogue, fp8, data, data};
    for (const int rows : {1, 4, kMaxRows}) {
      args_.rows = rows;
      products_.Expect(args_);
    }
    ASSERT_OK(products_.Tune());
  }

  // The index of the algorithm that a product of `rows` runs on.
  int Used(int rows) {
    for (emulator::FakeAlgorithm& algorithm : FakeAlgorithms()) algorithm.launches = 0;
    args_.rows = rows;
    EXPECT_OK(products_.Launch(args_));
    EXPECT_OK(Synchronize(stream_.get()));
    for (int i = 0; i < FakeAlgorithms().size(); ++i) {
      if (FakeAlgorithms()[i].launches > 0) return i;
    }
    return kInOrderKernel;
  }

 private:
  static constexpr size_t kBytes = 64 << 10;

  Stream stream_ = NewStream(Priority::kNormal).value();
  Buffer data_ = Allocate(kBytes, Memory::kDevice).value();
  Buffer out_ = Allocate(kBytes, Memory::kDevice).value();
  std::unique_ptr<Blas> blas_ = Blas::Create(nullptr).value();
  Products products_{*blas_, stream_.get()};
  MatMulArgs args_;
};

TEST_F(ProductsTest, EachRowCountGetsTheFastestAlgorithmWithTheRightBits) {
  FakeAlgorithms() = {{.milliseconds = 7},
                      {.milliseconds = 1, .wrong_from_rows = 0},
                      {.milliseconds = 2, .max_rows = 1},
                      {.milliseconds = 3, .wrong_from_rows = kMaxRows},
                      {.milliseconds = 4}};
  for (const Epilogue epilogue : {Epilogue::kStoreBf16, Epilogue::kStoreF32, Epilogue::kAddF32}) {
    for (const bool fp8 : {false, true}) {
      SCOPED_TRACE(testing::Message() << static_cast<int>(epilogue) << (fp8 ? " in FP8" : ""));
      Tune(16, epilogue, fp8);
      EXPECT_EQ(Used(1), 2);
      EXPECT_EQ(Used(4), 3);
      EXPECT_EQ(Used(kMaxRows), 4);
    }
  }
}

TEST_F(ProductsTest, TheInOrderKernelRunsWhateverWasNotFoundRight) {
  FakeAlgorithms() = {{.wrong_from_rows = 4}};
  Tune(64, Epilogue::kAddF32);
  EXPECT_EQ(Used(1), 0);
  EXPECT_EQ(Used(2), kInOrderKernel);
  EXPECT_EQ(Used(4), kInOrderKernel);
  Tune(61, Epilogue::kStoreF32);
  EXPECT_EQ(Used(1), kInOrderKernel);
}

}  // namespace
}  // namespace baton::gpu
