#include "ops/quant_ports.h"

#include <algorithm>

#include "core/layout.h"
#include "ops/common.h"
#include "prototype/checked_call.h"
#include "support/fail.h"

namespace normfuse {
namespace {

const Dims& shape_of_rows(const Signature& call) {
  return call.inputs()[*CheckedCall::behind(call).rules.rows_input].shape;
}

void check_kind_of_scale(const Signature& call) {
  const bool is_fixed = !is_absent(call.input("fixed_scale"));
  if (is_fixed && call.is_given("group"))
    call.refuse(ErrorCode::invalid_attribute, "group is given, but a fixed scale has no groups");
  if (is_absent(call.input("zero_point"))) return;
  if (!is_fixed)
    call.refuse(ErrorCode::missing_argument, "zero_point is given, but needs fixed_scale");
  if (const auto dtype = chosen<DType>(call, "dtype"); dtype != DType::int8) {
    call.refuse(ErrorCode::invalid_attribute,
                concat("dtype is ", dtype, ", but must be int8 with a zero point"));
  }
}

void check_calibration(const Signature& call) {
  const Dims& x = shape_of_rows(call);
  const std::size_t row_axes = call.row_axes().value_or(1);
  for (const std::string_view name : kCalibrationPorts) {
    const Dims& shape = call.input(name).shape;
    bool fits = shape.size() <= x.size();
    for (std::size_t back = 1; fits && back <= shape.size(); ++back) {
      const std::int64_t own = shape[shape.size() - back];
      const std::int64_t wanted = back <= row_axes ? x[x.size() - back] : 1;
      fits = own == 1 || own == wanted || own == kUnknownLength || wanted == kUnknownLength;
    }
    if (fits) continue;
    call.refuse(ErrorCode::invalid_shape,
                concat(name, " has shape ", shape, ", but must be one number, or one per column: ",
                       Dims(std::span(x.end() - row_axes, x.end()))));
  }
}

Dims shape_of_scale(const Signature& call) {
  Dims shape = shape_of_rows(call);
  std::int64_t& last = shape[shape.size() - 1];
  if (!call.is_given("group")) {
    last = 1;
  } else if (last != kUnknownLength) {
    const auto group = call.attribute<std::int64_t>("group");
    if (last % group != 0) {
      call.refuse(ErrorCode::invalid_attribute,
                  concat("group is ", group, ", but must divide the last axis, ", last));
    }
    last /= group;
  }
  return shape;
}

Port calibration(std::string name, const std::string& description, std::vector<DType> dtypes) {
  return Port(std::move(name), description + " One number, or one per column.")
      .dtypes(std::move(dtypes))
      .any_strides()
      .optional();
}

}  // namespace

Prototype quantised(const std::string& x, Prototype prototype) {
  const std::vector codes{DType::int8, DType::float8_e4m3fn, DType::float8_e5m2};
  std::vector<DType> numbers = float_types();
  numbers.insert(numbers.end(), {DType::int64, DType::int32, DType::int8});
  return prototype.devices({DeviceKind::cpu, DeviceKind::cuda})
      .input(calibration("smooth", "Multiplies the values first.", float_types()))
      .input(calibration("fixed_scale", "Takes the place of scale.", float_types()))
      .input(calibration("zero_point", "Added to the quotient, with a fixed scale.", numbers))
      .output(
          Port("q", "The codes.").dtypes(codes).dtype_named_by("dtype").shape_of(x).dense_rows())
      .output(PortRules::absent_with(
          "fixed_scale",
          Port("scale", "What gives the values back. There is none with a fixed scale.")
              .dtypes({DType::float32})
              .shape_from(shape_of_scale, x + "'s, with one per group on the last axis")
              .dense_rows()))
      .attribute(choice_attribute("dtype", "The codes' dtype.", codes).default_to(DType::int8))
      .attribute(AttributeSpec("group", AttributeKind::integer,
                               "How many columns share a scale. By default, all of the last axis.")
                     .at_least(1)
                     .optional())
      .check(check_kind_of_scale)
      .check_shapes(check_calibration);
}

std::int64_t group_cols(const Signature& call) {
  const Dims& x = shape_of_rows(call);
  return call.is_given("group") ? call.attribute<std::int64_t>("group") : x[x.size() - 1];
}

}  // namespace normfuse
