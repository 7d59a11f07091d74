#include "ge/descs.h"

#include <utility>

#include "ge/state.h"
#include "support/fail.h"
#include "types.h"

namespace normfuse::cann {
namespace {

Format format_of(ge::Format format) {
  // acl has no such label.
  if (format == ge::FORMAT_CHWN) return Format::nd;
  if (const std::optional<Format> found = find_format(format)) return *found;
  fail(ErrorCode::invalid_format, "the Format is ", static_cast<int>(format),
       ", but must be a plain one such as FORMAT_ND, or FORMAT_NC1HWC0");
}

}  // namespace

DType dtype_of(std::int64_t ge_type) {
  const DType dtype = find_dtype(ge_type);
  if (dtype == DType::none) {
    fail(ErrorCode::invalid_dtype, "the DataType is ", ge_type, ", which no operator here takes");
  }
  return dtype;
}

TensorDesc declared_by(const ge::TensorDesc& desc) {
  const Dims shape = desc.GetShape().GetDims();
  const bool has_type =
      ge::detail::Access::has_type(desc) && desc.GetDataType() != ge::DT_UNDEFINED;
  return {.dtype = has_type ? dtype_of(desc.GetDataType()) : DType::none,
          .shape = shape.empty() ? Dims{kUnknownRank} : shape,
          .format = format_of(desc.GetFormat())};
}

ConstTensorView view_of(const ge::Tensor& tensor) {
  const ge::TensorDesc& given = ge::detail::Access::state(tensor).desc;
  const ge::Shape shape = given.GetShape();
  const TensorDesc desc{.dtype = dtype_of(given.GetDataType()),
                        .shape = shape.GetDims(),
                        .format = format_of(given.GetFormat())};
  const std::int64_t count = shape.GetShapeSize();
  std::size_t size = 0;
  if (count < 0 || __builtin_mul_overflow(count, size_of(desc.dtype), &size)) {
    fail(ErrorCode::invalid_shape, "the Tensor has shape ", desc.shape,
         ", but must have known lengths that fit in memory");
  }
  if (tensor.GetSize() != size) {
    fail(ErrorCode::invalid_shape, "the Tensor holds ", tensor.GetSize(), " bytes, but ",
         desc.dtype, " ", desc.shape, " takes ", size);
  }
  return {tensor.GetData(), desc};
}

ge::Tensor to_ge_tensor(Tensor tensor, ge::Format label) {
  const auto owner = std::make_shared<Tensor>(std::move(tensor));
  const Dims& shape = owner->shape();
  const ge::Tensor result(
      ge::TensorDesc(ge::Shape(std::vector(shape.begin(), shape.end())),
                     owner->desc().format == Format::nc1hwc0 ? ge::FORMAT_NC1HWC0 : label,
                     static_cast<ge::DataType>(to_acl_type(owner->dtype()))));
  auto& state = ge::detail::Access::state(result);
  state.data = {owner, static_cast<std::uint8_t*>(owner->data())};
  state.size = owner->size_bytes();
  return result;
}

}  // namespace normfuse::cann
