// Each norm's adapter, with what real clients pass.
#include <array>

#include "aclnnop/aclnn_add_layer_norm.h"
#include "aclnnop/aclnn_add_rms_norm.h"
#include "aclnnop/aclnn_gemma_rms_norm.h"
#include "aclnnop/aclnn_inplace_add_rms_norm.h"
#include "aclnnop/aclnn_layer_norm_backward.h"
#include "aclnnop/aclnn_rms_norm.h"
#include "aclnnop/aclnn_rms_norm_grad.h"
#include "aclnnop/level2/aclnn_layer_norm.h"
#include "cann/client.h"

namespace normfuse::test {
namespace {

class AclnnNorms : public CannTest {
 protected:
  void start(const std::string& op, DType dtype, const reference::Settings& options = {1e-3},
             bool with_optional = true) {
    problem_ = random_problem(op, dtype, {2, 3, 4, 24}, options, with_optional);
    outputs_ = problem_.new_outputs();
  }

  aclTensor* handle(const GuardedTensor& tensor, const Dims& shape) {
    if (tensor.desc().dtype == DType::none) return nullptr;
    return handles_
        .emplace_back(describe(tensor.data(), {tensor.desc().dtype, shape}, 0, ACL_FORMAT_NCHW))
        .get();
  }
  aclTensor* in(std::size_t i) {
    return handle(problem_.inputs[i], problem_.inputs[i].desc().shape);
  }
  aclTensor* out(std::size_t i) { return handle(outputs_[i], outputs_[i].desc().shape); }

  static std::shared_ptr<aclIntArray> ints(const Dims& values) {
    return {aclCreateIntArray(values.begin(), values.size()), aclDestroyIntArray};
  }

  int launch(decltype(aclnnRmsNorm) phase_two) {
    const std::shared_ptr<void> workspace = device_memory(size_ + 1);
    return phase_two(workspace.get(), size_, executor_, stream_);
  }

  template <class PhaseOne, class... Arguments>
  int run(PhaseOne phase_one, decltype(aclnnRmsNorm) phase_two, Arguments... arguments) {
    const int status = phase_one(arguments..., &size_, &executor_);
    return status != 0 ? status : launch(phase_two);
  }

  // The outputs but one, which must be untouched.
  testing::AssertionResult is_right(std::size_t but = 99) const {
    Bits wanted = bits_of(problem_.run());
    if (but < wanted.size()) wanted[but] = problem_.new_outputs()[but].bits();
    return same_bits(bits_of(outputs_), wanted);
  }

  Problem problem_;
  Tensors outputs_;
  std::vector<TensorHandle> handles_;
  std::uint64_t size_ = 0;
  aclOpExecutor* executor_ = nullptr;
};

TEST_F(AclnnNorms, RmsNormTakesRstdInAnyShapeOfItsSize) {
  for (const Dims& shape : {Dims{2, 3, 4, 1}, Dims{2, 3, 4}, Dims{24}}) {
    start("RmsNorm", DType::float16);
    problem_.inputs[1] = random_tensor({DType::float32, {24}}, 1);
    ASSERT_TRUE(succeeded(run(aclnnRmsNormGetWorkspaceSize, aclnnRmsNorm, in(0), in(1), 1e-3,
                              out(0), handle(outputs_[1], shape))));
    EXPECT_TRUE(is_right());
  }
  EXPECT_TRUE(failed(run(aclnnRmsNormGetWorkspaceSize, aclnnRmsNorm, in(0), in(1), 1e-3, out(0),
                         handle(outputs_[1], {2, 3, 4, 24})),
                     561002, "rstd has shape [2, 3, 4, 24]"));
}

TEST_F(AclnnNorms, GemmaRmsNorm) {
  restart_with("NORMFUSE_ROUNDING", "llama");
  start("RmsNorm", DType::bfloat16, {1e-3, Rounding::llama, 1, 2});
  ASSERT_TRUE(succeeded(run(aclnnGemmaRmsNormGetWorkspaceSize, aclnnGemmaRmsNorm, in(0), in(1),
                            1e-3, out(0), out(1))));
  EXPECT_TRUE(is_right());
}

TEST_F(AclnnNorms, AddRmsNorm) {
  for (const DType dtype : kFloatTypes) {
    start("AddRmsNorm", dtype);
    ASSERT_TRUE(succeeded(aclnnAddRmsNormGetWorkspaceSize(in(0), in(1), in(2), 1e-3, out(0), out(1),
                                                          out(2), &size_, &executor_)));
    EXPECT_TRUE(failed(launch(aclnnRmsNorm), 161002, "was made for aclnnAddRmsNorm"));
    ASSERT_TRUE(succeeded(launch(aclnnAddRmsNorm)));
    EXPECT_TRUE(is_right());
  }
}

TEST_F(AclnnNorms, InplaceAddRmsNormFollowsANewAddress) {
  start("AddRmsNorm", DType::bfloat16);
  outputs_[0] = problem_.inputs[0].copy();
  outputs_[2] = problem_.inputs[1].copy();
  aclTensor* x2 = in(1);
  ASSERT_TRUE(succeeded(
      aclnnInplaceAddRmsNormGetWorkspaceSize(out(0), x2, in(2), 1e-3, out(1), &size_, &executor_)));
  ASSERT_TRUE(succeeded(aclSetTensorAddr(executor_, 1, x2, outputs_[2].data())));
  ASSERT_TRUE(succeeded(launch(aclnnInplaceAddRmsNorm)));
  EXPECT_TRUE(is_right());
}

TEST_F(AclnnNorms, RmsNormGrad) {
  start("RmsNormGrad", DType::float16);
  problem_.inputs[4] = GuardedTensor();
  ASSERT_TRUE(succeeded(run(aclnnRmsNormGradGetWorkspaceSize, aclnnRmsNormGrad, in(0), in(1),
                            handle(problem_.inputs[2], {2, 3, 4}), in(3), out(0), out(1))));
  EXPECT_TRUE(is_right());
}

TEST_F(AclnnNorms, AStridedRstdWithItsAxisDropped) {
  start("RmsNormGrad", DType::float32);
  problem_.inputs[4] = GuardedTensor();
  const GuardedTensor rstd = problem_.inputs[2].copy({24, 8, 2, 1});
  const TensorHandle dropped = describe(rstd.data(), {DType::float32, {2, 3, 4}, {24, 8, 2}});
  ASSERT_TRUE(succeeded(run(aclnnRmsNormGradGetWorkspaceSize, aclnnRmsNormGrad, in(0), in(1),
                            dropped.get(), in(3), out(0), out(1))));
  EXPECT_TRUE(is_right());
}

TEST_F(AclnnNorms, LayerNorm) {
  start("LayerNorm", DType::bfloat16, {.epsilon = 1e-3, .axes = 2});
  const auto layer_norm = [&](const Dims& row) {
    return run(aclnnLayerNormGetWorkspaceSize, aclnnLayerNorm, in(0), ints(row).get(), in(1), in(2),
               1e-3, out(0), out(1), out(2));
  };
  EXPECT_TRUE(failed(layer_norm({3, 24}), 561002, "normalizedShape is [3, 24], but"));
  EXPECT_TRUE(failed(layer_norm({}), 561002, "normalizedShape is []"));
  EXPECT_TRUE(failed(layer_norm({24}), 561002, "gamma has shape [4, 24]"));
  ASSERT_TRUE(succeeded(layer_norm({4, 24})));
  EXPECT_TRUE(is_right());
}

TEST_F(AclnnNorms, LayerNormWithEveryOptionalTensorNull) {
  start("LayerNorm", DType::float32, {.epsilon = 1e-3, .axes = 3}, false);
  aclTensor* y = out(0);
  ASSERT_TRUE(
      succeeded(aclnnLayerNormGetWorkspaceSize(in(0), ints({3, 4, 24}).get(), nullptr, nullptr,
                                               1e-3, y, nullptr, nullptr, &size_, &executor_)));
  EXPECT_TRUE(failed(aclSetTensorAddr(executor_, 1, y, this), 161002, "was left out"));
  EXPECT_TRUE(succeeded(aclSetTensorAddr(executor_, 3, y, outputs_[0].data())));
  ASSERT_TRUE(succeeded(launch(aclnnLayerNorm)));
  EXPECT_EQ(outputs_[0].bits(), problem_.run()[0].bits());
}

TEST_F(AclnnNorms, LayerNormBackwardFollowsItsMask) {
  const auto backward = [&](const bool* mask, std::uint64_t entries, const aclTensor* bias) {
    const std::shared_ptr<aclBoolArray> array(aclCreateBoolArray(mask, entries),
                                              aclDestroyBoolArray);
    return run(aclnnLayerNormBackwardGetWorkspaceSize, aclnnLayerNormBackward, in(0), in(1),
               ints({24}).get(), in(2), in(3), in(4), bias, array.get(), out(0), out(1), out(2));
  };
  for (const std::size_t unwanted : {0, 1, 2, 3}) {
    start("LayerNormGrad", DType::bfloat16);
    problem_.inputs[5] = GuardedTensor();
    const std::array mask{unwanted != 0, unwanted != 1, unwanted != 2};
    EXPECT_TRUE(failed(backward(mask.data(), 2, nullptr), 161002, "outputMask has 2 entries"));
    EXPECT_TRUE(failed(backward(mask.data(), 3, in(0)), 561002, "biasOptional has shape"));
    EXPECT_TRUE(failed(backward(mask.data(), 3, describe(nullptr, {DType::float16, {24}}).get()),
                       161002, "biasOptional has dtype"));
    ASSERT_TRUE(succeeded(backward(mask.data(), 3, in(4))));
    EXPECT_TRUE(is_right(unwanted));
  }
}

TEST_F(AclnnNorms, AddLayerNorm) {
  for (const Rounding rounding : kRoundings) {
    restart_with("NORMFUSE_ROUNDING", name_of(rounding));
    for (const bool with_more : {false, true}) {
      start("AddLayerNorm", DType::float16,
            {1e-3, rounding == Rounding::llama ? Rounding::unfused : rounding}, with_more);
      ASSERT_TRUE(
          succeeded(run(aclnnAddLayerNormGetWorkspaceSize, aclnnAddLayerNorm, in(0), in(1), in(2),
                        in(3), in(4), 1e-3, with_more, out(0), out(1), out(2), out(3))));
      EXPECT_TRUE(is_right(with_more ? 99 : 3));
    }
  }
}

}  // namespace
}  // namespace normfuse::test
