// The planner's choices, on machines of the test's own making.
#include "ops/row_schedule.h"
#include "support/problem.h"

namespace normfuse::test {
namespace {

constexpr Caches kMachine{48 << 10, 1 << 20, 32 << 20, 8};

Tiling tiling_of(std::int64_t rows, std::int64_t cols, int threads, const Caches& on = kMachine) {
  return choose_schedule({DType::bfloat16, rows, cols, 12}, on, 1, {.threads = threads}).tiling;
}

Plan plan_of(DType dtype, std::int64_t rows, std::int64_t cols, const PlanOptions& how) {
  const TensorDesc x{dtype, {rows, cols}};
  return {"AddRmsNormCast", {x, x, {dtype, {cols}}}, {}, {}, how};
}

TEST(Tiling, EachModeHasItsShapes) {
  EXPECT_EQ(tiling_of(512, 4096, 8).mode, TilingMode::normal);
  EXPECT_EQ(tiling_of(2, 1 << 20, 8).mode, TilingMode::split_d);
  EXPECT_EQ(tiling_of(3, 1 << 20, 2).mode, TilingMode::split_d);
  EXPECT_EQ(tiling_of(16384, 128, 8).mode, TilingMode::merge_n);
  EXPECT_EQ(tiling_of(8, 128, 8).mode, TilingMode::merge_n);
  EXPECT_EQ(tiling_of(1, 4096, 8).mode, TilingMode::single_n);
  EXPECT_EQ(tiling_of(4, 4096, 8).mode, TilingMode::single_n);
  EXPECT_EQ(tiling_of(2, 1 << 20, 2).mode, TilingMode::single_n);
  EXPECT_EQ(tiling_of(512, 768, 8).mode, TilingMode::multi_n);
}

TEST(Tiling, RowsWithGapsAreStreamedSooner) {
  RowWork work{DType::float16, 16384, 128, 4};
  const Caches zen{.level2 = 512 << 10, .last_level = 32 << 20};
  EXPECT_FALSE(choose_schedule(work, zen, 1, {}).tiling.streaming);
  work.has_gaps = true;
  EXPECT_TRUE(choose_schedule(work, zen, 1, {}).tiling.streaming);
}

TEST(Tiling, ShowsTheWholeSchedule) {
  const Tiling short_rows = plan_of(DType::bfloat16, 64, 128, {.streaming = false}).tiling();
  EXPECT_EQ(short_rows.group_rows, 16);
  EXPECT_EQ(short_rows.prefetch, "none");
  EXPECT_EQ(short_rows.direction, "forward");
  const Tiling streamed = tiling_of(8192, 4096, 1);
  EXPECT_EQ(streamed.prefetch, "next rows");
  EXPECT_EQ(streamed.direction, "by address");
  EXPECT_EQ(streamed.piece_cols, 0);
  const Tiling wide = tiling_of(16, 1 << 20, 1);
  EXPECT_EQ(wide.prefetch, "next piece");
  EXPECT_EQ(wide.piece_cols, 2048);
}

TEST(Tiling, ShowsWhetherTheCallIsOnTheTunedList) {
  for_each_target([](const PlanOptions& how) {
    const TensorDesc x{DType::bfloat16, {4, 64}};
    const auto form = [&](DType weights) {
      return Plan("RmsNorm", {x, {weights, {64}}}, {}, {{"rounding", "llama"}}, how).tiling().form;
    };
    const bool is_old = how.target == "ssse3" || how.target == "scalar";
    EXPECT_EQ(form(DType::bfloat16), is_old ? "general" : "tuned");
    EXPECT_EQ(form(DType::float32), "general");
  });
}

TEST(Tiling, FollowsTheCaches) {
  EXPECT_EQ(tiling_of(512, 2048, 1).mode, TilingMode::multi_n);
  EXPECT_EQ(tiling_of(512, 2048, 1, {.level1 = 32 << 10}).mode, TilingMode::normal);
  EXPECT_FALSE(tiling_of(256, 4096, 8).streaming);
  EXPECT_TRUE(tiling_of(400, 4096, 1).streaming);
  EXPECT_FALSE(tiling_of(400, 4096, 8).streaming) << "several threads gain more from it";
  EXPECT_TRUE(tiling_of(640, 4096, 8).streaming);
  EXPECT_FALSE(tiling_of(640, 4096, 16).streaming) << "two last-level caches";
  const Caches on_a_mesh{.level2 = 1 << 20, .last_level = 48 << 20, .is_last_level_distant = true};
  EXPECT_FALSE(tiling_of(64, 4096, 1, on_a_mesh).streaming);
  EXPECT_TRUE(tiling_of(256, 4096, 1, on_a_mesh).streaming);
  EXPECT_FALSE(tiling_of(256, 4096, 16, on_a_mesh).streaming) << "it fits in the second levels";
}

TEST(Tiling, WakesNoThreadForLittleWork) {
  EXPECT_EQ(tiling_of(4, 4096, 64).threads, 1);
  EXPECT_EQ(tiling_of(32, 4096, 64).threads, 12);
  EXPECT_EQ(tiling_of(4096, 4096, 64).threads, 64);
  EXPECT_EQ(tiling_of(0, 4096, 64).threads, 1);
}

TEST(Tiling, KeyIsDTypeAndMode) {
  int number = 0;
  for (const TilingMode mode : kModes) {
    EXPECT_EQ(plan_of(DType::float16, 4, 64, {.mode = mode}).tiling().key, 10 + number);
    EXPECT_EQ(plan_of(DType::bfloat16, 4, 64, {.mode = mode}).tiling().key, 30 + number);
    ++number;
  }
}

TEST(Tiling, WorkspaceDoesNotDependOnThreads) {
  for (const int threads : {1, 2, 7, 256}) {
    EXPECT_EQ(plan_of(DType::float16, 2, 1 << 20, {.threads = threads}).workspace_size(), 32768);
    EXPECT_EQ(plan_of(DType::float16, 2, 16384, {.threads = threads}).workspace_size(), 0);
  }
}

TEST(Tiling, OneShotCallsBringTheirOwnWorkspace) {
  const Problem problem = random_problem(DType::float16, 1, 200000);
  set_num_threads(2);
  ASSERT_EQ(problem.plan().tiling().mode, TilingMode::split_d);
  const Tensors outputs = problem.new_outputs();
  call_into("AddRmsNormCast", {problem.inputs[0], problem.inputs[1], problem.inputs[2]},
            {outputs[0], outputs[1], outputs[2], outputs[3]});
  set_num_threads(0);
  EXPECT_TRUE(accurate(outputs, problem.expected()));
}

}  // namespace
}  // namespace normfuse::test
