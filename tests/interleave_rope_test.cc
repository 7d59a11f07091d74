#include "reference/mappings.h"
#include "support/mapping.h"

namespace normfuse::test {
namespace {

using testing::ElementsAre;

void check(const GuardedTensor& x, const GuardedTensor& cos, const GuardedTensor& sin) {
  const reference::Expected expected = reference::interleave_rope(x, cos, sin);
  run_everywhere("InterleaveRope", {x, cos, sin}, {},
                 [&](const GuardedTensor& y) { EXPECT_TRUE(accurate({y}, {expected})); });
}

TEST(InterleaveRope, KnownValues) {
  for (const DType dtype : kFloatTypes) {
    const auto row = [&](const std::vector<double>& values) {
      return GuardedTensor({dtype, {1, 1, 1, 4}}).fill(values);
    };
    const auto rope = [&](double cos, double sin) {
      const Tensor y =
          cast(interleave_rope(row({1, 2, 3, 4}), row({cos}), row({sin})), DType::float32);
      return std::vector(y.values<float>().begin(), y.values<float>().end());
    };
    EXPECT_THAT(rope(1, 0), ElementsAre(1, 3, 2, 4));
    EXPECT_THAT(rope(0, 1), ElementsAre(-2, -4, 1, 3));
  }
}

TEST(InterleaveRope, EveryEvenWidth) {
  for (const DType dtype : kFloatTypes) {
    for (int width = 0; width <= 1400; width += width < 132 ? 2 : 158) {
      const TensorDesc angles{dtype, {2, 1, 3, width}};
      check(random_tensor({dtype, {2, 2, 3, width}}, 1), random_tensor(angles, 2),
            random_tensor(angles, 3));
    }
  }
}

TEST(InterleaveRope, RandomBroadcastsAndViews) {
  std::mt19937 random = seeded_random();
  for (int round = 0; round < 60; ++round) {
    const Dims shape{1 + round % 2, 1 + round % 3, round == 0 ? 3000 : round % 23,
                     round % 5 == 0 ? 64 : 2 * round};
    Dims angles = shape;
    for (std::size_t axis = 0; axis < 3; ++axis) angles[axis] = random() % 2 == 0 ? 1 : shape[axis];
    const DType dtype = kFloatTypes[random() % 3];
    const auto view = [&](const Dims& of) {
      return random_tensor({dtype, of, random_strides(of, random)}, random());
    };
    const Tensors inputs{view(shape), view(angles), view(angles)};
    check(inputs[0], inputs[1], inputs[2]);
  }
}

TEST(InterleaveRope, AViewWithDenseRowsIsNotCopied) {
  const TensorDesc angles{DType::float16, {1, 1, 5, 64}};
  const TensorDesc q{DType::float16, {1, 4, 5, 64}, {0, 64, 768, 1}};
  EXPECT_EQ(Plan("InterleaveRope", {q, angles, angles}).workspace_size(), 0);
}

TEST(InterleaveRope, Errors) {
  const auto refuses = [](const Dims& x, const Dims& cos, const std::string& text,
                          std::optional<Product> product = {}) {
    const TensorDesc angles{DType::float16, cos};
    return refused(
        [&] {
          Plan("InterleaveRope", {{DType::float16, x}, angles, angles}, {}, {},
               {.product = product})
              .tiling();
        },
        ErrorCode::invalid_shape, text);
  };
  EXPECT_TRUE(refuses({1, 1, 2, 7}, {1, 1, 2, 7}, "must be even"));
  EXPECT_TRUE(refuses({1, 1, 2, 8}, {1, 1, 2, 1}, "cos has shape [1, 1, 2, 1]"));
  EXPECT_TRUE(refuses({1, 1, 2, 8}, {1, 1, 3, 8}, "cos has shape [1, 1, 3, 8]"));
  EXPECT_TRUE(refuses({2, 8}, {2, 8}, "must have rank 4"));
  EXPECT_TRUE(refuses({1, 1, 2, 8}, {1, 1, 2, 8}, "must end in 64", Product::ascend910b));
  EXPECT_TRUE(refuses({1, 2, 2, 64}, {1, 2, 2, 64}, "must start with [1, 1]", Product::ascend910b));
  const GuardedTensor x({DType::float16, {1, 1, 1, 8}});
  const GuardedTensor angles(x.desc());
  EXPECT_TRUE(refused(
      [&] {
        call_into("InterleaveRope", {x, angles, angles}, {x});
      },
      ErrorCode::overlap, "y overlaps x"));
}

}  // namespace
}  // namespace normfuse::test
