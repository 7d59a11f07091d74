// ATB's norms: their parameters, and the limits that ATB has beyond the operators' own.
#include <algorithm>
#include <span>

#include "atb/infer_op_params.h"
#include "atb/planned_operation.h"
#include "atb/status.h"
#include "settings.h"

namespace normfuse::cann {
namespace {

using atb::infer::LayerNormParam;
using atb::infer::LayerNormWithStrideParam;
using atb::infer::RmsNormParam;
using Descs = std::vector<TensorDesc>;

template <class T>
void expect(std::string_view name, T value, T served, std::string_view served_name = "") {
  if (value == served) return;
  const auto number = [](T of) { return text_of(static_cast<double>(of)); };
  refuse(atb::ERROR_INVALID_PARAM, name, " is ", number(value), ", but only ",
         served_name.empty() ? number(served) : std::string(served_name), " is supported");
}

void expect_zeros(std::string_view name, std::span<const std::uint8_t> reserved) {
  if (std::ranges::max(reserved) != 0) refuse(atb::ERROR_INVALID_PARAM, name, " must be all zeros");
}

template <class Param>
void check_common(const Param& param, decltype(Param::layerType) norm,
                  std::string_view served = "the NORM form") {
  expect("layerType", param.layerType, norm, served);
  expect("normParam.quantType", param.normParam.quantType, atb::infer::QUANT_UNQUANT,
         "QUANT_UNQUANT");
  expect("normParam.dynamicQuantType", param.normParam.dynamicQuantType,
         atb::infer::DYNAMIC_QUANT_UNDEFINED, "DYNAMIC_QUANT_UNDEFINED");
  expect_zeros("normParam.rsv", param.normParam.rsv);
  expect_zeros("rsv", param.rsv);
}

// Setting the epsilon of the wrong struct is an easy mistake, and would otherwise go unnoticed. A
// copy of the one in force is harmless.
void expect_spare_epsilon(std::string_view name, float spare, float in_force) {
  if (spare != in_force) expect(name, spare, 1e-5F, "the default or normParam.epsilon");
}

template <class Param>
void check_other_forms(const Param& param) {
  const auto check = [&](const std::string& name, const auto& form) {
    expect(name + "quantType", form.quantType, atb::infer::QUANT_UNQUANT);
    expect_spare_epsilon(name + "epsilon", form.epsilon, param.normParam.epsilon);
    if constexpr (std::is_same_v<Param, RmsNormParam>) {
      expect(name + "hasBias", form.hasBias, false);
    } else {
      expect(name + "opMode", form.opMode, std::uint64_t{0});
      expect(name + "zoomScaleValue", form.zoomScaleValue, 1.0F);
    }
    expect_zeros(name + "rsv", form.rsv);
  };
  check("preNormParam.", param.preNormParam);
  check("postNormParam.", param.postNormParam);
}

void check_last_axis(const TensorDesc& x) {
  const auto bytes = static_cast<std::uint64_t>(x.shape[x.shape.size() - 1]) * size_of(x.dtype);
  if (bytes % 32 != 0) {
    fail(ErrorCode::invalid_shape, "x has shape ", x.shape, " of ", x.dtype,
         ", but its last axis must be a multiple of 32 bytes");
  }
}

void drop_leading_ones(TensorDesc& weights, std::size_t least_rank) {
  std::span<const std::int64_t> lengths(weights.shape.begin(), weights.shape.end());
  while (lengths.size() > least_rank && lengths.front() == 1) lengths = lengths.subspan(1);
  weights.shape = Dims(lengths);
}

OperationRecipe recipe_of(const LayerNormWithStrideParam& param) {
  check_common(param, LayerNormWithStrideParam::LAYER_NORM_NORM);
  expect("normParam.beginNormAxis", param.normParam.beginNormAxis, 0);
  expect("normParam.beginParamsAxis", param.normParam.beginParamsAxis, 0);
  return {.op = "LayerNormWithStride",
          .inputs = {"x", "gamma", "beta", "xStrides", "xOffset"},
          .outputs = {"y"},
          .attributes = {{"epsilon", param.normParam.epsilon}},
          .translate = [](Descs& inputs, Attributes&) { check_last_axis(inputs[0]); },
          .is_strided = true};
}

OperationRecipe recipe_of(const LayerNormParam& param) {
  check_common(param, LayerNormParam::LAYER_NORM_NORM);
  check_other_forms(param);
  const auto translate = [norm = param.normParam](Descs& inputs, Attributes& attributes) {
    const auto rank = std::ssize(inputs[0].shape);
    const auto from_start = [&](std::int64_t axis) { return axis < 0 ? axis + rank : axis; };
    const std::int64_t begin = from_start(norm.beginNormAxis);
    if (begin < 0 || begin >= rank) {
      refuse(atb::ERROR_INVALID_PARAM, "normParam.beginNormAxis is ", norm.beginNormAxis,
             ", but x has shape ", inputs[0].shape);
    }
    // 0 is the default, which clients leave in place.
    if (norm.beginParamsAxis != 0) {
      expect("normParam.beginParamsAxis", from_start(norm.beginParamsAxis), begin, "beginNormAxis");
    }
    drop_leading_ones(inputs[1], rank - begin);
    drop_leading_ones(inputs[2], rank - begin);
    attributes.emplace_back("axes", rank - begin);
  };
  return {"LayerNorm",
          {"x", "gamma", "beta"},
          {"y"},
          {{"epsilon", param.normParam.epsilon}},
          translate};
}

OperationRecipe plain_recipe_of(const RmsNormParam& param) {
  check_common(param, RmsNormParam::RMS_NORM_NORM, "the NORM or the PRENORM form");
  check_other_forms(param);
  const RmsNormParam::NormParam& norm = param.normParam;
  expect_spare_epsilon("normParam.layerNormEps", static_cast<float>(norm.layerNormEps),
                       norm.epsilon);
  const bool is_gemma = norm.modelType == RmsNormParam::GEMMA_MODEL;
  const bool in_float16 = norm.precisionMode == RmsNormParam::HIGH_PERFORMANCE_MODE;
  if (!is_gemma) {
    expect("normParam.modelType", norm.modelType, RmsNormParam::LLAMA_MODEL,
           "LLAMA_MODEL or GEMMA_MODEL");
  }
  if (!in_float16) {
    expect("normParam.precisionMode", norm.precisionMode, RmsNormParam::HIGH_PRECISION_MODE,
           "HIGH_PRECISION_MODE or HIGH_PERFORMANCE_MODE");
  }

  const auto translate = [=](Descs& inputs, Attributes& attributes) {
    if (in_float16 && (inputs[0].dtype != DType::float16 || inputs[1].dtype != DType::float16)) {
      fail(ErrorCode::invalid_dtype, "x and gamma have dtypes ", inputs[0].dtype, " and ",
           inputs[1].dtype, ", but HIGH_PERFORMANCE_MODE needs float16");
    }
    check_last_axis(inputs[0]);
    drop_leading_ones(inputs[1], 1);
    if (!norm.rstd) attributes.emplace_back("axes", 1);
  };
  OperationRecipe recipe{"RmsNorm",
                         {"x", "gamma"},
                         {"y"},
                         {{"epsilon", norm.epsilon},
                          {"gamma_offset", is_gemma ? 1 : 0},
                          {"rounding", in_float16 ? Rounding::llama : settings().rounding}},
                         translate};
  if (norm.rstd) recipe.outputs.emplace_back("rstd");
  return recipe;
}

// The members of the other forms must keep their defaults, as ever.
OperationRecipe prenorm_recipe_of(RmsNormParam param) {
  const float epsilon = param.preNormParam.epsilon;
  if (param.normParam.epsilon != epsilon)
    expect("normParam.epsilon", param.normParam.epsilon, 1e-5F,
           "the default or preNormParam.epsilon");
  expect("normParam.rstd", param.normParam.rstd, false);
  expect("normParam.modelType", param.normParam.modelType, RmsNormParam::LLAMA_MODEL);
  expect("normParam.precisionMode", param.normParam.precisionMode,
         RmsNormParam::HIGH_PRECISION_MODE);
  param.layerType = RmsNormParam::RMS_NORM_NORM;
  param.normParam.epsilon = epsilon;
  const auto translate = [](Descs& inputs, Attributes& attributes) {
    check_last_axis(inputs[0]);
    drop_leading_ones(inputs[2], 1);
    attributes.emplace_back("axes", 1);
  };
  return {"AddRmsNorm",
          {"x", "residual", "gamma"},
          {"y", "", "sum"},
          plain_recipe_of(param).attributes,
          translate};
}

OperationRecipe int8_recipe_of(RmsNormParam param) {
  RmsNormParam::NormParam& norm = param.normParam;
  const bool is_dynamic = norm.dynamicQuantType == atb::infer::DYNAMIC_QUANT_SYMMETRIC;
  expect("normParam.rstd", norm.rstd, false);
  expect("normParam.precisionMode", norm.precisionMode, RmsNormParam::HIGH_PRECISION_MODE);
  norm.quantType = atb::infer::QUANT_UNQUANT;
  if (is_dynamic) norm.dynamicQuantType = atb::infer::DYNAMIC_QUANT_UNDEFINED;
  OperationRecipe recipe = plain_recipe_of(param);
  recipe.op = "RmsNormQuant";
  recipe.inputs = {"x", "gamma", "beta"};
  if (!is_dynamic) recipe.inputs.insert(recipe.inputs.end(), {"", "scale", "offset"});
  if (is_dynamic) recipe.outputs.emplace_back("scale");
  recipe.has_scale_for_each_row = is_dynamic;
  std::ranges::find(recipe.attributes, "rounding", &Attribute::name)->value = Rounding::once;
  recipe.translate = [is_dynamic](Descs& inputs, Attributes& attributes) {
    const TensorDesc& x = inputs[0];
    if (size_of(x.dtype) != 2 ||
        (!is_dynamic && (inputs[4].dtype != x.dtype || inputs[5].dtype != DType::int8)))
      fail(ErrorCode::invalid_dtype,
           "x must be float16 or bfloat16, any scale must have its dtype, and any offset must be "
           "int8");
    if (x.shape[x.shape.size() - 1] % 32 != 0 ||
        (is_dynamic ? x.shape.size() < 2
                    : inputs[4].shape != Dims{1} || inputs[5].shape != Dims{1})) {
      fail(ErrorCode::invalid_shape, "x has shape ", x.shape,
           ", which must end in a multiple of 32, and ",
           is_dynamic ? "have rank 2 or more" : "scale and offset must have [1]");
    }
    drop_leading_ones(inputs[1], 1);
    drop_leading_ones(inputs[2], 1);
    attributes.emplace_back("axes", 1);
  };
  return recipe;
}

OperationRecipe recipe_of(const RmsNormParam& param) {
  if (param.layerType == RmsNormParam::RMS_NORM_PRENORM) return prenorm_recipe_of(param);
  return param.normParam.quantType == atb::infer::QUANT_INT8 ? int8_recipe_of(param)
                                                             : plain_recipe_of(param);
}

template <class Param>
atb::Status create(const Param& param, atb::detail::Engine** operation) {
  return atb_call("atb::CreateOperation", [&] {
    if (operation == nullptr) refuse(atb::ERROR_INVALID_PARAM, "operation is null");
    *operation = new PlannedOperation(recipe_of(param));
  });
}

}  // namespace
}  // namespace normfuse::cann

namespace atb::detail {

Status CreateEngine(const infer::LayerNormParam& param, Engine** engine) {
  return normfuse::cann::create(param, engine);
}

Status CreateEngine(const infer::LayerNormWithStrideParam& param, Engine** engine) {
  return normfuse::cann::create(param, engine);
}

Status CreateEngine(const infer::RmsNormParam& param, Engine** engine) {
  return normfuse::cann::create(param, engine);
}

}  // namespace atb::detail
