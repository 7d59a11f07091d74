#include "normfuse/tensor.h"

#include <sys/mman.h>

#include <cstdlib>
#include <utility>

#include "core/layout.h"
#include "support/fail.h"

namespace normfuse {
namespace {

constexpr std::size_t kCacheLine = 64;
constexpr std::size_t kHugePage = std::size_t{2} << 20;

// Faulting in fresh 4 KiB pages takes several times as long as any operator takes to fill them.
void* allocate(std::size_t bytes) {
  const bool huge = bytes >= 2 * kHugePage;
  void* memory = nullptr;
  if (posix_memalign(&memory, huge ? kHugePage : kCacheLine, bytes) != 0) return nullptr;
  // Only advice: a kernel without huge pages refuses, and the memory is as good.
  if (huge) madvise(memory, bytes, MADV_HUGEPAGE);
  return memory;
}

}  // namespace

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
    std::free(view_.data);
    view_ = std::exchange(other.view_, {});
    size_bytes_ = std::exchange(other.size_bytes_, 0);
  }
  return *this;
}

Tensor::~Tensor() { std::free(view_.data); }

std::size_t Tensor::count_as(DType asked) const {
  if (asked != dtype() || asked == DType::none) {
    fail(ErrorCode::invalid_dtype, "Tensor: its values were asked for as ",
         asked == DType::none ? "a type with no dtype" : name_of(asked), ", but are ", dtype());
  }
  return size_bytes_ / size_of(asked);
}

}  // namespace normfuse
