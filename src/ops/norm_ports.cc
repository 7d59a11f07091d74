#include "ops/norm_ports.h"

#include <utility>

#include "core/layout.h"
#include "support/fail.h"

namespace normfuse {
namespace {

Port statistic(const std::string& x, std::string name, std::string description) {
  return Port(std::move(name), std::move(description))
      .dtypes({DType::float32})
      .one_per_row_of(x)
      .dense_rows();
}

}  // namespace

Port activation(std::string name, std::string description) {
  return Port(std::move(name), std::move(description))
      .dtypes({DType::float32, DType::float16, DType::bfloat16})
      .rank(1, kMaxRank)
      .in_rows();
}

Port like(const std::string& x, std::string name, std::string description) {
  return Port(std::move(name), std::move(description)).dtype_of(x).shape_of(x);
}

Port weights(const std::string& x, std::string name, std::string description) {
  return Port(std::move(name), std::move(description))
      .dtype_of(x)
      .dtypes({DType::float32})
      .trailing_axes_of(x);
}

Port gamma_of(const std::string& x) {
  return weights(x, "gamma", "The weights. Their axes are the ones normalised.");
}

Port beta_of(const std::string& x) { return weights(x, "beta", "Added after gamma is applied."); }

Port rstd_of(const std::string& x) {
  return statistic(x, "rstd", "The reciprocal of the root that each row is divided by.");
}

Port mean_of(const std::string& x) { return statistic(x, "mean", "The mean of each row."); }

Port result(const std::vector<std::string>& inputs, std::string name, std::string description) {
  return like(inputs.front(), std::move(name), std::move(description))
      .dense_rows()
      .may_overwrite(inputs);
}

Port output_gradient() {
  return like("x", "dy", "The gradient of the result.").dtypes({DType::float32});
}

Port saved_input() { return activation("x", "What the forward call normalised."); }

Port residual_gradient() { return like("x", "dresidual", "Added to dx.").optional(); }

Port input_gradient() {
  return like("x", "dx", "The gradient of x.").may_overwrite({"dy", "x", "dresidual"}).optional();
}

Port weight_gradient(const std::string& x, std::string name, std::string description) {
  return Port(std::move(name), std::move(description))
      .dtypes({DType::float32})
      .trailing_axes_of(x)
      .optional();
}

AttributeRules epsilon_attribute(double default_value) {
  return {.name = "epsilon",
          .description = "Added under the root.",
          .default_value = default_value,
          .least = 0};
}

AttributeRules rounding_attribute(const std::vector<Rounding>& choices) {
  AttributeRules rules{.name = "rounding",
                       .description = "Where values are rounded to the activation's dtype.",
                       .default_value = text_of(choices.front())};
  for (const Rounding choice : choices) rules.choices.push_back(text_of(choice));
  return rules;
}

AttributeRules gamma_offset_attribute() {
  return {
      .name = "gamma_offset", .description = "Added to gamma in float32.", .default_value = 0.0};
}

AttributeRules axes_attribute() {
  return {.name = "axes",
          .description = "How many trailing axes are normalised when there are no weights.",
          .default_value = 1,
          .least = 1};
}

Rounding rounding_of(const Signature& call) {
  const auto name = call.attributes.get<std::string_view>("rounding");
  if (name == name_of(Rounding::unfused)) return Rounding::unfused;
  return name == name_of(Rounding::llama) ? Rounding::llama : Rounding::once;
}

cpu::NormMath rms_math(const Signature& call) {
  return {.rounding = rounding_of(call),
          .epsilon = call.attributes.get<float>("epsilon"),
          .gamma_offset = call.attributes.get<float>("gamma_offset")};
}

void check_gamma_offset(const Signature& call, const TensorDesc& gamma) {
  const auto offset = call.attributes.get<float>("gamma_offset");
  if (offset != 0 && is_absent(gamma)) {
    fail(ErrorCode::invalid_attribute, call.prototype.name(), ": gamma_offset is ", offset,
         ", but must be 0 when there is no gamma");
  }
}

}  // namespace normfuse
