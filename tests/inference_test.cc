// Shapes and dtypes of outputs, with no tensor in sight.
#include "support/problem.h"

namespace normfuse::test {
namespace {

std::vector<TensorDesc> infer_shapes(const Dims& x1, const Dims& x2, const Dims& gamma) {
  return infer("AddRmsNormCast",
               {{DType::bfloat16, x1}, {DType::bfloat16, x2}, {DType::float32, gamma}});
}

void expect_shapes(const Dims& x1, const Dims& x2, const Dims& gamma, const Dims& y,
                   const Dims& rstd) {
  SCOPED_TRACE(to_string(x1) + to_string(x2) + to_string(gamma));
  EXPECT_THAT(
      infer_shapes(x1, x2, gamma),
      testing::ElementsAre(TensorDesc{DType::float32, y}, TensorDesc{DType::bfloat16, y},
                           TensorDesc{DType::float32, rstd}, TensorDesc{DType::bfloat16, y}));
}

TEST(Inference, KnownShapes) {
  expect_shapes({2, 3, 4, 8}, {2, 3, 4, 8}, {8}, {2, 3, 4, 8}, {2, 3, 4, 1});
  expect_shapes({2, 3, 4, 8}, {2, 3, 4, 8}, {4, 8}, {2, 3, 4, 8}, {2, 3, 1, 1});
  expect_shapes({8}, {8}, {8}, {8}, {1});
  expect_shapes({0, 8}, {0, 8}, {8}, {0, 8}, {0, 1});
}

TEST(Inference, UnknownLengthsAreFilledInWherePossible) {
  expect_shapes({-1, 8}, {-1, 8}, {8}, {-1, 8}, {-1, 1});
  expect_shapes({-1, -1, -1}, {5, -1, -1}, {8}, {5, -1, 8}, {5, -1, 1});
  expect_shapes({3, 8}, {-1, -1}, {-1}, {3, 8}, {3, 1});
}

TEST(Inference, UnknownRanks) {
  expect_shapes({-2}, {-2}, {8}, {-2}, {-2});
  expect_shapes({-2}, {3, -1}, {8}, {3, 8}, {3, 1});
  expect_shapes({3, 8}, {-2}, {8}, {3, 8}, {3, 1});
  expect_shapes({3, 1, 4, 8}, {-2}, {-2}, {3, 1, 4, 8}, {-1, 1, -1, 1});
}

TEST(Inference, AxesComeFromTheWeightsOrTheAttribute) {
  const TensorDesc x{DType::float16, {-1, 3, 4}};
  const TensorDesc row{DType::float32, {3, 4}};
  EXPECT_EQ(infer("RmsNorm", {x, {}})[1].shape, (Dims{-1, 3, 1}));
  EXPECT_EQ(infer("RmsNorm", {x, {}}, {{"axes", 3}})[1].shape, (Dims{1, 1, 1}));
  EXPECT_EQ(infer("LayerNorm", {x, {}, row})[1].shape, (Dims{-1, 1, 1}));
  EXPECT_EQ(infer("LayerNorm", {x, row, row}, {{"axes", 2}})[2].shape, (Dims{-1, 1, 1}));
  const TensorDesc statistic{DType::float32, {5, 1, 1}};
  EXPECT_THAT(infer("LayerNormGrad", {x, x, statistic, statistic, {}, {}}, {{"axes", 2}}),
              testing::ElementsAre(x, row, row));
  const TensorDesc unknown{DType::float32, {-2}};
  EXPECT_EQ(infer("RmsNormGrad", {x, x, unknown, unknown, {}})[1], unknown);
}

TEST(Inference, ContradictionsShowThroughUnknowns) {
  const auto is_refused = [](const Dims& x1, const Dims& x2, const Dims& gamma, const char* text) {
    return refused([&] { infer_shapes(x1, x2, gamma); }, ErrorCode::invalid_shape, text);
  };
  EXPECT_TRUE(is_refused({-1, 8}, {-1, 9}, {8}, "x2 has shape [-1, 9], but x1 has [-1, 8]"));
  EXPECT_TRUE(is_refused({-1, -1}, {-1}, {8}, "x2 has shape [-1]"));
  EXPECT_TRUE(is_refused({-1, -1}, {-1, 9}, {8}, "gamma has shape [8]"));
  EXPECT_TRUE(is_refused({-2}, {}, {8}, "x2 has shape []"));
  EXPECT_TRUE(is_refused({-2, 8}, {-2}, {8}, "must stand alone"));
  EXPECT_TRUE(is_refused({-3}, {-2}, {8}, "x1 has shape [-3]"));
}

}  // namespace
}  // namespace normfuse::test
