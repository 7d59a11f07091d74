// aclnnCast, aclnnAdd and aclnnInterleaveRope.
#include "reference/mappings.h"
#include "aclnnop/aclnn_add.h"
#include "aclnnop/aclnn_cast.h"
#include "aclnnop/level2/aclnn_interleave_rope.h"
#include "cann/client.h"

namespace normfuse::test {
namespace {

using enum DType;
using testing::ElementsAre;

using AclnnMappings = AclnnTest;

TEST_F(AclnnMappings, CastFollowsPyTorch) {
  const GuardedTensor x = GuardedTensor({float32, {3}}).fill({2.9, -2.9, 1 + 3.0 / 512});
  const GuardedTensor whole({int8, {3}});
  const GuardedTensor half({bfloat16, {3}});
  EXPECT_TRUE(succeeded(run(aclnnCastGetWorkspaceSize, aclnnCast, of(x), ACL_INT8, of(whole))));
  EXPECT_THAT(whole.raw(), ElementsAre(2, 0xFE, 1));
  EXPECT_TRUE(succeeded(run(aclnnCastGetWorkspaceSize, aclnnCast, of(x), ACL_BF16, of(half))));
  EXPECT_EQ(half.values()[2], 1.0078125);
  EXPECT_TRUE(failed(run(aclnnCastGetWorkspaceSize, aclnnCast, of(x), ACL_FLOAT16, of(half)),
                     161002, "must have float16"));
  EXPECT_TRUE(failed(run(aclnnCastGetWorkspaceSize, aclnnCast, of(x), ACL_UINT16, of(half)), 161002,
                     "aclDataType"));
}

TEST_F(AclnnMappings, AddBroadcastsAndTakesAnyRealAlpha) {
  const GuardedTensor self = GuardedTensor({float16, {2, 2}}).fill({1, 2, 3, 4});
  const GuardedTensor other = GuardedTensor({bfloat16, {2}}).fill({10, 20});
  for (const auto& alpha :
       {scalar(-2.0F, ACL_FLOAT), scalar(-2.0, ACL_DOUBLE), scalar(std::int8_t{-2}, ACL_INT8),
        scalar(std::int64_t{-2}, ACL_INT64), scalar(Float16(-2), ACL_FLOAT16)}) {
    const GuardedTensor out({float32, {2, 2}});
    EXPECT_TRUE(succeeded(
        run(aclnnAddGetWorkspaceSize, aclnnAdd, of(self), of(other), alpha.get(), of(out))));
    EXPECT_THAT(out.values(), ElementsAre(-19, -38, -17, -36));
  }
  const auto one = scalar(true, ACL_BOOL);
  EXPECT_TRUE(succeeded(
      run(aclnnInplaceAddGetWorkspaceSize, aclnnInplaceAdd, of(self), of(other), one.get())));
  EXPECT_THAT(self.values(), ElementsAre(11, 22, 13, 24));
  EXPECT_TRUE(
      failed(run(aclnnInplaceAddGetWorkspaceSize, aclnnInplaceAdd, of(other), of(self), one.get()),
             561002, "must have [2, 2]"));
  EXPECT_TRUE(
      failed(run(aclnnInplaceAddGetWorkspaceSize, aclnnInplaceAdd, of(self), of(other), nullptr),
             161001, "alpha"));
  EXPECT_TRUE(failed(run(aclnnInplaceAddGetWorkspaceSize, aclnnInplaceAdd, of(self), of(other),
                         scalar(0.0, ACL_COMPLEX64).get()),
                     161002, "real number"));
}

TEST_F(AclnnMappings, AddWritesOutputsWithGapsAlsoInPlace) {
  const auto one = scalar(1.0F, ACL_FLOAT);
  for (const DType dtype : {float16, float32}) {
    for (const TensorDesc& desc :
         {TensorDesc{dtype, {13, 4}, {10, 1}}, TensorDesc{dtype, {13, 16, 2}, {64, 4, 1}},
          TensorDesc{dtype, {13, 4}, {1, 13}}}) {
      const GuardedTensor self = GuardedTensor(desc).fill({1, 2, 3, 4, 5});
      const GuardedTensor other = GuardedTensor({dtype, desc.shape}).fill({10, 20, 30, 40, 50});
      const auto wanted = GuardedTensor(desc).fill({11, 22, 33, 44, 55}).values();
      for (const GuardedTensor& out : {GuardedTensor(desc), self}) {
        EXPECT_TRUE(succeeded(
            run(aclnnAddGetWorkspaceSize, aclnnAdd, of(self), of(other), one.get(), of(out))));
        EXPECT_EQ(out.values(), wanted);
        EXPECT_TRUE(out.gaps_untouched());
      }
    }
  }
}

TEST_F(AclnnMappings, AddIsExactOnIntegers) {
  const auto add = [&](DType dtype, std::uint64_t self, float alpha, const GuardedTensor& out) {
    return run(
        aclnnAddGetWorkspaceSize, aclnnAdd, of(GuardedTensor({dtype, {2}}).fill_raw({self, 5})),
        of(GuardedTensor({dtype, {1}}).fill_raw({2})), scalar(alpha, ACL_FLOAT).get(), of(out));
  };
  const GuardedTensor wide({int64, {2}, {3}});
  EXPECT_TRUE(failed(add(int64, 1, 0.5, wide), 161002, "whole number"));
  EXPECT_TRUE(wide.untouched());
  EXPECT_TRUE(succeeded(add(int64, (1ULL << 60) + 1, 1, wide)));
  EXPECT_THAT(wide.raw(), ElementsAre((1ULL << 60) + 3, 7));
  const GuardedTensor narrow({int32, {2}});
  EXPECT_TRUE(succeeded(add(int32, 0x7FFFFFFF, 3, narrow)));
  EXPECT_THAT(narrow.raw(), ElementsAre(0x80000005, 11));
  EXPECT_TRUE(failed(add(float64, 0, 1, narrow), 161002, "out"));
}

TEST_F(AclnnMappings, AnEarlierCallWithTheOtherZeroLeavesNoTrace) {
  const GuardedTensor self = GuardedTensor({float32, {1}}).fill({-0.0});
  const GuardedTensor other = GuardedTensor({float32, {1}}).fill({1});
  const GuardedTensor out({float32, {1}});
  for (const float alpha : {-0.0F, 0.0F}) {
    EXPECT_TRUE(succeeded(run(aclnnAddGetWorkspaceSize, aclnnAdd, of(self), of(other),
                              scalar(alpha, ACL_FLOAT).get(), of(out))));
    EXPECT_EQ(out.raw()[0], std::bit_cast<std::uint32_t>(alpha));
  }
}

TEST_F(AclnnMappings, InterleaveRopeHasTheDevicesLimits) {
  const auto rope = [&](DType dtype, std::int64_t width) {
    const GuardedTensor x = random_tensor({dtype, {2, 3, 5, width}}, 1);
    const GuardedTensor cos = random_tensor({dtype, {2, 1, 5, width}}, 2);
    const GuardedTensor sin = random_tensor(cos.desc(), 3);
    const GuardedTensor out(x.desc());
    const int status = run(aclnnInterleaveRopeGetWorkspaceSize, aclnnInterleaveRope, of(x), of(cos),
                           of(sin), of(out));
    EXPECT_TRUE(status == 0 ? bool(accurate({out}, {reference::interleave_rope(x, cos, sin)}))
                            : out.untouched());
    return status;
  };
  EXPECT_TRUE(succeeded(rope(bfloat16, 64)));
  EXPECT_TRUE(failed(rope(float16, 32), 561002, "must end in 64"));
  EXPECT_TRUE(failed(rope(float32, 64), 161002, "float16 or bfloat16"));
}

}  // namespace
}  // namespace normfuse::test
