// The adapters that quantise. Their references never round the norm to 16 bits, which is `once`.
#include <array>

#include "aclnn/call.h"
#include "aclnn/values.h"
#include "aclnnop/aclnn_add_rms_norm_dynamic_quant.h"
#include "aclnnop/aclnn_add_rms_norm_dynamic_quant_v2.h"
#include "aclnnop/aclnn_add_rms_norm_quant.h"
#include "aclnnop/aclnn_add_rms_norm_quant_v2.h"
#include "aclnnop/aclnn_dynamic_quant.h"
#include "aclnnop/aclnn_rms_norm_quant.h"
#include "normfuse/norms.h"

using namespace normfuse;
using namespace normfuse::cann;

namespace {

using Operand = Call::Operand;
using Pair = std::array<Operand, 2>;

Attributes unrounded(double epsilon) {
  return {{"epsilon", epsilon}, {"rounding", Rounding::once}};
}

// x is 16-bit, and the others that are there have its dtype.
void require_alike(const Call& call, Operand x, ListView<Operand> others) {
  call.require_dtype(x, {DType::float16, DType::bfloat16});
  for (const Operand& other : others) call.require_dtype(other, {call.desc(x).dtype});
}

Dims last_axis_of(const Call& call, Operand x, std::size_t least_rank) {
  const Dims& shape = call.desc(x).shape;
  if (shape.size() < least_rank)
    fail(ErrorCode::invalid_shape, call.name_of(x), " has shape ", shape, ", but must have rank ",
         least_rank, " or more");
  return {shape[shape.size() - 1]};
}

struct AddedNorm {
  /// One step for each set of codes. The sum may replace an addend, so the last writes it.
  void quantise(Call& call, const std::array<Operand, 3>& calibration, Pair codes_and_scale,
                Operand sum) const {
    call.plan("AddRmsNormQuant",
              {x1, x2, gamma, beta, calibration[0], calibration[1], calibration[2]},
              {codes_and_scale[0], codes_and_scale[1], sum}, unrounded(epsilon));
  }

  Operand x1;
  Operand x2;
  Operand gamma;
  double epsilon;
  Operand beta{};
};

struct FixedCodes {
  void plan(Call& call, const AddedNorm& norm, Pair codes, Operand sum, Operand normed) const {
    if (axis != -1) refuse(ACLNN_ERR_PARAM_INVALID, "axis is ", axis, ", but must be -1");
    if (call.has(zero_points[1]) && !call.has(scales[1]))
      refuse(ACLNN_ERR_PARAM_INVALID, "zeroPoints2Optional is given, but scales2Optional is not");
    require_alike(call, norm.x1, {norm.x2, norm.gamma, norm.beta});
    const bool is_bfloat16 = call.desc(norm.x1).dtype == DType::bfloat16;
    for (std::size_t i = 0; i < 2; ++i) {
      call.require_dtype(scales[i], {is_bfloat16 ? DType::bfloat16 : DType::float32});
      call.require_dtype(zero_points[i], {is_bfloat16 ? DType::bfloat16 : DType::int32});
      for (const Operand& each : {scales[i], zero_points[i], norm.beta})
        call.require_shape(each, call.desc(norm.gamma).shape);
    }
    if (call.has(normed))
      call.plan("AddRmsNorm", {norm.x1, norm.x2, norm.gamma}, {normed, {}, {}},
                unrounded(norm.epsilon));
    for (const std::size_t i : {1, 0}) {
      if (!call.has(scales[i])) continue;
      norm.quantise(
          call, {divides ? Operand() : scales[i], divides ? scales[i] : call.one(), zero_points[i]},
          {codes[i]}, i == 0 ? sum : Operand());
    }
  }

  Pair scales;
  Pair zero_points;
  std::int64_t axis;
  bool divides;
};

std::array<bool, 2> wanted_pairs(const Call& call, Pair smooth, const aclBoolArray* mask) {
  std::vector<bool> wanted;
  if (mask != nullptr) wanted = read_array(mask, "outputMaskOptional");
  if (wanted.empty()) {
    if (call.has(smooth[1]) && !call.has(smooth[0]))
      refuse(ACLNN_ERR_PARAM_INVALID,
             "smoothScale2Optional is given, but needs smoothScale1Optional or a mask");
    return {true, call.has(smooth[1])};
  }
  if (wanted.size() != 2 || (!wanted[0] && (!wanted[1] || call.has(smooth[0]))) ||
      (!wanted[1] && call.has(smooth[1]))) {
    refuse(
        ACLNN_ERR_PARAM_INVALID,
        "outputMaskOptional must have two entries, not both false, and true for each smooth scale");
  }
  return {wanted[0], wanted[1]};
}

// In the order of the C parameters.
using DynamicOutputs = std::array<const aclTensor*, 5>;

void plan_dynamic(Call& call, const AddedNorm& norm, Pair smooth, const aclBoolArray* mask,
                  const DynamicOutputs& out) {
  require_alike(call, norm.x1, {norm.x2, norm.gamma, norm.beta, smooth[0], smooth[1]});
  for (const Operand& weights : {norm.gamma, norm.beta, smooth[0], smooth[1]})
    call.require_shape(weights, last_axis_of(call, norm.x1, 2));
  const std::array wanted = wanted_pairs(call, smooth, mask);
  call.set_rows(norm.x1, 1);
  const Pair codes{call.output_if(wanted[0], "y1Out", out[0]),
                   call.output_if(wanted[1], "y2Out", out[1])};
  const Operand sum = call.output("xOut", out[2]);
  const Pair scales{call.per_row(call.output_if(wanted[0], "scale1Out", out[3])),
                    call.per_row(call.output_if(wanted[1], "scale2Out", out[4]))};
  if (wanted[0])
    norm.quantise(call, {smooth[0]}, {codes[0], scales[0]}, wanted[1] ? Operand() : sum);
  if (wanted[1]) norm.quantise(call, {smooth[1]}, {codes[1], scales[1]}, sum);
}

}  // namespace

aclnnStatus aclnnAddRmsNormQuantGetWorkspaceSize(
    const aclTensor* x1, const aclTensor* x2, const aclTensor* gamma, const aclTensor* scales1,
    const aclTensor* scales2Optional, const aclTensor* zeroPoints1Optional,
    const aclTensor* zeroPoints2Optional, int64_t axis, double epsilon, bool divMode,
    const aclTensor* y1Out, const aclTensor* y2Out, const aclTensor* xOut, uint64_t* workspaceSize,
    aclOpExecutor** executor) {
  return prepare(__func__, workspaceSize, executor, [&](Call& call) {
    const AddedNorm norm{call.input("x1", x1), call.input("x2", x2), call.input("gamma", gamma),
                         epsilon};
    const FixedCodes fixed{
        {call.input("scales1", scales1), call.optional_input("scales2Optional", scales2Optional)},
        {call.optional_input("zeroPoints1Optional", zeroPoints1Optional),
         call.optional_input("zeroPoints2Optional", zeroPoints2Optional)},
        axis,
        divMode};
    const Pair codes{call.output("y1Out", y1Out),
                     call.output_if(scales2Optional != nullptr, "y2Out", y2Out)};
    fixed.plan(call, norm, codes, call.output("xOut", xOut), {});
  });
}
NORMFUSE_DEFINE_LAUNCH(aclnnAddRmsNormQuant)

aclnnStatus aclnnAddRmsNormQuantV2GetWorkspaceSize(
    const aclTensor* x1, const aclTensor* x2, const aclTensor* gamma, const aclTensor* scales1,
    const aclTensor* scales2Optional, const aclTensor* zeroPoints1Optional,
    const aclTensor* zeroPoints2Optional, const aclTensor* betaOptional, int64_t axis,
    double epsilon, bool divMode, const aclTensor* y1Out, const aclTensor* y2Out,
    const aclTensor* xOut, const aclTensor* rmsNormOut, uint64_t* workspaceSize,
    aclOpExecutor** executor) {
  return prepare(__func__, workspaceSize, executor, [&](Call& call) {
    AddedNorm norm{call.input("x1", x1), call.input("x2", x2), call.input("gamma", gamma), epsilon};
    const FixedCodes fixed{
        {call.input("scales1", scales1), call.optional_input("scales2Optional", scales2Optional)},
        {call.optional_input("zeroPoints1Optional", zeroPoints1Optional),
         call.optional_input("zeroPoints2Optional", zeroPoints2Optional)},
        axis,
        divMode};
    norm.beta = call.optional_input("betaOptional", betaOptional);
    const Pair codes{call.output("y1Out", y1Out),
                     call.output_if(scales2Optional != nullptr, "y2Out", y2Out)};
    const Operand sum = call.output("xOut", xOut);
    fixed.plan(call, norm, codes, sum,
               call.output_if(rmsNormOut != nullptr, "rmsNormOut", rmsNormOut));
  });
}
NORMFUSE_DEFINE_LAUNCH(aclnnAddRmsNormQuantV2)

aclnnStatus aclnnAddRmsNormDynamicQuantGetWorkspaceSize(
    const aclTensor* x1, const aclTensor* x2, const aclTensor* gamma,
    const aclTensor* smoothScale1Optional, const aclTensor* smoothScale2Optional, double epsilon,
    const aclTensor* y1Out, const aclTensor* y2Out, const aclTensor* xOut,
    const aclTensor* scale1Out, const aclTensor* scale2Out, uint64_t* workspaceSize,
    aclOpExecutor** executor) {
  return prepare(__func__, workspaceSize, executor, [&](Call& call) {
    const AddedNorm norm{call.input("x1", x1), call.input("x2", x2), call.input("gamma", gamma),
                         epsilon};
    const Pair smooth{call.optional_input("smoothScale1Optional", smoothScale1Optional),
                      call.optional_input("smoothScale2Optional", smoothScale2Optional)};
    plan_dynamic(call, norm, smooth, nullptr, {y1Out, y2Out, xOut, scale1Out, scale2Out});
  });
}
NORMFUSE_DEFINE_LAUNCH(aclnnAddRmsNormDynamicQuant)

aclnnStatus aclnnAddRmsNormDynamicQuantV2GetWorkspaceSize(
    const aclTensor* x1, const aclTensor* x2, const aclTensor* gamma,
    const aclTensor* smoothScale1Optional, const aclTensor* smoothScale2Optional,
    const aclTensor* betaOptional, double epsilon, const aclBoolArray* outputMaskOptional,
    const aclTensor* y1Out, const aclTensor* y2Out, const aclTensor* xOut,
    const aclTensor* scale1Out, const aclTensor* scale2Out, uint64_t* workspaceSize,
    aclOpExecutor** executor) {
  return prepare(__func__, workspaceSize, executor, [&](Call& call) {
    AddedNorm norm{call.input("x1", x1), call.input("x2", x2), call.input("gamma", gamma), epsilon};
    const Pair smooth{call.optional_input("smoothScale1Optional", smoothScale1Optional),
                      call.optional_input("smoothScale2Optional", smoothScale2Optional)};
    norm.beta = call.optional_input("betaOptional", betaOptional);
    plan_dynamic(call, norm, smooth, outputMaskOptional,
                 {y1Out, y2Out, xOut, scale1Out, scale2Out});
  });
}
NORMFUSE_DEFINE_LAUNCH(aclnnAddRmsNormDynamicQuantV2)

aclnnStatus aclnnRmsNormQuantGetWorkspaceSize(const aclTensor* x, const aclTensor* gamma,
                                              const aclTensor* beta, const aclTensor* scale,
                                              const aclTensor* offset, double epsilon, aclTensor* y,
                                              uint64_t* workspaceSize, aclOpExecutor** executor) {
  return prepare(__func__, workspaceSize, executor, [&](Call& call) {
    std::array in{call.input("x", x), call.input("gamma", gamma), call.input("beta", beta),
                  Operand(),          call.input("scale", scale), call.input("offset", offset)};
    require_alike(call, in[0], {in[1], in[2], in[4]});
    call.require_dtype(in[5], {DType::int8});
    for (const Operand& number : {in[4], in[5]}) call.require_shape(number, {1});
    const Dims row = last_axis_of(call, in[0], 1);
    for (Operand* weights : {&in[1], &in[2]}) {
      const TensorDesc& desc = call.desc(*weights);
      call.require_shape(*weights, desc.shape.size() == 2 ? Dims{1, row[0]} : row);
      *weights = call.view(*weights, row, {strides_of(desc)[desc.shape.size() - 1]});
    }
    call.plan("RmsNormQuant", in, {call.output("y", y), {}}, unrounded(epsilon));
  });
}
NORMFUSE_DEFINE_LAUNCH(aclnnRmsNormQuant)

aclnnStatus aclnnDynamicQuantGetWorkspaceSize(const aclTensor* x,
                                              const aclTensor* smoothScalesOptional,
                                              const aclTensor* yOut, const aclTensor* scaleOut,
                                              uint64_t* workspaceSize, aclOpExecutor** executor) {
  return prepare(__func__, workspaceSize, executor, [&](Call& call) {
    const std::array in{call.input("x", x),
                        call.optional_input("smoothScalesOptional", smoothScalesOptional)};
    require_alike(call, in[0], {in[1]});
    call.require_shape(in[1], last_axis_of(call, in[0], 2));
    call.set_rows(in[0], 1);
    call.plan("Quantize", in,
              {call.output("yOut", yOut), call.per_row(call.output("scaleOut", scaleOut))}, {});
  });
}
NORMFUSE_DEFINE_LAUNCH(aclnnDynamicQuant)
