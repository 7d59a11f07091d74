#include <optional>

#include "core/layout.h"
#include "cpu/elementwise/element_loop.h"
#include "cpu/layouts/image_copy.h"
#include "ops/common.h"
#include "ops/operators.h"
#include "ops/traffic.h"
#include "support/fail.h"

namespace normfuse {
namespace {

// The lengths that all formats share, any of which may be unknown.
struct Image {
  std::int64_t n, c, h, w, c0;
};

Format wanted_format(const Signature& call) { return chosen<Format>(call, "format"); }

// ND is NCHW without the label.
bool is_a_copy(Format from, Format to) {
  const auto labelled = [](Format format) { return format == Format::nd ? Format::nchw : format; };
  return labelled(from) == labelled(to);
}

std::int64_t blocks_of(std::int64_t channels, std::int64_t c0) {
  return channels == kUnknownLength ? kUnknownLength : (channels + c0 - 1) / c0;
}

// The length that x has, which an attribute may repeat.
std::int64_t agreed(const Signature& call, std::string_view attribute, std::int64_t length) {
  if (!call.is_given(attribute)) return length;
  const auto given = call.attribute<std::int64_t>(attribute);
  if (length != kUnknownLength && length != given) {
    call.refuse(ErrorCode::invalid_attribute, concat(attribute, " is ", given, ", but x ",
                                                     call.inputs()[0].shape, " has ", length));
  }
  return given;
}

Image blocked_image(const Signature& call) {
  const Dims& x = call.inputs()[0].shape;
  const std::int64_t c0 = agreed(call, "c0", x[4]);
  if (c0 == 0)
    call.refuse(ErrorCode::invalid_shape, concat("x has shape ", x, ", but C0 must be at least 1"));
  if (!call.is_given("channels") && wanted_format(call) != Format::nc1hwc0) {
    call.refuse(ErrorCode::invalid_attribute,
                "channels is not given, but is needed to leave NC1HWC0");
  }
  const std::int64_t channels = agreed(call, "channels", kUnknownLength);
  if (std::min({channels, c0, x[1]}) != kUnknownLength && blocks_of(channels, c0) != x[1]) {
    call.refuse(ErrorCode::invalid_attribute,
                concat("channels is ", channels, ", which makes ", blocks_of(channels, c0),
                       " blocks of ", c0, ", but x ", x, " has ", x[1]));
  }
  return {x[0], channels, x[2], x[3], c0};
}

Image plain_image(const Signature& call) {
  const TensorDesc& desc = call.inputs()[0];
  const Dims& x = desc.shape;
  if (call.is_given("c0") && wanted_format(call) != Format::nc1hwc0) {
    call.refuse(ErrorCode::invalid_attribute, "c0 is given, but neither format is NC1HWC0");
  }
  const std::int64_t c0 = call.is_given("c0")        ? call.attribute<std::int64_t>("c0")
                          : size_of(desc.dtype) == 1 ? 32
                                                     : 16;
  if (desc.format == Format::nhwc) return {x[0], agreed(call, "channels", x[3]), x[1], x[2], c0};
  return {x[0], agreed(call, "channels", x[1]), x[2], x[3], c0};
}

void check_formats(const Signature& call) {
  const Format from = call.inputs()[0].format;
  const Format to = wanted_format(call);
  if ((from == Format::nd || to == Format::nd) && !is_a_copy(from, to)) {
    call.refuse(ErrorCode::invalid_format, concat("x has format ", from, " and format is ", to,
                                                  ", but ND converts only to and from NCHW"));
  }
}

Image image_of(const Signature& call) {
  return call.inputs()[0].format == Format::nc1hwc0 ? blocked_image(call) : plain_image(call);
}

Dims result_shape(const Signature& call) {
  const TensorDesc& x = call.inputs()[0];
  const Format to = wanted_format(call);
  if (x.format == Format::nd && x.shape.size() != 4) {
    if (to == Format::nd && !call.is_given("channels") && !call.is_given("c0")) return x.shape;
    call.refuse(ErrorCode::invalid_shape,
                concat("x has shape ", x.shape, ", but must have rank 4"));
  }
  const auto [n, c, h, w, c0] = image_of(call);
  if (is_a_copy(x.format, to)) return x.shape;
  if (to == Format::nc1hwc0) return {n, blocks_of(c, c0), h, w, c0};
  return to == Format::nhwc ? Dims{n, h, w, c} : Dims{n, c, h, w};
}

// Whether y has just x's elements, in x's row-major order.
bool keeps_order(const Signature& call) {
  const TensorDesc& x = call.inputs()[0];
  const TensorDesc& y = call.outputs()[0];
  if (is_a_copy(x.format, y.format))
    return y.format != Format::nc1hwc0 || !call.is_given("channels");
  const Image image = image_of(call);
  return count_elements(x.shape) == count_elements(y.shape) &&
         (image.c == 1 || image.h * image.w == 1);
}

std::unique_ptr<const Kernel> plan_trans_data(const Signature& call, const PlanOptions& options) {
  const SinglePass pass(call, options);
  const TensorDesc& x = call.inputs()[0];
  const TensorDesc& y = call.outputs()[0];
  if (!keeps_order(call) && count_elements(y.shape) > 0)
    return std::make_unique<cpu::ImageCopy>(x, y, image_of(call).c, pass.tiling, pass.target);
  const cpu::SpanChain copy = cpu::find_cast(pass.target, x.dtype, y.dtype, CastMode::none, false);
  const TensorDesc result{y.dtype, count_elements(y.shape) > 0 ? x.shape : y.shape};
  return std::make_unique<cpu::ElementLoop>(call.inputs(), result, copy, pass.tiling, pass.target);
}

AttributeSpec length_attribute(std::string name, std::string description, double least) {
  return AttributeSpec(std::move(name), AttributeKind::integer, std::move(description))
      .optional()
      .at_least(least)
      .at_most(kMaxLength);
}

}  // namespace

Prototype declare_trans_data() {
  const std::vector formats = all_formats();
  return Prototype("TransData", "Converts to another format.")
      .planner(plan_trans_data)
      .check(check_formats)
      .input(with_float8(Port("x", "The images."),
                         {DType::float32, DType::float16, DType::bfloat16, DType::int32,
                          DType::int16, DType::int8, DType::uint8, DType::boolean,
                          DType::float8_e4m3fn, DType::float8_e5m2})
                 .formats(formats)
                 .any_strides())
      .output(Port("y", "The result. Padding is zero.")
                  .dtype_of("x")
                  .formats(formats)
                  .format_from(wanted_format, "as format says")
                  .shape_from(result_shape, "x's, in that format"))
      .attribute(choice_attribute("format", "The result's format.", formats))
      .attribute(length_attribute("channels",
                                  "The number of channels, which is needed to leave NC1HWC0.", 0))
      .attribute(length_attribute(
          "c0", "Channels per block of NC1HWC0. Without it 16, or 32 for 1-byte elements.", 1));
}

}  // namespace normfuse
