// What backend/suite cannot see from outside.
#include <filesystem>
#include <fstream>
#include <latch>
#include <thread>

#include "backend/cpu/cpu_backend.h"
#include "backend/cpu/kv_pool.h"
#include "backend/cpu/resources.h"
#include "backend/cpu/thread_pool.h"
#include "backend/sampling_math.h"
#include "base/testing.h"

namespace baton::cpu {
namespace {

TEST(ThreadPool, RunsEveryTaskOnceWhicheverThreadCalls) {
  ThreadPool pool(4);
  const auto run = [&] {
    for (int round = 0; round < 2000; ++round) {
      std::vector<int> runs(round % 9);
      pool.Run(round % 9, [&](int index, int) { ++runs[index]; });
      ASSERT_EQ(runs, std::vector(round % 9, 1));
    }
  };
  run();
  std::thread(run).join();
}

TEST(ThreadPool, WakesSleepingThreadsAndGivesEachItsOwnNumber) {
  ThreadPool pool(3);
  for (int round = 0; round < 3; ++round) {
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
    std::latch all_running(3);
    std::vector<int> threads(3);
    pool.Run(3, [&](int index, int thread) {
      threads[index] = thread;
      all_running.arrive_and_wait();
    });
    EXPECT_THAT(threads, testing::UnorderedElementsAre(0, 1, 2));
  }
}

class Resources : public testing::Test {
 protected:
  Resources() { Write("proc/meminfo", "MemTotal: 64 kB\nMemFree: 1 kB\nMemAvailable: 32 kB\n"); }
  ~Resources() override { std::filesystem::remove_all(root_); }

  void Write(const std::string& name, const std::string& text) {
    std::filesystem::create_directories((root_ / name).parent_path());
    std::ofstream(root_ / name) << text;
  }

  const std::filesystem::path root_ = std::filesystem::path(testing::TempDir()) / "cpu_test_root";
};

TEST_F(Resources, WithoutLimitsAreTheMachines) {
  const int cores = UsableCores(root_);
  Write("proc/self/cgroup", "2:cpu,cpuacct:/\n0::/\n");
  Write("sys/fs/cgroup/cpu.max", "max 100000\n");
  Write("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1\n");
  Write("sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n");
  Write("sys/fs/cgroup/memory.max", "max\n");
  EXPECT_EQ(UsableCores(root_), cores);
  EXPECT_EQ(UsableMemory(root_).total_bytes, 65536);
  EXPECT_EQ(UsableMemory(root_).free_bytes, 32768);
}

TEST_F(Resources, ObeyAVersion2LimitOnAnAncestor) {
  Write("proc/self/cgroup", "0::/pod/container\n");
  Write("sys/fs/cgroup/pod/container/memory.max", "max\n");
  Write("sys/fs/cgroup/pod/cpu.max", "50000 100000\n");
  Write("sys/fs/cgroup/pod/memory.max", "9000\n");
  Write("sys/fs/cgroup/pod/memory.current", "5000\n");
  Write("sys/fs/cgroup/pod/memory.stat", "anon 4700\ninactive_file 200\nactive_file 100\n");
  EXPECT_EQ(UsableCores(root_), 1);
  EXPECT_EQ(UsableMemory(root_).total_bytes, 9000);
  EXPECT_EQ(UsableMemory(root_).free_bytes, 4300);
}

TEST_F(Resources, ObeyAVersion1LimitAtTheMountPoint) {
  Write("proc/self/cgroup", "4:memory:/docker/1f\n2:cpu,cpuacct:/docker/1f\n");
  Write("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "100000\n");
  Write("sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n");
  Write("sys/fs/cgroup/memory/memory.limit_in_bytes", "9000\n");
  Write("sys/fs/cgroup/memory/memory.usage_in_bytes", "8000\n");
  Write("sys/fs/cgroup/memory/memory.stat", "inactive_file 1\ntotal_inactive_file 500\n");
  EXPECT_EQ(UsableCores(root_), 1);
  EXPECT_EQ(UsableMemory(root_).free_bytes, 1500);
}

TEST(CpuBackend, RefusesATensorLargerThanMemory) {
  EXPECT_THAT(NewCpuBackend(1)->NewTensor(1 << 24, 1 << 20, DType::kF32),
              IsError(absl::StatusCode::kResourceExhausted, "no memory"));
}

size_t ResidentPages() {
  size_t mapped = 0;
  size_t resident = 0;
  std::ifstream("/proc/self/statm") >> mapped >> resident;
  return resident;
}

TEST(KvPool, TakesNoMemoryForUnwrittenBlocks) {
  const size_t before = ResidentPages();
  ASSERT_OK_AND_ASSIGN(const auto pool, KvPool::Create(KvLayout({16, 64, {4}}, 1 << 16)));
  ASSERT_EQ(pool->layout().bytes(), size_t{1} << 30);
  EXPECT_LT(ResidentPages(), before + 4096);
}

TEST(KvPool, RefusesRegionsOutsideIt) {
  ASSERT_OK_AND_ASSIGN(const auto pool, KvPool::Create(KvLayout({8, 64, {1, 1}}, 4)));
  for (const KvRegion& region : {KvRegion{0, 1, {4}}, {0, 1, {-1}}, {1, 2, {0}}, {-1, 1, {0}}}) {
    EXPECT_THAT(pool->Unpack(region, nullptr),
                IsError(absl::StatusCode::kInvalidArgument, "not in the pool"));
  }
}

TEST(Noise, IsFiniteAndWithinTheBoundsThatTheSamplerPrunesBy) {
  for (const uint32_t bits : {0U, 1U, 255U, 1U << 16, 1U << 31, ~0U - 128, ~0U}) {
    EXPECT_THAT(Uniform(bits), testing::AllOf(testing::Gt(0), testing::Lt(1)));
    EXPECT_THAT(Gumbel(bits), testing::AllOf(testing::Gt(-2.82), testing::Lt(22.9)));
    EXPECT_LE(Gumbel(bits), 1e-5 - std::log(Uniform(bits)));
  }
}

}  // namespace
}  // namespace baton::cpu
