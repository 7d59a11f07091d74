#include "normfuse/tensor.h"

#include <utility>

#include "core/layout.h"
#include "core/memory.h"
#include "cuda/runtime.h"
#include "support/allocating.h"
#include "support/fail.h"

namespace normfuse {
namespace {

void release(const TensorView& view, std::size_t bytes) noexcept {
  if (view.desc.device.kind == DeviceKind::cpu) return deallocate(view.data, bytes);
  if (view.data != nullptr) cuda::deallocate(view.desc.device.index, view.data);
}

}  // namespace

std::vector<Device> devices() {
  return allocating("devices", [] {
    std::vector<Device> all(1);
    for (const int index : cuda::census().devices) all.push_back({DeviceKind::cuda, index});
    return all;
  });
}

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
  view_.data = device.kind == DeviceKind::cpu ? allocate(size_bytes_)
                                              : cuda::allocate(device.index, size_bytes_);
  if (view_.data == nullptr) {
    fail(ErrorCode::out_of_memory, "Tensor: no memory for ", dtype, " ", shape, " (", size_bytes_,
         " bytes)");
  }
}

Tensor::Tensor(Tensor&& other) noexcept { *this = std::move(other); }

Tensor& Tensor::operator=(Tensor&& other) noexcept {
  if (this != &other) {
    release(view_, size_bytes_);
    view_ = std::exchange(other.view_, {});
    size_bytes_ = std::exchange(other.size_bytes_, 0);
  }
  return *this;
}

Tensor::~Tensor() { release(view_, size_bytes_); }

std::size_t Tensor::count_as(DType asked) const {
  if (asked != dtype() || asked == DType::none) {
    fail(ErrorCode::invalid_dtype, "Tensor: its values were asked for as ",
         asked == DType::none ? "a type with no dtype" : name_of(asked), ", but are ", dtype());
  }
  check_on_cpu(desc().device, {"Tensor", "a tensor whose values are asked for"});
  return size_bytes_ / size_of(asked);
}

}  // namespace normfuse
