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

class AclnnMappings : public CannTest {
 protected:
  template <class PhaseOne, class... Arguments>
  int run(PhaseOne phase_one, decltype(aclnnCast) phase_two, Arguments... arguments) {
    std::uint64_t size = 0;
    aclOpExecutor* executor = nullptr;
    const int status = phase_one(arguments..., &size, &executor);
    return status != 0 ? status : phase_two(device_memory(size + 1).get(), size, executor, stream_);
  }

  aclTensor* of(const GuardedTensor& tensor) {
    return handles_.emplace_back(describe(tensor)).get();
  }

  template <class T>
  static std::shared_ptr<aclScalar> scalar(T value, aclDataType type) {
    return {aclCreateScalar(&value, type), aclDestroyScalar};
  }

  std::vector<TensorHandle> handles_;
};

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
