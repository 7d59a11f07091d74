// The operators that are not norms, from their definitions. The arguments must be valid.
#pragma once

#include <cstdint>
#include <vector>

#include "normfuse/elementwise.h"
#include "reference/accuracy.h"

namespace normfuse::reference {

/// Holds every value of every dtype.
using Exact = long double;

/// The element of any dtype that has these bits.
Exact exact_value(DType dtype, std::uint64_t bits);

/// The elements of any dtype, in row-major order.
std::vector<Exact> read_exactly(const ConstTensorView& tensor);

Exact cast(Exact value, DType from, DType to, const CastOptions& options);

/// `x1 * x2` if `multiplies`, or else `x1 + alpha * x2`, in the order of a result of that desc.
Expected arithmetic(const ConstTensorView& x1, const ConstTensorView& x2, const TensorDesc& result,
                    bool multiplies, float alpha);

Expected interleave_rope(const ConstTensorView& x, const ConstTensorView& cos,
                         const ConstTensorView& sin);

/// For each element of `to`, the row-major index of the element of `from` that it is, or -1 for
/// padding.
std::vector<std::int64_t> trans_data(const TensorDesc& from, const TensorDesc& to,
                                     std::int64_t channels);

}  // namespace normfuse::reference
