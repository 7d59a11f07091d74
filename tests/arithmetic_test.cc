#include <cmath>

#include "reference/mappings.h"
#include "support/mapping.h"

namespace normfuse::test {
namespace {

using enum DType;
using testing::ElementsAre;

void check(const std::string& op, const GuardedTensor& x1, const GuardedTensor& x2, DType to,
           float alpha = 1) {
  Attributes attributes{{"dtype", to}};
  if (op == "Add") attributes.emplace_back("alpha", alpha);
  const TensorDesc result = infer(op, {x1.desc(), x2.desc()}, attributes)[0];
  const reference::Expected expected =
      reference::arithmetic(x1, x2, result, op == "Mul", op == "Sub" ? -1 : alpha);
  run_everywhere(op, {x1, x2}, attributes,
                 [&](const GuardedTensor& y) { EXPECT_TRUE(accurate({y}, {expected})); });
}

TEST(Arithmetic, EveryMixOfDtypesIsExact) {
  for (const DType a : kFloatTypes) {
    for (const DType b : kFloatTypes) {
      for (const DType to : kFloatTypes) {
        for (const int length : {1, 63, 64, 65, 1111}) {
          const GuardedTensor x1 = random_tensor({a, {length}}, 1);
          const GuardedTensor x2 = random_tensor({b, {length}}, 2);
          for (const char* op : {"Add", "Sub", "Mul"}) check(op, x1, x2, to);
          check("Add", x1, x2, to, -0.3F);
        }
      }
    }
  }
}

TEST(Arithmetic, SpecialValues) {
  const std::vector<double> special{0,     -0.0,  1,        6e-8,      1e-40,
                                    65504, -3e38, HUGE_VAL, -HUGE_VAL, NAN};
  for (const DType from : kFloatTypes) {
    const GuardedTensor down = GuardedTensor({from, {10, 1}}).fill(special);
    const GuardedTensor across = GuardedTensor({from, {10}}).fill(special);
    // Every byte is 0xFF, a NaN whose payload rounding could carry into its sign.
    const GuardedTensor full_nan({from, {10}});
    for (const DType to : kFloatTypes) {
      for (const char* op : {"Add", "Sub", "Mul"}) {
        check(op, down, across, to);
        check(op, down, full_nan, to);
      }
    }
  }
}

TEST(Arithmetic, RandomBroadcastsAndViews) {
  std::mt19937 random = seeded_random();
  for (int round = 0; round < 200; ++round) {
    Dims shape;
    for (std::size_t axes = random() % 4; axes > 0; --axes)
      shape.push_back(1 + std::int64_t(random() % 4));
    shape.push_back(std::int64_t(round % 3 == 0 ? 64 * (random() % 12) : random() % 700));
    const auto operand = [&] {
      Dims own;
      for (std::size_t axis = random() % 3 == 0 ? random() % (shape.size() + 1) : 0;
           axis < shape.size(); ++axis) {
        own.push_back(random() % 4 == 0 ? 1 : shape[axis]);
      }
      return random_tensor({kFloatTypes[random() % 3], own,
                            random() % 2 == 0 ? Dims() : random_strides(own, random)},
                           random());
    };
    const GuardedTensor x1 = operand();
    const GuardedTensor x2 = operand();
    check(round % 2 == 0 ? "Sub" : "Mul", x1, x2, kFloatTypes[random() % 3]);
  }
}

TEST(Arithmetic, LargeEnoughForThreads) {
  check("Add", random_tensor({bfloat16, {301, 1001}}, 1), random_tensor({float32, {1001}}, 2),
        float16);
}

TEST(Arithmetic, Functions) {
  const GuardedTensor column = GuardedTensor({float16, {2, 1}}).fill({1, 2});
  const GuardedTensor row = GuardedTensor({bfloat16, {2}}).fill({10, 20});
  const Tensor sum = add(column, row, {.alpha = 0.5});
  const Tensor difference = sub(column, row);
  const Tensor product = mul(column, column);
  EXPECT_THAT(std::vector(sum.values<float>().begin(), sum.values<float>().end()),
              ElementsAre(6, 11, 7, 12));
  EXPECT_EQ(difference.values<float>()[1], -19);
  EXPECT_EQ(float(product.values<Float16>()[1]), 4);
  EXPECT_EQ(mul(column, row, {.dtype = bfloat16}).dtype(), bfloat16);
}

TEST(Arithmetic, InPlace) {
  for (const bool over_first : {true, false}) {
    const GuardedTensor x1 = GuardedTensor({float16, {3, 100}}).fill({5});
    const GuardedTensor x2 = GuardedTensor({bfloat16, {3, 100}}).fill({2});
    const GuardedTensor& y = over_first ? x1 : x2;
    call_into("Sub", {x1, x2}, {y});
    EXPECT_THAT(y.values(), testing::Each(3));
  }
}

TEST(Arithmetic, InferenceWithUnknowns) {
  const auto shape = [](const Dims& a, const Dims& b) {
    return infer("Add", {{float32, a}, {float32, b}})[0].shape;
  };
  EXPECT_EQ(shape({-1, 1, -1, 1, -1}, {5, -1, 1, 0, -1}), (Dims{5, -1, -1, 0, -1}));
  EXPECT_EQ(shape({4}, {-1, -1}), (Dims{-1, 4}));
  EXPECT_EQ(shape({4}, {-2}), (Dims{-2}));
}

TEST(Arithmetic, Errors) {
  const GuardedTensor x({float32, {2, 3, 4, 5}, {}, Format::nchw});
  const GuardedTensor other({float32, {2, 3, 4, 5}, {}, Format::nhwc});
  const GuardedTensor row({float32, {5}});
  EXPECT_EQ(add(row, x).desc().format, Format::nchw);
  EXPECT_TRUE(refused([&] { add(x, other); }, ErrorCode::invalid_format, "TransData"));
  EXPECT_TRUE(refused(
      [&] {
        mul(x, GuardedTensor({float32, {4}}));
      },
      ErrorCode::invalid_shape, "x2 has shape [4], but must broadcast"));
  EXPECT_TRUE(refused(
      [&] {
        sub(row, GuardedTensor({int32, {5}}));
      },
      ErrorCode::invalid_dtype, "x2 has dtype int32"));
  EXPECT_TRUE(refused(
      [&] {
        call_into("Add", {row, row}, {row}, {{"dtype", float16}});
      },
      ErrorCode::invalid_dtype, "must have float16"));
  EXPECT_TRUE(refused(
      [&] {
        call_into("Add", {x, {x.data(), row.desc()}}, {x});
      },
      ErrorCode::overlap, "y overlaps x2"));
  EXPECT_TRUE(x.untouched() && row.untouched());
}

}  // namespace
}  // namespace normfuse::test
