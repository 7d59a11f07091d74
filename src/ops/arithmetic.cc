// Add, Sub and Mul, which differ in one line each.
#include <algorithm>
#include <utility>

#include "core/layout.h"
#include "cpu/elementwise/element_loop.h"
#include "ops/common.h"
#include "ops/elementwise.h"
#include "ops/operators.h"
#include "ops/traffic.h"
#include "support/fail.h"

namespace normfuse {
namespace {

DType result_dtype(const Signature& call) {
  if (call.is_given("dtype")) return chosen<DType>(call, "dtype");
  if (!is_absent(call.outputs()[0])) return call.outputs()[0].dtype;
  const DType first = call.inputs()[0].dtype;
  return first == call.inputs()[1].dtype ? first : DType::float32;
}

Dims broadcast_shape(const Signature& call) {
  const Dims& x1 = call.inputs()[0].shape;
  const Dims& x2 = call.inputs()[1].shape;
  Dims shape = x1.size() >= x2.size() ? x1 : x2;
  const Dims& shorter = x1.size() >= x2.size() ? x2 : x1;
  for (std::size_t axis = 0; axis < shorter.size(); ++axis) {
    std::int64_t& length = shape[shape.size() - shorter.size() + axis];
    const std::int64_t other = shorter[axis];
    if (other == 1 || other == length) continue;
    if (length == 1 || length == kUnknownLength) {
      length = other;
    } else if (other != kUnknownLength) {
      call.refuse(ErrorCode::invalid_shape,
                  concat("x2 has shape ", x2, ", but must broadcast with x1 ", x1));
    }
  }
  return shape;
}

// A plain tensor may join one with a format, as a bias does. Two formats cannot be mixed.
Format result_format(const Signature& call) {
  const Format x1 = call.inputs()[0].format;
  const Format x2 = call.inputs()[1].format;
  if (x1 != x2 && x1 != Format::nd && x2 != Format::nd) {
    call.refuse(ErrorCode::invalid_format, concat("x2 has format ", x2, ", but must have ND or ",
                                                  x1, " (as x1); only TransData converts formats"));
  }
  return x1 != Format::nd ? x1 : x2;
}

std::unique_ptr<const Kernel> plan_arithmetic(const Signature& call, const PlanOptions& options) {
  const SinglePass pass(call, options);
  return std::make_unique<cpu::ElementLoop>(call.inputs(), call.outputs()[0],
                                            arithmetic_spans(call, pass.target), pass.tiling,
                                            pass.target);
}

Prototype declare(std::string name, std::string description) {
  const auto operand = [](std::string port, std::string text) {
    return Port(std::move(port), std::move(text)).dtypes(float_types()).formats(plain_formats());
  };
  return Prototype(std::move(name), std::move(description))
      .planner(plan_arithmetic)
      .input(operand("x1", "The first operand.").any_strides())
      .input(operand("x2", "The second operand.").any_strides())
      .output(operand("y", "The result.")
                  .dtype_from(result_dtype, "as dtype says")
                  .format_from(result_format, "the inputs', where ND gives way")
                  .shape_from(broadcast_shape, "x1's and x2's, broadcast")
                  .may_overwrite({"x1", "x2"}))
      .attribute(choice_attribute("dtype",
                                  "The result's dtype. Without it: a given y's, or the inputs', or "
                                  "float32 if they differ.",
                                  float_types())
                     .optional());
}

}  // namespace

cpu::SpanChain arithmetic_spans(const Signature& call, const cpu::Target& target) {
  const auto arithmetic =
      call.op() == "Mul" ? cpu::Arithmetic::multiply : cpu::Arithmetic::multiply_add;
  const float alpha = call.op() == "Add"   ? call.attribute<float>("alpha")
                      : call.op() == "Sub" ? -1
                                           : 1;
  return {{cpu::find_arithmetic(target, arithmetic, call.inputs()[0].dtype, call.inputs()[1].dtype,
                                call.outputs()[0].dtype),
           {.alpha = alpha}}};
}

Prototype declare_add() {
  return declare("Add", "x1 + alpha * x2, as one fused multiply-add.")
      .attribute(
          AttributeSpec("alpha", AttributeKind::floating, "The factor of x2.").default_to(1));
}

Prototype declare_sub() { return declare("Sub", "x1 - x2."); }

Prototype declare_mul() { return declare("Mul", "x1 * x2."); }

}  // namespace normfuse
