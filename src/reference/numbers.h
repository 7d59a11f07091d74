// Floating-point formats from their definitions, in float64. Nothing here is shared with the
// kernels, or with the public Float16 and BFloat16.
#pragma once

#include <cstdint>
#include <vector>

#include "normfuse/elementwise.h"

namespace normfuse::reference {

// `dtype` is a float of up to 32 bits.

/// The distance between neighbouring values of `dtype` at `value`.
double spacing(DType dtype, double value);

double least_normal(DType dtype);

/// To nearest, ties to even; Inf on overflow, or NaN if there is none.
double round_to(DType dtype, double value);

/// The same to a whole number.
double round_to_whole(double value);

/// While it lives, this thread rounds in that mode to whole numbers and to 16 bits or fewer, as a
/// faulty kernel might.
class Misrounding {
 public:
  explicit Misrounding(CastMode mode);
  Misrounding(const Misrounding&) = delete;
  ~Misrounding();
};

double decode(DType dtype, std::uint32_t bits);

/// The bits of `round_to(dtype, value)`.
std::uint32_t encode(DType dtype, double value);

/// Each element's distance from the tensor's address, in elements, in row-major order.
std::vector<std::int64_t> offsets_of(const TensorDesc& desc);

/// The elements of any dtype, in row-major order.
std::vector<double> read(const ConstTensorView& tensor);

/// For each element of `shape`, the row-major place in `own` of the one that is broadcast to it.
std::vector<std::int64_t> broadcast_indices(const Dims& own, const Dims& shape);
std::vector<double> broadcast(const ConstTensorView& tensor, const Dims& shape);

}  // namespace normfuse::reference
