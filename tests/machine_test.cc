// Reading caches and CPU quotas, from file trees like those of real machines.
#include "core/machine.h"

#include <gtest/gtest.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>

#include "support/process.h"

namespace normfuse::test {
namespace {

class Machine : public testing::Test {
 protected:
  ~Machine() override { std::filesystem::remove_all(root_); }

  void write(const std::string& path, const std::string& text) const {
    const std::filesystem::path full = root_ + path;
    std::filesystem::create_directories(full.parent_path());
    std::ofstream(full) << text << "\n";
  }

  void add_cache(int index, int level, const char* type, const char* size, const char* cpus) const {
    const std::string folder = "/sys/devices/system/cpu/cpu0/cache/index" + std::to_string(index);
    write(folder + "/level", std::to_string(level));
    write(folder + "/type", type);
    write(folder + "/size", size);
    write(folder + "/shared_cpu_map", cpus);
  }

  const std::string root_ = testing::TempDir() + "normfuse-machine-" + std::to_string(getpid());
};

TEST_F(Machine, NothingToRead) {
  EXPECT_EQ(read_cpu_quota(root_), std::nullopt);
  EXPECT_EQ(read_caches(root_).level2, Caches{}.level2);
}

TEST_F(Machine, AForkIsToldFromAFreshProgram) {
  EXPECT_FALSE(is_forked_without_exec(root_));
  EXPECT_FALSE(is_forked_without_exec(""));
  EXPECT_EXIT(_exit(is_forked_without_exec("") ? 7 : 0), testing::ExitedWithCode(7), "");
  write("/proc/self/stat", "9 (a) b c) R 1 9 9 0 -1 4194368 0 0");
  EXPECT_TRUE(is_forked_without_exec(root_));
}

TEST_F(Machine, Caches) {
  add_cache(0, 1, "Data", "48K", "1");
  add_cache(1, 1, "Instruction", "32K", "1");
  add_cache(2, 2, "Unified", "1024K", "1");
  add_cache(3, 3, "Unified", "32768K", "000000ff,000000ff");
  const Caches found = read_caches(root_);
  EXPECT_EQ(found.level1, 48 << 10);
  EXPECT_EQ(found.level2, 1 << 20);
  EXPECT_EQ(found.last_level, 32 << 20);
  EXPECT_EQ(found.cpus_per_last_level, 16);
}

TEST_F(Machine, CgroupV2TakesTheTightestAncestor) {
  write("/proc/self/cgroup", "0::/pods/one");
  write("/sys/fs/cgroup/pods/one/cpu.max", "max 100000");
  EXPECT_EQ(read_cpu_quota(root_), std::nullopt);
  write("/sys/fs/cgroup/pods/one/cpu.max", "800000 100000");
  write("/sys/fs/cgroup/pods/cpu.max", "250000 100000");
  EXPECT_EQ(read_cpu_quota(root_), 3);
}

TEST_F(Machine, CgroupV1InAContainer) {
  write("/proc/self/cgroup", "5:cpuset:/other\n4:cpu,cpuacct:/docker/abc\n0::/");
  write("/sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000");
  write("/sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1");
  EXPECT_EQ(read_cpu_quota(root_), std::nullopt);
  write("/sys/fs/cgroup/cpu/cpu.cfs_quota_us", "50000");
  EXPECT_EQ(read_cpu_quota(root_), 1);
}

}  // namespace
}  // namespace normfuse::test
