// A row's bits depend on the row alone.
#include <cfenv>
#include <thread>

#if defined(__x86_64__)
#include <xmmintrin.h>
#endif

#include "core/machine.h"
#include "support/problem.h"

namespace normfuse::test {
namespace {

// Flushes subnormals and rounds upward, for a scope.
class HostileFloatMode {
 public:
  HostileFloatMode() {
    std::fegetenv(&saved_);
    std::fesetround(FE_UPWARD);
#if defined(__x86_64__)
    _mm_setcsr(_mm_getcsr() | 0x8040);
#else
    asm volatile("msr fpcr, %0" : : "r"(control() | 1UL << 24));
#endif
    set_ = control();
  }
  ~HostileFloatMode() {
    EXPECT_EQ(control(), set_) << "the caller's mode was not restored";
    std::fesetenv(&saved_);
  }

 private:
  static std::uint64_t control() {
#if defined(__x86_64__)
    return _mm_getcsr() & ~0x3FU;
#else
    std::uint64_t value = 0;
    asm volatile("mrs %0, fpcr" : "=r"(value));
    return value;
#endif
  }

  std::fenv_t saved_{};
  std::uint64_t set_ = 0;
};

// A thread per task, each in the hostile mode.
class HostilePool : public ThreadPool {
 public:
  explicit HostilePool(int workers) : workers_(workers) {}

  int worker_count() const override { return workers_; }
  void parallel_for(int count, Task task, const void* state) override {
    most_tasks = std::max(most_tasks, count);
    std::vector<std::jthread> threads;
    for (int index = count; index-- > 0;) {
      threads.emplace_back([=] {
        const HostileFloatMode mode;
        task(state, index);
      });
    }
  }

  int most_tasks = 0;

 private:
  int workers_;
};

TEST(SameBits, WhateverTheBatchAndThreads) {
  for_each_arithmetic([](DType dtype, Rounding rounding) {
    if (rounding != Rounding::unfused && !is_long_run()) return;
    const Problem whole = random_problem(dtype, 257, 4096, {.rounding = rounding});
    const Bits all = bits_of(whole.run({.threads = 1}));
    for (const std::int64_t rows : {1, 255, 256, 257}) {
      Problem batch = whole;
      Bits wanted = all;
      for (std::vector<std::uint32_t>& output : wanted) output.resize(output.size() / 257 * rows);
      for (const int i : {0, 1}) {
        batch.inputs[i] = GuardedTensor({dtype, {rows, 4096}}).fill_bits(whole.inputs[i].bits());
      }
      for (const int threads : {1, 2, 3, 8}) {
        set_num_threads(threads);
        EXPECT_TRUE(same_bits(bits_of(batch.run()), wanted)) << rows << " rows on " << threads;
      }
    }
  });
  set_num_threads(0);
}

TEST(SameBits, EveryModeOnSeveralThreads) {
  for_each_arithmetic([](DType dtype, Rounding rounding) {
    const Problem wide = random_problem(dtype, 1, 360001, {.rounding = rounding});
    const Problem tall = random_problem(dtype, 1801, 100, {.rounding = rounding});
    for (const TilingMode mode : kModes) {
      const Problem& problem = mode == TilingMode::split_d ? wide : tall;
      const Bits wanted = bits_of(problem.run({.mode = TilingMode::normal, .threads = 1}));
      for (const int threads : {2, 3, 8}) {
        HostilePool pool(threads);
        const PlanOptions how{.mode = mode, .streaming = threads == 3, .threads = threads};
        EXPECT_TRUE(same_bits(bits_of(problem.run(how, &pool)), wanted)) << name_of(mode);
        EXPECT_EQ(pool.most_tasks, threads) << name_of(mode);
      }
    }
  });
}

TEST(SameBits, WhateverTheCallersFloatMode) {
  for_each_arithmetic([](DType dtype, Rounding rounding) {
    const double subnormal = dtype == DType::float16 ? 1e-6 : 1e-39;
    for (const auto& [scale, epsilon] : {std::pair{1e-3, 1e-5}, {subnormal, 1e-44}}) {
      const Problem problem = random_problem(dtype, 40, 99, {epsilon, rounding}, scale);
      for_each_variant([&](const PlanOptions& how) {
        const Tensors outputs = problem.new_outputs();
        {
          const HostileFloatMode mode;
          problem.run_into(outputs, how);
        }
        EXPECT_TRUE(same_bits(bits_of(outputs), bits_of(problem.run(how))));
      });
    }
  });
}

TEST(SameBits, ACallersTrapsDoNotFire) {
  const Problem problem = problem_of(DType::bfloat16, {3, 9}, {0, 1e38}, {1e38}, {1}, {0});
  const Tensors outputs = problem.new_outputs();
  // A flag that an earlier test left in the x87 unit would fire as soon as its trap is on.
  std::feclearexcept(FE_ALL_EXCEPT);
  feenableexcept(FE_OVERFLOW | FE_INVALID | FE_DIVBYZERO);
  problem.run_into(outputs);
  fedisableexcept(FE_ALL_EXCEPT);
  EXPECT_TRUE(accurate(outputs, problem.expected()));
}

// Streaming goes in reverse where an output lies a little ahead of an input in its page, through a
// copy for short ragged rows, and in pieces for very wide ones.
TEST(SameBits, WhereverStreamedOutputsLie) {
  for (const char* op :
       {"AddRmsNormCast", "RmsNorm", "AddLayerNorm", "RmsNormGrad", "LayerNormGrad"}) {
    for (const Dims& shape : {Dims{70, 80}, Dims{37, 128}, Dims{5, 1027}, Dims{2, 700001}}) {
      for (const Rounding rounding : {Rounding::unfused, Rounding::once}) {
        if (rounding == Rounding::once && !std::string_view(op).starts_with("Add")) continue;
        Problem problem = random_problem(op, DType::bfloat16, shape, {.rounding = rounding});
        const Bits wanted = bits_of(problem.run({.streaming = false}));
        for (GuardedTensor& input : problem.inputs) input = input.copy({}, {.gap = 64});
        EXPECT_TRUE(same_bits(bits_of(problem.run({.streaming = true, .threads = 1})), wanted))
            << problem.name();
      }
    }
  }
}

// Float32 tensors that take up much of the last level have passes of their own.
TEST(SameBits, FromTheLastLevel) {
  for (const char* op : {"RmsNorm", "LayerNorm"}) {
    for (const std::int64_t cols : {100, 1027}) {
      const std::int64_t rows = std::min<std::int64_t>(caches().last_level, 64 << 20) / 30 / cols;
      const Problem problem = random_problem(op, DType::float32, {rows, cols});
      EXPECT_TRUE(same_bits(bits_of(problem.run({.streaming = false})),
                            bits_of(problem.run({.streaming = true}))))
          << problem.name();
    }
  }
}

TEST(SameBits, ThreadsShareAPlan) {
  const Problem problem = random_problem(DType::bfloat16, 33, 4096);
  const Plan plan = problem.plan();
  std::vector<Tensors> results(4);
  std::vector<std::jthread> threads;
  for (Tensors& out : results) {
    out = problem.new_outputs();
    threads.emplace_back([&, &in = problem.inputs] {
      for (int repeat = 0; repeat < 20; ++repeat) {
        plan.run({in[0].data(), in[1].data(), in[2].data()},
                 {out[0].data(), out[1].data(), out[2].data(), out[3].data()});
      }
    });
  }
  threads.clear();
  for (const Tensors& out : results) EXPECT_TRUE(same_bits(bits_of(out), bits_of(problem.run())));
}

}  // namespace
}  // namespace normfuse::test
