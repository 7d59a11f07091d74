// The built-in pool, and replacing it.
#include <sys/wait.h>
#include <unistd.h>

#include <set>
#include <thread>

#include "support/problem.h"

namespace normfuse::test {
namespace {

class Threads : public testing::Test {
 protected:
  ~Threads() override {
    set_thread_pool(nullptr);
    set_num_threads(0);
  }

  const Problem problem_ = random_problem(DType::bfloat16, 64, 4096);
};

template <class Body>
void parallel_for(int count, const Body& body) {
  get_thread_pool().parallel_for(
      count, [](const void* state, int i) noexcept { (*static_cast<const Body*>(state))(i); },
      &body);
}

struct CountingPool : ThreadPool {
  int worker_count() const override { return 5; }
  void parallel_for(int count, Task task, const void* state) override {
    for (int index = 0; index < count; ++index, ++tasks) task(state, index);
  }

  int tasks = 0;
};

TEST_F(Threads, TasksGetThreadsOfTheirOwn) {
  set_num_threads(3);
  EXPECT_EQ(get_num_threads(), 3);
  std::vector<std::thread::id> ids(3);
  parallel_for(3, [&](int i) { ids[i] = std::this_thread::get_id(); });
  EXPECT_EQ(std::set(ids.begin(), ids.end()).size(), 3);
}

TEST_F(Threads, NestedCallsAreSerial) {
  set_num_threads(2);
  const Bits wanted = bits_of(problem_.run());
  parallel_for(2, [&](int) {
    EXPECT_EQ(get_num_threads(), 1);
    EXPECT_TRUE(same_bits(bits_of(problem_.run({.threads = 2})), wanted));
  });
}

TEST_F(Threads, AForkedChildDoesNotHang) {
  set_num_threads(2);
  const Bits wanted = bits_of(problem_.run());
  const pid_t child = fork();
  if (child == 0) {
    alarm(60);
    _exit(bits_of(problem_.run({.threads = 2})) == wanted ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}

TEST_F(Threads, AHostsPoolIsUsedAndCapped) {
  CountingPool pool;
  set_thread_pool(&pool);
  EXPECT_EQ(get_num_threads(), 5);
  EXPECT_TRUE(accurate(problem_.run(), problem_.expected()));
  EXPECT_EQ(pool.tasks, 5);
  set_num_threads(2);
  problem_.run();
  EXPECT_EQ(pool.tasks, 5 + 2);
}

TEST_F(Threads, AContextsPoolMayBeLargerThanTheProcesss) {
  CountingPool pool;
  const Plan plan = [&] {
    set_num_threads(1);
    return problem_.plan();
  }();
  set_num_threads(0);
  const Tensors& in = problem_.inputs;
  const Tensors out = problem_.new_outputs();
  plan.run({in[0].data(), in[1].data(), in[2].data()},
           {out[0].data(), out[1].data(), out[2].data(), out[3].data()}, {.pool = &pool});
  EXPECT_EQ(pool.tasks, 5);
}

TEST_F(Threads, SmallCallsDoNotEndTheThreadsOfLargeOnes) {
  set_num_threads(6);
  const auto thread_ids = [] {
    std::vector<pid_t> ids(6);
    parallel_for(6, [&](int i) { ids[i] = gettid(); });
    return ids;
  };
  const std::vector<pid_t> before = thread_ids();
  parallel_for(2, [](int) {});
  EXPECT_EQ(thread_ids(), before);
}

TEST_F(Threads, BadCountsAreRefused) {
  for (const int count : {-1, 1025}) {
    EXPECT_TRUE(refused([=] { set_num_threads(count); }, ErrorCode::invalid_argument, "1 to 1024"));
  }
}

}  // namespace
}  // namespace normfuse::test
