// The aclnn calls that quantise. The values are chosen so that each step is exact.
#include <array>

#include "aclnnop/aclnn_add_rms_norm_dynamic_quant.h"
#include "aclnnop/aclnn_add_rms_norm_dynamic_quant_v2.h"
#include "aclnnop/aclnn_add_rms_norm_quant.h"
#include "aclnnop/aclnn_add_rms_norm_quant_v2.h"
#include "aclnnop/aclnn_dynamic_quant.h"
#include "aclnnop/aclnn_rms_norm_quant.h"
#include "cann/client.h"

namespace normfuse::test {
namespace {

using enum DType;
using testing::Each;
using testing::ElementsAre;

// The sums are 4 and -4, so that the norm is gamma with those signs: 63.5, -5, 3, -1.
class AclnnQuantising : public AclnnTest {
 protected:
  static GuardedTensor halves(const Dims& shape, const std::vector<double>& values) {
    return GuardedTensor({float16, shape}).fill(values);
  }

  /// One row, which the other must equal.
  static std::vector<std::int8_t> codes_of(const GuardedTensor& tensor) {
    const auto* codes = static_cast<const std::int8_t*>(tensor.data());
    EXPECT_TRUE(std::equal(codes, codes + 4, codes + 4));
    return {codes, codes + 4};
  }

  int fixed(bool divides, std::int64_t axis = -1) {
    return run(aclnnAddRmsNormQuantV2GetWorkspaceSize, aclnnAddRmsNormQuantV2, of(x1_), of(x2_),
               of(gamma_), of(scales1_), of(scales2_), of(zero1_), of(zero2_), of(beta_), axis, 0,
               divides, of(y1_), of(y2_), of(sum_), of(normed_));
  }

  int dynamic(const GuardedTensor& smooth1, const GuardedTensor& smooth2,
              const std::vector<int>& wanted = {}) {
    std::array<bool, 2> flags{};
    std::ranges::copy(wanted, flags.begin());
    const std::shared_ptr<aclBoolArray> mask(aclCreateBoolArray(flags.data(), wanted.size()),
                                             aclDestroyBoolArray);
    return run(aclnnAddRmsNormDynamicQuantV2GetWorkspaceSize, aclnnAddRmsNormDynamicQuantV2,
               of(x1_), of(x2_), of(gamma_), of(smooth1), of(smooth2), of(beta_), 0,
               wanted.empty() ? nullptr : mask.get(), of(y1_), of(y2_), of(sum_), of(row_scales1_),
               of(row_scales2_));
  }

  GuardedTensor x1_ = halves({2, 4}, {1, -1});
  GuardedTensor x2_ = halves({2, 4}, {3, -3});
  GuardedTensor gamma_ = halves({4}, {63.5, 5, 3, 1});
  GuardedTensor beta_;
  GuardedTensor scales1_ = GuardedTensor({float32, {4}}).fill({4, 2});
  GuardedTensor scales2_;
  GuardedTensor zero1_;
  GuardedTensor zero2_;
  GuardedTensor y1_{{int8, {2, 4}}};
  GuardedTensor y2_{{int8, {2, 4}}};
  GuardedTensor sum_{{float16, {2, 4}}};
  GuardedTensor normed_;
  GuardedTensor row_scales1_{{float32, {2}}};
  GuardedTensor row_scales2_{{float32, {2}}};
};

TEST_F(AclnnQuantising, FixedScalesDivideOrMultiply) {
  ASSERT_TRUE(succeeded(fixed(true)));
  EXPECT_THAT(codes_of(y1_), ElementsAre(16, -2, 1, 0));
  EXPECT_EQ(sum_.values(), halves({2, 4}, {4, -4}).values());
  ASSERT_TRUE(succeeded(run(aclnnAddRmsNormQuantGetWorkspaceSize, aclnnAddRmsNormQuant, of(x1_),
                            of(x2_), of(gamma_), of(scales1_), nullptr, nullptr, nullptr, -1, 0,
                            false, of(y1_), of(y2_), of(sum_))));
  EXPECT_THAT(codes_of(y1_), ElementsAre(127, -10, 12, -2));
  EXPECT_TRUE(y2_.untouched());
}

TEST_F(AclnnQuantising, EveryOptionalTensorWithTheSumInPlace) {
  beta_ = halves({4}, {1});
  scales2_ = GuardedTensor({float32, {4}}).fill({0.5});
  zero1_ = GuardedTensor({int32, {4}}).fill_raw({10});
  zero2_ = GuardedTensor({int32, {4}}).fill_raw({0, 1});
  normed_ = GuardedTensor(sum_.desc());
  sum_ = x2_;
  ASSERT_TRUE(succeeded(fixed(true)));
  EXPECT_THAT(codes_of(y1_), ElementsAre(26, 8, 11, 10));
  EXPECT_THAT(codes_of(y2_), ElementsAre(127, -7, 8, 1));
  EXPECT_EQ(normed_.values(), halves({2, 4}, {63.5, -5, 3, -1}).values());
  EXPECT_EQ(sum_.values(), halves({2, 4}, {4, -4}).values());
}

TEST_F(AclnnQuantising, EachOptionalTensorAbsentPresentOrOfShapeOne) {
  const std::vector<std::tuple<GuardedTensor*, DType, Dims>> optional{
      {&beta_, float16, {4}}, {&scales2_, float32, {4}}, {&zero1_, int32, {4}},
      {&zero2_, int32, {4}},  {&y2_, int8, {2, 4}},      {&normed_, float16, {2, 4}}};
  for (int choices = 0; choices < 729; ++choices) {
    int rest = choices;
    bool is_valid = true;
    for (const auto& [tensor, dtype, shape] : optional) {
      const int choice = std::exchange(rest, rest / 3) % 3;
      *tensor = choice == 0
                    ? GuardedTensor()
                    : GuardedTensor(TensorDesc{dtype, choice == 1 ? shape : Dims{1}}).fill_raw({0});
      const bool has_second = scales2_.data() != nullptr;
      is_valid &= tensor == &y2_
                      ? choice == 1 || !has_second
                      : choice == 0 || (choice == 1 && (tensor != &zero2_ || has_second));
    }
    y1_ = GuardedTensor(y1_.desc());
    ASSERT_EQ(fixed(true) == 0, is_valid) << choices;
    ASSERT_EQ(y1_.untouched(), !is_valid) << choices;
  }
}

TEST_F(AclnnQuantising, FixedScalesRefuse) {
  EXPECT_TRUE(failed(fixed(true, 0), 161002, "axis is 0"));
  scales1_ = halves({4}, {1});
  EXPECT_TRUE(failed(fixed(true), 161002, "scales1"));
}

TEST_F(AclnnQuantising, DynamicScales) {
  const GuardedTensor smooth = halves({4}, {2, 1, 8, 1});
  ASSERT_TRUE(
      succeeded(run(aclnnAddRmsNormDynamicQuantGetWorkspaceSize, aclnnAddRmsNormDynamicQuant,
                    of(x1_), of(x2_), of(gamma_), of(halves({4}, {1})), of(smooth), 0, of(y1_),
                    of(y2_), of(sum_), of(row_scales1_), of(row_scales2_))));
  EXPECT_THAT(codes_of(y1_), ElementsAre(127, -10, 6, -2));
  EXPECT_THAT(codes_of(y2_), ElementsAre(127, -5, 24, -1));
  EXPECT_THAT(row_scales1_.values(), Each(0.5));
  EXPECT_THAT(row_scales2_.values(), Each(1));
  EXPECT_EQ(sum_.values(), halves({2, 4}, {4, -4}).values());
}

TEST_F(AclnnQuantising, AnUnwantedPairMayHaveRankZero) {
  const GuardedTensor none;
  y2_ = GuardedTensor({int8, {}});
  row_scales2_ = GuardedTensor({float32, {}});
  beta_ = halves({4}, {0, 1});
  ASSERT_TRUE(succeeded(dynamic(none, none)));
  EXPECT_THAT(codes_of(y1_), ElementsAre(127, -8, 6, 0));
  std::swap(y1_, y2_);
  std::swap(row_scales1_, row_scales2_);
  ASSERT_TRUE(succeeded(dynamic(none, halves({4}, {2, 1}), {0, 1})));
  EXPECT_THAT(codes_of(y2_), ElementsAre(127, -4, 6, 0));
  EXPECT_TRUE(y1_.untouched() && row_scales1_.untouched());

  EXPECT_TRUE(failed(dynamic(none, gamma_), 161002, "smoothScale1Optional"));
  for (const std::vector<int>& mask : {std::vector{0, 0}, {0, 1}, {1}})
    EXPECT_TRUE(failed(dynamic(gamma_, none, mask), 161002, "outputMaskOptional"));
}

TEST_F(AclnnQuantising, RmsNormQuantDivides) {
  ASSERT_TRUE(succeeded(run(aclnnRmsNormQuantGetWorkspaceSize, aclnnRmsNormQuant, of(x1_),
                            of(gamma_), of(halves({1, 4}, {2})), of(halves({1}, {2})),
                            of(GuardedTensor({int8, {1}}).fill_raw({1})), 0, of(y1_))));
  EXPECT_THAT(codes_of(y1_), ElementsAre(34, 0, 4, 2));
}

TEST_F(AclnnQuantising, DynamicQuant) {
  const GuardedTensor x = halves({2, 4}, {127, -5, 3, 1}).copy({1, 2});
  ASSERT_TRUE(succeeded(run(aclnnDynamicQuantGetWorkspaceSize, aclnnDynamicQuant, of(x),
                            of(halves({4}, {2, 1})), of(y1_), of(row_scales1_))));
  EXPECT_THAT(codes_of(y1_), ElementsAre(127, -2, 3, 0));
  EXPECT_THAT(row_scales1_.values(), Each(2));
  EXPECT_TRUE(failed(run(aclnnDynamicQuantGetWorkspaceSize, aclnnDynamicQuant, of(gamma_), nullptr,
                         of(y1_), of(row_scales1_)),
                     561002, "rank 2"));
}

}  // namespace
}  // namespace normfuse::test
