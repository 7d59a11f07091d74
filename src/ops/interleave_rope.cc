#include "ops/common.h"
#include "ops/operators.h"
#include "ops/row_kernel.h"
#include "support/fail.h"

namespace normfuse {
namespace {

enum : std::size_t { kBatch, kHeads, kPositions, kWidth };

void check_shapes(const Signature& call) {
  const Dims& x = call.inputs()[0].shape;
  const Dims& cos = call.inputs()[1].shape;
  const auto refuse = [&](const auto&... parts) {
    call.refuse(ErrorCode::invalid_shape, concat(parts...));
  };
  if (x[kWidth] != kUnknownLength && x[kWidth] % 2 != 0)
    refuse("x has shape ", x, ", but its last length must be even");
  for (std::size_t axis = 0; axis <= kWidth; ++axis) {
    const bool may_be_equal =
        cos[axis] == x[axis] || cos[axis] == kUnknownLength || x[axis] == kUnknownLength;
    if (!may_be_equal && (axis == kWidth || cos[axis] != 1)) {
      refuse("cos has shape ", cos, ", but must have x's ", x, ", or 1 on any axis but the last");
    }
  }
  if (!call.product()) return;
  if (x[kWidth] != 64) refuse("x has shape ", x, ", but must end in 64 on ", *call.product());
  if (cos[kBatch] != x[kBatch] || cos[kHeads] != 1) {
    refuse("cos has shape ", cos, ", but must start with ", Dims{x[kBatch], 1}, " on ",
           *call.product());
  }
}

}  // namespace

Prototype declare_interleave_rope() {
  return on_rows(
      Prototype("InterleaveRope",
                "Rotary position embedding, from neighbouring pairs to two halves.")
          .input(Port("x", "[B, N, S, D], with D even.")
                     .dtypes(float_types())
                     .dtypes_on(kAllProducts, {DType::float16, DType::bfloat16})
                     .rank(4, 4)
                     .dense_rows())
          .input(Port("cos", "[B or 1, N or 1, S or 1, D].").dtype_of("x").rank(4, 4).dense_rows())
          .input(Port("sin", "As cos.").dtype_of("x").shape_of("cos").dense_rows())
          .output(Port("y", "The result.").dtype_of("x").shape_of("x"))
          .check_shapes(check_shapes),
      cpu::kInterleaveRope);
}

}  // namespace normfuse
