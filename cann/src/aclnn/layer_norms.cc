// The adapters of the LayerNorms.
#include <algorithm>
#include <array>

#include "aclnn/call.h"
#include "aclnn/values.h"
#include "aclnnop/aclnn_add_layer_norm.h"
#include "aclnnop/aclnn_layer_norm.h"
#include "aclnnop/aclnn_layer_norm_backward.h"
#include "settings.h"

using namespace normfuse;
using namespace normfuse::cann;

namespace {

// `normalizedShape` says again what the last axes of `input` are.
Attribute set_rows(Call& call, Call::Operand input, const aclIntArray* normalized_shape) {
  const std::vector<std::int64_t> row = read_array(normalized_shape, "normalizedShape");
  const Dims& shape = call.desc(input).shape;
  if (row.empty() || row.size() > shape.size() ||
      !std::equal(row.begin(), row.end(), shape.end() - row.size())) {
    fail(ErrorCode::invalid_shape, "normalizedShape is [", join(row, ", "),
         "], but must be one or more of the last axes of input ", shape);
  }
  call.set_rows(input, row.size());
  return {"axes", std::ssize(row)};
}

// The gradients do not depend on the bias, so the operator never sees it.
void check_unread_bias(const Call& call, Call::Operand input, Call::Operand bias,
                       const aclIntArray* normalized_shape) {
  const TensorDesc& desc = call.desc(bias);
  const Dims row(read_array(normalized_shape, "normalizedShape"));
  if (desc.dtype == DType::none) return;
  if (desc.dtype != DType::float32 && desc.dtype != call.desc(input).dtype) {
    fail(ErrorCode::invalid_dtype, "biasOptional has dtype ", desc.dtype,
         ", but must have input's or float32");
  }
  if (desc.shape != row) {
    fail(ErrorCode::invalid_shape, "biasOptional has shape ", desc.shape, ", but must have ", row);
  }
}

std::vector<bool> read_mask(const aclBoolArray* output_mask) {
  std::vector<bool> mask = read_array(output_mask, "outputMask");
  if (mask.size() != 3) {
    fail(ErrorCode::invalid_argument, "outputMask has ", mask.size(), " entries, but must have 3");
  }
  return mask;
}

// LayerNorm has no rounding between its statistics and gamma, so `llama` is `unfused` to it.
Attribute layer_norm_rounding() {
  return {"rounding", settings().rounding == Rounding::once ? Rounding::once : Rounding::unfused};
}

}  // namespace

aclnnStatus aclnnLayerNormGetWorkspaceSize(
    const aclTensor* input, const aclIntArray* normalizedShape, const aclTensor* weightOptional,
    const aclTensor* biasOptional, double eps, aclTensor* out, aclTensor* meanOutOptional,
    aclTensor* rstdOutOptional, uint64_t* workspaceSize, aclOpExecutor** executor) {
  return prepare(__func__, workspaceSize, executor, [&](Call& call) {
    const std::array in{call.input("input", input),
                        call.optional_input("weightOptional", weightOptional),
                        call.optional_input("biasOptional", biasOptional)};
    const Attribute axes = set_rows(call, in[0], normalizedShape);
    call.plan("LayerNorm", in,
              {call.output("out", out),
               call.per_row(
                   call.output_if(meanOutOptional != nullptr, "meanOutOptional", meanOutOptional)),
               call.per_row(
                   call.output_if(rstdOutOptional != nullptr, "rstdOutOptional", rstdOutOptional))},
              {{"epsilon", eps}, axes});
  });
}
NORMFUSE_DEFINE_LAUNCH(aclnnLayerNorm)

aclnnStatus aclnnLayerNormBackwardGetWorkspaceSize(
    const aclTensor* gradOut, const aclTensor* input, const aclIntArray* normalizedShape,
    const aclTensor* mean, const aclTensor* rstd, const aclTensor* weightOptional,
    const aclTensor* biasOptional, const aclBoolArray* outputMask, aclTensor* gradInputOut,
    aclTensor* gradWeightOut, aclTensor* gradBiasOut, uint64_t* workspaceSize,
    aclOpExecutor** executor) {
  return prepare(__func__, workspaceSize, executor, [&](Call& call) {
    const std::array in{call.input("gradOut", gradOut),
                        call.input("input", input),
                        call.input("mean", mean),
                        call.input("rstd", rstd),
                        call.optional_input("weightOptional", weightOptional),
                        Call::Operand()};
    const Attribute axes = set_rows(call, in[1], normalizedShape);
    call.per_row(in[2]);
    call.per_row(in[3]);
    check_unread_bias(call, in[1], call.optional_input("biasOptional", biasOptional),
                      normalizedShape);
    const std::vector<bool> wanted = read_mask(outputMask);
    call.plan("LayerNormGrad", in,
              {call.output_if(wanted[0], "gradInputOut", gradInputOut),
               call.output_if(wanted[1], "gradWeightOut", gradWeightOut),
               call.output_if(wanted[2], "gradBiasOut", gradBiasOut)},
              {axes});
  });
}
NORMFUSE_DEFINE_LAUNCH(aclnnLayerNormBackward)

aclnnStatus aclnnAddLayerNormGetWorkspaceSize(const aclTensor* x1, const aclTensor* x2,
                                              const aclTensor* gamma, const aclTensor* beta,
                                              const aclTensor* biasOptional, double epsilon,
                                              bool additionalOut, const aclTensor* yOut,
                                              const aclTensor* meanOut, const aclTensor* rstdOut,
                                              const aclTensor* xOut, uint64_t* workspaceSize,
                                              aclOpExecutor** executor) {
  return prepare(__func__, workspaceSize, executor, [&](Call& call) {
    const std::array in{call.input("x1", x1), call.input("x2", x2), call.input("gamma", gamma),
                        call.input("beta", beta),
                        call.optional_input("biasOptional", biasOptional)};
    call.set_rows(in[0], in[2]);
    call.plan("AddLayerNorm", in,
              {call.output("yOut", yOut), call.per_row(call.output("meanOut", meanOut)),
               call.per_row(call.output("rstdOut", rstdOut)),
               call.output_if(additionalOut, "xOut", xOut)},
              {{"epsilon", epsilon}, layer_norm_rounding()});
  });
}
NORMFUSE_DEFINE_LAUNCH(aclnnAddLayerNorm)
