// Which tensors may share memory.
#include "support/problem.h"

namespace normfuse::test {
namespace {

TEST(Aliasing, InPlaceHasTheSameBits) {
  for_each_arithmetic([](DType dtype, Rounding rounding) {
    // The large values take the slow path, which reads the row again.
    for (const double scale : {1.0, dtype == DType::bfloat16 ? 1e30 : 2e4}) {
      const Problem apart = random_problem(dtype, 5, 1101, {.rounding = rounding}, scale);
      for_each_variant([&](const PlanOptions& how) {
        const Bits wanted = bits_of(apart.run(how));
        for (const auto& [y_in, x_in] : {std::pair{0, 1}, {1, 0}, {0, -1}, {-1, 1}}) {
          Problem problem = apart;
          for (GuardedTensor& input : problem.inputs) input = input.copy();
          Tensors outputs = problem.new_outputs();
          if (y_in >= 0) outputs[kOutY2] = problem.inputs[y_in];
          if (x_in >= 0) outputs[kOutX] = problem.inputs[x_in];
          problem.run_into(outputs, how);
          EXPECT_TRUE(same_bits(bits_of(outputs), wanted)) << y_in << " " << x_in;
        }
      });
    }
  });
}

TEST(Aliasing, ASliceIsNormalisedWhereItLies) {
  Problem problem = random_problem(DType::bfloat16, 6, 64);
  const Bits wanted = bits_of(problem.run());
  problem.inputs[0] = problem.inputs[0].copy({192, 1});
  Tensors outputs = problem.new_outputs();
  outputs[kOutY2] = problem.inputs[0];
  problem.run_into(outputs);
  EXPECT_TRUE(same_bits(bits_of(outputs), wanted));
}

TEST(Aliasing, InputsMayShareMemory) {
  Problem problem = random_problem(DType::float16, 3, 50);
  problem.inputs[1] = problem.inputs[0];
  EXPECT_TRUE(accurate(problem.run(), problem.expected()));
}

// Seven tensors, far apart in one buffer until a test moves one.
class Overlap : public testing::Test {
 protected:
  std::byte* slot(int index) const {
    return static_cast<std::byte*>(buffer_.data()) + 1024L * index;
  }

  testing::AssertionResult run_is_refused(const Plan& plan, const std::string& text,
                                          std::span<std::byte> workspace = {}) {
    const auto result = refused([&] { plan.run(inputs_, outputs_, {.workspace = workspace}); },
                                ErrorCode::overlap, text);
    EXPECT_TRUE(buffer_.untouched());
    return result;
  }

  const TensorDesc rows_{DType::float16, {4, 4}};
  const TensorDesc gamma_{DType::float16, {4}};
  const Plan plan_{"AddRmsNormCast", {rows_, rows_, gamma_}};
  GuardedTensor buffer_{{DType::uint8, {8192}}};
  std::vector<const void*> inputs_{slot(1), slot(2), slot(3)};
  std::vector<void*> outputs_{slot(4), slot(5), slot(6), slot(7)};
};

TEST_F(Overlap, ShiftedInput) {
  outputs_[kOutX] = slot(1) + 30;
  EXPECT_TRUE(run_is_refused(plan_, "x overlaps x1, but must lie apart from it, or be exactly it"));
  outputs_[kOutX] = slot(1) - 30;
  EXPECT_TRUE(run_is_refused(plan_, "x overlaps x1"));
}

TEST_F(Overlap, NeighboursAreFine) {
  outputs_[kOutX] = slot(1) + 32;
  outputs_[kOutY2] = slot(1) - 32;
  EXPECT_NO_THROW(plan_.run(inputs_, outputs_));
}

TEST_F(Overlap, OutputsThatMayOverwriteNothing) {
  outputs_[kOutRstd] = slot(2);
  EXPECT_TRUE(run_is_refused(plan_, "rstd overlaps x2"));
  outputs_[kOutY1] = slot(1);
  EXPECT_TRUE(run_is_refused(plan_, "y1 overlaps x1"));
}

TEST_F(Overlap, GammaEvenWhenExact) {
  outputs_[kOutY2] = slot(3);
  EXPECT_TRUE(run_is_refused({"AddRmsNormCast", {gamma_, gamma_, gamma_}}, "y2 overlaps gamma"));
}

TEST_F(Overlap, TwoOutputsOnOneInput) {
  outputs_[kOutY2] = outputs_[kOutX] = slot(1);
  EXPECT_TRUE(run_is_refused(plan_, "x overlaps y2"));
}

TEST_F(Overlap, SameAddressOtherStrides) {
  outputs_[kOutY2] = slot(1);
  const TensorDesc transposed{DType::float16, {4, 4}, {1, 4}};
  EXPECT_TRUE(run_is_refused({"AddRmsNormCast", {transposed, rows_, gamma_}}, "y2 overlaps x1"));
}

TEST_F(Overlap, BelowAReversedInput) {
  outputs_[kOutY2] = slot(1) - 40;
  const TensorDesc reversed{DType::float16, {4, 4}, {-4, 1}};
  EXPECT_TRUE(run_is_refused({"AddRmsNormCast", {reversed, rows_, gamma_}}, "y2 overlaps x1"));
}

TEST_F(Overlap, Workspace) {
  const Plan split("AddRmsNormCast", {rows_, rows_, gamma_}, {}, {}, {.mode = TilingMode::split_d});
  EXPECT_TRUE(run_is_refused(split, "the workspace overlaps gamma", {slot(3), 16}));
}

}  // namespace
}  // namespace normfuse::test
