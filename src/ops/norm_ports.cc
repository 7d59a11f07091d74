#include "ops/norm_ports.h"

#include <utility>

#include "core/layout.h"
#include "ops/common.h"
#include "prototype/rules.h"
#include "support/fail.h"

namespace normfuse {
namespace {

Port statistic(const std::string& x, std::string name, std::string description) {
  return Port(std::move(name), std::move(description)).dtypes({DType::float32}).one_per_row_of(x);
}

}  // namespace

Port elements(std::string name, std::string description) {
  return Port(std::move(name), std::move(description))
      .dtypes(float_types())
      .rank(1, kMaxRank)
      .any_strides();
}

Port activation(std::string name, std::string description) {
  return elements(std::move(name), std::move(description)).in_rows();
}

Port like(const std::string& x, std::string name, std::string description) {
  return Port(std::move(name), std::move(description)).dtype_of(x).shape_of(x).any_strides();
}

Port weights(const std::string& x, std::string name, std::string description) {
  return Port(std::move(name), std::move(description))
      .dtype_of(x)
      .dtypes(float_types())
      .dtypes_on(kAllProducts, {DType::float32})
      .trailing_axes_of(x)
      .any_strides();
}

Port gamma_of(const std::string& x) {
  return PortRules::broadcasting(
      weights(x, "gamma", "The weights. Their axes are the ones normalised."));
}

Port beta_of(const std::string& x) {
  return PortRules::broadcasting(weights(x, "beta", "Added after gamma is applied."));
}

Port rstd_of(const std::string& x) {
  return statistic(x, "rstd", "The reciprocal of the root that each row is divided by.")
      .dense_rows();
}

Port mean_of(const std::string& x) {
  return statistic(x, "mean", "The mean of each row.").dense_rows();
}

Port result(const std::vector<std::string>& inputs, std::string name, std::string description) {
  return like(inputs.front(), std::move(name), std::move(description))
      .dense_rows()
      .may_overwrite(inputs);
}

Port in_named_dtype(Port output) {
  return output.dtypes(float_types()).dtypes_on(kAllProducts, {}).dtype_named_by("dtype");
}

Port second_addend() {
  return like("x1", "x2", "The second addend.").dtypes(float_types()).dtypes_on(kAllProducts, {});
}

Port of_sum(std::string name, std::string description) {
  return PortRules::wide_enough_for("x2",
                                    result({"x1", "x2"}, std::move(name), std::move(description))
                                        .dtypes({DType::float32})
                                        .dtypes_on(kAllProducts, {}));
}

Port output_gradient() {
  return like("x", "dy", "The gradient of the result.")
      .dtypes(float_types())
      .dtypes_on(kAllProducts, {DType::float32});
}

Port saved_input() { return activation("x", "What the forward call normalised.").in_rows("axes"); }

Port residual_gradient() { return like("x", "dresidual", "Added to dx.").optional(); }

Port input_gradient() {
  return Port("dx", "The gradient of x.")
      .dtype_of("x")
      .shape_of("x")
      .may_overwrite({"dy", "x", "dresidual"})
      .optional();
}

Port weight_gradient(const std::string& x, std::string name, std::string description) {
  return PortRules::broadcasting(Port(std::move(name), std::move(description))
                                     .dtypes({DType::float32})
                                     .trailing_axes_of(x)
                                     .optional());
}

AttributeSpec epsilon_attribute(double default_value) {
  return AttributeSpec("epsilon", AttributeKind::floating, "Added under the root.")
      .default_to(default_value)
      .at_least(0);
}

AttributeSpec rounding_attribute(const std::vector<Rounding>& choices) {
  return choice_attribute("rounding", "Where values are rounded to the activation's dtype.",
                          choices)
      .default_to(choices.front());
}

AttributeSpec gamma_offset_attribute() {
  return AttributeSpec("gamma_offset", AttributeKind::floating,
                       "Added to gamma in float32. Gemma uses 1.")
      .default_to(0);
}

AttributeSpec axes_attribute() {
  return AttributeSpec(
             "axes", AttributeKind::integer,
             "How many trailing axes are normalised. Weights take the place of the default.")
      .default_to(1)
      .at_least(1);
}

AttributeSpec dtype_attribute() {
  return choice_attribute("dtype", "The result's dtype, if it is not the activation's.",
                          float_types())
      .optional();
}

AttributeSpec activation_attribute() {
  using enum Activation;
  return choice_attribute<Activation>("activation", "What is done to the gate.",
                                      {silu, sigmoid, gelu, gelu_tanh})
      .default_to(silu);
}

AttributeSpec order_attribute() {
  return choice_attribute<GateOrder>("order", "Whether the gate comes after the norm.",
                                     {GateOrder::after, GateOrder::before})
      .default_to(GateOrder::after);
}

void check_gamma_offset(const Signature& call) {
  const auto offset = call.attribute<float>("gamma_offset");
  if (offset != 0 && is_absent(call.input("gamma"))) {
    fail(ErrorCode::invalid_attribute, call.op(), ": gamma_offset is ", offset,
         ", but must be 0 when there is no gamma");
  }
}

}  // namespace normfuse
