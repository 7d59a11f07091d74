// What the kinds of array have in common, and attributes.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>

#include <array>
#include <string_view>

#include "normfuse/normfuse.h"
#include "support/dtypes.h"
#include "support/fail.h"

namespace normfuse::python {

namespace nb = nanobind;

inline constexpr std::array kFormats{Format::nd, Format::nchw, Format::nhwc, Format::nc1hwc0};

/// One argument of a call.
struct Argument {
  /// A TypeError for `invalid_dtype` and `missing_argument`, and else a ValueError.
  template <class... Parts>
  [[noreturn]] void refuse(ErrorCode code, const Parts&... parts) const {
    fail(code, op, ": ", name, " ", parts...);
  }
  [[noreturn]] void refuse_type(std::string_view needed) const;
  [[noreturn]] void refuse_dtype() const;
  [[noreturn]] void refuse_read_only() const {
    refuse(ErrorCode::invalid_argument, "is read-only, but must be writable");
  }

  std::string_view op;
  std::string_view name;
  nb::handle object;
  bool is_written = false;
};

/// Row-major strides are left out, so that equal layouts have equal descs. `strides` may be null.
TensorDesc describe(const Argument& argument, DType dtype, std::size_t rank,
                    const std::int64_t* shape, const std::int64_t* strides);

TensorView view_of(const Argument& argument, const nb::dlpack::dltensor& tensor, Device device);
nb::dlpack::dtype to_dlpack(DType dtype);

inline bool is_aligned(const TensorView& view) {
  return (reinterpret_cast<std::uintptr_t>(view.data) & (size_of(view.desc.dtype) - 1)) == 0;
}

/// An object that keeps the tensor alive.
nb::capsule owner_of(Tensor tensor);

/// `kind` is "bool", "int", "float" or "str".
AttributeValue attribute_value(const Argument& argument, std::string_view kind);
/// As whichever of those it is.
AttributeValue attribute_value(const Argument& argument);

}  // namespace normfuse::python
