// Settings that a process reads once, so each check starts a process of its own.
#include <sched.h>

#include <cstdlib>
#include <iostream>

#include "support/problem.h"

namespace normfuse::test {
namespace {

// Expects `action`, or the Error that it throws, to print what matches `pattern`.
void expect_printed(const char* variable, const char* value, void (*action)(),
                    const std::string& pattern) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto run = [&] {
    for (const char* other : {"NORMFUSE_NUM_THREADS", "OMP_NUM_THREADS"}) unsetenv(other);
    setenv(variable, value, 1);
    try {
      action();
    } catch (const Error& error) {
      std::cerr << (error.code() == ErrorCode::invalid_environment ? error.what() : "other");
    }
    _exit(0);
  };
  EXPECT_EXIT(run(), testing::ExitedWithCode(0), "^" + pattern + "$") << variable << "=" << value;
}

void print_threads() { std::cerr << get_num_threads(); }
void run_a_call() { random_problem(DType::float16, 1, 4096).run(); }

TEST(Environment, NumThreads) {
  expect_printed("NORMFUSE_NUM_THREADS", " 7\r", print_threads, "7");
  for (const char* bad : {"0", "-1", "two", "2.5", "4,2", "1025", "99999999999"}) {
    expect_printed("NORMFUSE_NUM_THREADS", bad, run_a_call,
                   "NORMFUSE_NUM_THREADS is .*, but must be a whole number from 1 to 1024");
  }
}

TEST(Environment, KeptMemory) {
  const auto print_kept = [] {
    Tensor(DType::int8, {8 << 20}).data();
    std::cerr << release_memory();
  };
  expect_printed("NORMFUSE_KEEP_MIB", "0", print_kept, "0");
  expect_printed("NORMFUSE_KEEP_MIB", "8", print_kept, "8388608");
  expect_printed("NORMFUSE_KEEP_MIB", "1G", print_kept, "NORMFUSE_KEEP_MIB is .*");
}

TEST(Environment, DefaultThreadsFollowTheAffinityMask) {
  const auto on_one_cpu = [] {
    cpu_set_t one{};
    CPU_SET(sched_getcpu(), &one);
    sched_setaffinity(0, sizeof one, &one);
    print_threads();
  };
  expect_printed("NORMFUSE_NUM_THREADS", "", on_one_cpu, "1");
}

TEST(Environment, DefaultThreadsFollowOmpNumThreads) {
  expect_printed("OMP_NUM_THREADS", "1,4", print_threads, "1");
}

TEST(Environment, Target) {
  const auto print_target = [] {
    std::cerr << random_problem(DType::float16, 1, 8).plan().tiling().target << targets().size();
  };
  expect_printed("NORMFUSE_TARGET", "Scalar", print_target, "scalar1");
  expect_printed("NORMFUSE_TARGET", "avx9", run_a_call,
                 "NORMFUSE_TARGET is \"avx9\", but must be .* or scalar");
}

TEST(Environment, Verbose) {
  expect_printed("NORMFUSE_VERBOSE", "1", run_a_call,
                 R"(normfuse: AddRmsNormCast x1=float16\[1, 4096\] .* gamma=float16\[4096\] )"
                 R"(target=[a-z0-9]+ mode=SingleN \(at most one row per thread\) key=13 )"
                 "threads=1 streaming=false form=[a-z]+ time=[0-9.e+]+us\n");
  expect_printed("NORMFUSE_VERBOSE", "0", run_a_call, "");
  expect_printed("NORMFUSE_VERBOSE", "loud", run_a_call, ".*must be 0 or 1");
}

}  // namespace
}  // namespace normfuse::test
