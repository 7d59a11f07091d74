// The aclnn calls for SwiGLU and the rotations, and AddLayerNorm with two dtypes.
#include <array>
#include <cmath>

#include "aclnnop/aclnn_add_layer_norm.h"
#include "aclnnop/aclnn_apply_rotary_pos_emb.h"
#include "aclnnop/aclnn_rotary_position_embedding.h"
#include "aclnnop/aclnn_swi_glu.h"
#include "aclnnop/aclnn_swi_glu_grad.h"
#include "cann/client.h"

namespace normfuse::test {
namespace {

using enum DType;
using AclnnLayer = AclnnTest;

TEST_F(AclnnLayer, SwiGluSplitsAnyAxis) {
  const GuardedTensor x = random_tensor({float32, {2, 4, 6}, {60, 12, 1}}, 1);
  const std::vector<double> values = x.values();
  for (const auto& [dim, shape, half] :
       {std::tuple(0, Dims{1, 4, 6}, 24), {-2, {2, 2, 6}, 12}, {2, {2, 4, 3}, 3}}) {
    const GuardedTensor dy = random_tensor({float32, shape}, 2);
    const GuardedTensor y(dy.desc());
    const GuardedTensor dx({float32, {2, 4, 6}});
    ASSERT_TRUE(succeeded(run(aclnnSwiGluGetWorkspaceSize, aclnnSwiGlu, of(x), dim, of(y))));
    ASSERT_TRUE(succeeded(
        run(aclnnSwiGluGradGetWorkspaceSize, aclnnSwiGluGrad, of(dy), of(x), dim, of(dx))));
    for (int i = 0; i < 24; ++i) {
      const int first = i / half * 2 * half + i % half;
      const double a = values[first];
      const double b = values[first + half];
      const double s = 1 / (1 + std::exp(-a));
      EXPECT_NEAR(y.values()[i], a * s * b, 1e-5);
      EXPECT_NEAR(dx.values()[first], dy.values()[i] * b * (s + a * s * (1 - s)), 1e-5);
      EXPECT_NEAR(dx.values()[first + half], dy.values()[i] * a * s, 1e-5);
    }
  }
}

TEST_F(AclnnLayer, SwiGluRefuses) {
  const GuardedTensor x = random_tensor({float16, {3, 4}}, 1);
  const GuardedTensor y({float16, {3, 2}});
  for (const int dim : {0, 2, -3})
    EXPECT_TRUE(
        failed(run(aclnnSwiGluGetWorkspaceSize, aclnnSwiGlu, of(x), dim, of(y)), 161002, "dim is"));
  EXPECT_TRUE(
      failed(run(aclnnSwiGluGetWorkspaceSize, aclnnSwiGlu, nullptr, 1, of(y)), 161001, "x"));
  // The second half would be made from a first that has been replaced.
  const auto before = x.bits();
  const GuardedTensor dy = random_tensor(y.desc(), 2);
  EXPECT_TRUE(failed(run(aclnnSwiGluGradGetWorkspaceSize, aclnnSwiGluGrad, of(dy), of(x), 1, of(x)),
                     561002, "overlaps"));
  EXPECT_EQ(x.bits(), before);
  EXPECT_TRUE(y.untouched());
}

TEST_F(AclnnLayer, TheFourRotaryModes) {
  const GuardedTensor cos = GuardedTensor({float32, {1, 3, 1, 8}}).fill({10});
  const GuardedTensor sin = GuardedTensor(cos.desc()).fill({1});
  const std::array<std::vector<double>, 4> wanted{{{5, 14, 23, 32, 51, 62, 73, 84},
                                                   {8, 21, 26, 43, 44, 65, 62, 87},
                                                   {7, 16, 31, 42, 43, 52, 75, 86},
                                                   {8, 26, 44, 62, 21, 43, 65, 87}}};
  for (int mode = 0; mode < 4; ++mode) {
    for (const Dims& strides : {Dims{}, Dims{48, 8, 24, 1}, Dims{96, 32, 16, 2}}) {
      const GuardedTensor x =
          GuardedTensor({float32, {2, 3, 2, 8}, strides}).fill({1, 2, 3, 4, 5, 6, 7, 8});
      for (const GuardedTensor& out : {GuardedTensor({float32, x.desc().shape}), x}) {
        EXPECT_TRUE(
            succeeded(run(aclnnRotaryPositionEmbeddingGetWorkspaceSize,
                          aclnnRotaryPositionEmbedding, of(x), of(cos), of(sin), mode, of(out))));
        EXPECT_EQ(out.values(), GuardedTensor(x.desc()).fill(wanted[mode]).values()) << mode;
        EXPECT_TRUE(out.gaps_untouched());
      }
    }
  }
}

TEST_F(AclnnLayer, ApplyRotaryTurnsBothOrNeither) {
  const auto ones = [](const Dims& shape) { return GuardedTensor({bfloat16, shape}).fill({1}); };
  const GuardedTensor query = ones({1, 3, 4, 64});
  const GuardedTensor key = ones({1, 3, 2, 64});
  const GuardedTensor cos = ones({1, 3, 1, 64}).fill({3});
  const auto apply = [&](const GuardedTensor& second, int layout) {
    return run(aclnnApplyRotaryPosEmbGetWorkspaceSize, aclnnApplyRotaryPosEmb, of(query),
               of(second), of(cos), of(ones(cos.desc().shape)), layout);
  };
  EXPECT_TRUE(failed(apply(key, 3), 161002, "layout is 3"));
  EXPECT_TRUE(failed(apply(ones({1, 3, 2, 32}), 1), 561002, "64 or 128"));
  EXPECT_TRUE(failed(apply(query, 1), 561002, "overlaps"));
  EXPECT_THAT(query.values(), testing::Each(1));
  ASSERT_TRUE(succeeded(apply(key, 1)));
  std::vector<double> head(32, 2);
  head.resize(64, 4);
  for (const GuardedTensor& each : {query, key})
    EXPECT_EQ(each.values(), GuardedTensor(each.desc()).fill(head).values());
}

TEST_F(AclnnLayer, ApplyRotaryTakesViewsOfOneBuffer) {
  const GuardedTensor qkv = GuardedTensor({float32, {1, 2, 3, 64}}).fill({1});
  const GuardedTensor cos = GuardedTensor({float32, {1, 2, 1, 64}}).fill({3});
  const GuardedTensor sin = GuardedTensor(cos.desc()).fill({0});
  const TensorDesc head{float32, {1, 2, 1, 64}, {384, 192, 64, 1}};
  ASSERT_TRUE(succeeded(run(aclnnApplyRotaryPosEmbGetWorkspaceSize, aclnnApplyRotaryPosEmb,
                            describe(qkv.data(), head).get(), describe(qkv.data(), head, 64).get(),
                            of(cos), of(sin), 1)));
  std::vector<double> token(128, 3);
  token.resize(192, 1);
  EXPECT_EQ(qkv.values(), GuardedTensor(qkv.desc()).fill(token).values());
}

TEST_F(AclnnLayer, ApplyRotaryRefusesJustTheViewsThatShareElements) {
  const GuardedTensor buffer = GuardedTensor({float32, {2048}}).fill({1});
  const GuardedTensor table = GuardedTensor({float32, {1, 2, 1, 64}}).fill({0});
  const auto query = describe(buffer.data(), {float32, {1, 2, 2, 64}, {0, 384, 64, 1}}, 512);
  const auto is_in_query = [](std::int64_t at) {
    return (at >= 512 && at < 640) || (at >= 896 && at < 1024);
  };
  for (const std::int64_t stride : {64, 200, 384}) {
    for (std::int64_t first = 0; first < 1100; ++first) {
      bool is_shared = false;
      for (int i = 0; i < 64; ++i)
        is_shared = is_shared || is_in_query(first + i) || is_in_query(first + stride + i);
      const auto key = describe(buffer.data(), {float32, {1, 2, 1, 64}, {0, stride, 64, 1}}, first);
      ASSERT_EQ(run(aclnnApplyRotaryPosEmbGetWorkspaceSize, aclnnApplyRotaryPosEmb, query.get(),
                    key.get(), of(table), of(table), 1),
                is_shared ? 561002 : 0)
          << first << ", " << stride;
    }
  }
}

TEST_F(AclnnLayer, AddLayerNormOfTwoDtypesIsInFloat32) {
  const auto wide = [](const Dims& shape, const std::vector<double>& values) {
    return GuardedTensor({float32, shape}).fill(values);
  };
  const GuardedTensor x1 = GuardedTensor({float16, {1, 2}}).fill({2048, 2048});
  const GuardedTensor y({float32, {1, 2}});
  const GuardedTensor x(y.desc());
  ASSERT_TRUE(
      succeeded(run(aclnnAddLayerNormGetWorkspaceSize, aclnnAddLayerNorm, of(x1),
                    of(wide({1, 2}, {0.25, 0.75})), of(wide({2}, {3})), of(wide({2}, {1})), nullptr,
                    0, true, of(y), of(wide({1, 1}, {0})), of(wide({1, 1}, {0})), of(x))));
  EXPECT_THAT(x.values(), testing::ElementsAre(2048.25, 2048.75));
  EXPECT_THAT(y.values(), testing::ElementsAre(-2, 4));
}

}  // namespace
}  // namespace normfuse::test
