#include "normfuse/tensor.h"

#include <utility>

#include "core/layout.h"
#include "core/memory.h"
#include "support/fail.h"

namespace normfuse {

Tensor::Tensor(DType dtype, const Dims& shape, Format format, Device device)
    : view_{nullptr, {dtype, shape, {}, format, device}} {
  const Argument argument{"Tensor", "the new tensor"};
  if (size_of(dtype) == 0) {
    fail(ErrorCode::invalid_dtype, "Tensor: the dtype is ", dtype, ", but must have elements");
  }
  check_shape(view_.desc, argument, /*allow_unknown=*/false);
  check_device(device, argument);
  size_bytes_ = static_cast<std::size_t>(count_elements(shape)) * size_of(dtype);
  if (size_bytes_ == 0) return;
  view_.data = allocate(size_bytes_);
  if (view_.data == nullptr) {
    fail(ErrorCode::out_of_memory, "Tensor: no memory for ", dtype, " ", shape, " (", size_bytes_,
         " bytes)");
  }
}

Tensor::Tensor(Tensor&& other) noexcept { *this = std::move(other); }

Tensor& Tensor::operator=(Tensor&& other) noexcept {
  if (this != &other) {
    deallocate(view_.data, size_bytes_);
    view_ = std::exchange(other.view_, {});
    size_bytes_ = std::exchange(other.size_bytes_, 0);
  }
  return *this;
}

Tensor::~Tensor() { deallocate(view_.data, size_bytes_); }

std::size_t Tensor::count_as(DType asked) const {
  if (asked != dtype() || asked == DType::none) {
    fail(ErrorCode::invalid_dtype, "Tensor: its values were asked for as ",
         asked == DType::none ? "a type with no dtype" : name_of(asked), ", but are ", dtype());
  }
  return size_bytes_ / size_of(asked);
}

}  // namespace normfuse
