// The built-in pool, and replacing it.
#include <pthread.h>
#include <sched.h>
#include <sys/wait.h>
#include <unistd.h>

#include <latch>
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

// Each waits for the others, so none can be taken back by the caller.
template <class Ask>
auto ask_threads(int count, const Ask& ask) {
  std::vector<decltype(ask())> answers(count);
  std::latch all_started(count);
  parallel_for(count, [&](int i) {
    answers[i] = ask();
    all_started.arrive_and_wait();
  });
  return answers;
}

int count_own_cpus() {
  cpu_set_t cpus;
  sched_getaffinity(0, sizeof cpus, &cpus);
  return CPU_COUNT(&cpus);
}

template <class Body>
int status_of_child(const Body& succeeds) {
  const pid_t child = fork();
  if (child == 0) {
    alarm(60);
    _exit(succeeds() ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  return status;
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
  const std::vector<pid_t> ids = ask_threads(3, gettid);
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

TEST_F(Threads, EachTaskRunsOnceWhoeverGetsTheWorkers) {
  set_num_threads(3);
  std::vector<std::jthread> callers(4);
  for (std::jthread& caller : callers) {
    caller = std::jthread([] {
      for (int round = 0; round < 5000; ++round) {
        std::vector<int> runs(round % 8);
        parallel_for(round % 8, [&](int i) { ++runs[i]; });
        ASSERT_THAT(runs, testing::Each(1));
      }
    });
  }
}

TEST_F(Threads, AForkedChildHasThreadsOfItsOwn) {
  set_num_threads(2);
  const Bits wanted = bits_of(problem_.run());
  EXPECT_EQ(0, status_of_child([&] {
              return get_num_threads() == 2 && ask_threads(2, gettid)[1] != gettid() &&
                     bits_of(problem_.run()) == wanted;
            }));
}

TEST_F(Threads, ACallGoesOnWhenTheSystemRefusesAThread) {
  if (NORMFUSE_IS_SANITIZED) GTEST_SKIP() << "the sanitizers map each stack themselves";
  set_num_threads(4);
  const Bits wanted = bits_of(problem_.run({.threads = 1}));
  EXPECT_EQ(0, status_of_child([&] {
              pthread_attr_t huge;
              pthread_attr_init(&huge);
              pthread_attr_setstacksize(&huge, std::size_t{1} << 60);
              return pthread_setattr_default_np(&huge) == 0 && bits_of(problem_.run()) == wanted;
            }));
}

TEST_F(Threads, APinnedCallerLeavesNoTrace) {
  const int all = count_own_cpus();
  if (all == 1 || get_num_threads() != all) GTEST_SKIP() << "it needs several CPUs, and no quota";
  cpu_set_t before;
  sched_getaffinity(0, sizeof before, &before);
  cpu_set_t one{};
  CPU_SET(sched_getcpu(), &one);
  std::jthread([&] {
    sched_setaffinity(0, sizeof one, &one);
    ASSERT_EQ(get_num_threads(), all);
    EXPECT_EQ(ask_threads(2, count_own_cpus), (std::vector{1, all}));
  }).join();
  sched_setaffinity(0, sizeof one, &one);
  EXPECT_EQ(get_num_threads(), 1);
  sched_setaffinity(0, sizeof before, &before);
  EXPECT_EQ(get_num_threads(), all);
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
  const std::vector<pid_t> before = ask_threads(6, gettid);
  parallel_for(2, [](int) {});
  EXPECT_EQ(ask_threads(6, gettid), before);
}

TEST_F(Threads, BadCountsAreRefused) {
  for (const int count : {-1, 1025}) {
    EXPECT_TRUE(refused([=] { set_num_threads(count); }, ErrorCode::invalid_argument, "1 to 1024"));
  }
}

}  // namespace
}  // namespace normfuse::test
