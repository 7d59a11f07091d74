#include "cpu/elementwise/element_loop.h"
#include "cuda/cast_launch.h"
#include "ops/common.h"
#include "ops/elementwise.h"
#include "ops/operators.h"
#include "ops/traffic.h"
#include "support/fail.h"

namespace normfuse {
namespace {

DType wanted_dtype(const Signature& call) { return chosen<DType>(call, "dtype"); }

void check_mode(const Signature& call) {
  const DType to = wanted_dtype(call);
  const auto mode = chosen<CastMode>(call, "mode");
  if (is_float8(to) && mode != CastMode::none && mode != CastMode::rint) {
    call.refuse(ErrorCode::invalid_attribute,
                concat("mode is \"", mode, "\", but a cast to ", to, " rounds only to nearest"));
  }
  if (mode == CastMode::odd && is_integer(to)) {
    call.refuse(ErrorCode::invalid_attribute,
                concat("mode is \"odd\", which needs a float dtype, but dtype is ", to));
  }
}

std::unique_ptr<const Kernel> plan_on_cuda(const Signature& call) {
  const TensorDesc& x = call.inputs()[0];
  const DType to = wanted_dtype(call);
  const auto is_served = [](DType dtype) { return is_float_type(dtype) || is_float8(dtype); };
  if (!is_served(x.dtype) || !is_served(to)) {
    call.refuse(ErrorCode::unsupported,
                concat("it is from ", x.dtype, " to ", to, ", but on a GPU must be among ",
                       join(float_types(), ", "), " and fp8"));
  }
  return std::make_unique<cuda::CastLaunch>(
      call.op(), x, to,
      CastOptions{chosen<CastMode>(call, "mode"), call.attribute<bool>("saturate")});
}

std::unique_ptr<const Kernel> plan_cast(const Signature& call, const PlanOptions& options) {
  if (call.device().kind == DeviceKind::cuda) return plan_on_cuda(call);
  const SinglePass pass(call, options);
  return std::make_unique<cpu::ElementLoop>(
      call.inputs(), call.outputs()[0], cast_spans(call, pass.target), pass.tiling, pass.target);
}

}  // namespace

cpu::SpanChain cast_spans(const Signature& call, const cpu::Target& target) {
  return cpu::find_cast(target, call.inputs()[0].dtype, call.outputs()[0].dtype,
                        chosen<CastMode>(call, "mode"), call.attribute<bool>("saturate"));
}

Prototype declare_cast() {
  using enum CastMode;
  const std::vector dtypes(kAllDTypes.begin(), kAllDTypes.end());
  return Prototype("Cast", "Converts to another dtype, with one rounding.")
      .planner(plan_cast)
      .devices({DeviceKind::cpu, DeviceKind::cuda})
      .input(with_float8(Port("x", "The values."), dtypes).formats(all_formats()).any_strides())
      .output(with_float8(Port("y", "The result."), dtypes)
                  .dtype_named_by("dtype")
                  .format_of("x")
                  .shape_of("x")
                  .may_overwrite({"x"}))
      .attribute(choice_attribute("dtype", "The result's dtype.", dtypes))
      .attribute(choice_attribute<CastMode>(
                     "mode", "Which neighbour is picked for a value that the dtype lacks.",
                     {none, rint, floor, ceil, round, trunc, odd})
                     .default_to("none"))
      .attribute(AttributeSpec("saturate", AttributeKind::boolean,
                               "Clamp finite values that would overflow or wrap.")
                     .default_to(false))
      .check(check_mode);
}

}  // namespace normfuse
