// The adapters of the rotations.
#include <array>

#include "aclnn/any_output.h"
#include "aclnnop/aclnn_apply_rotary_pos_emb.h"
#include "aclnnop/aclnn_interleave_rope.h"
#include "aclnnop/aclnn_rotary_position_embedding.h"
#include "settings.h"

using namespace normfuse;
using namespace normfuse::cann;

namespace {

enum RotaryMode : std::uint8_t { kHalf, kInterleave, kQuarter, kInterleaveHalf };

struct Angles {
  Call::Operand cos;
  Call::Operand sin;
};

std::int64_t width_of(const Call& call, Call::Operand x) {
  const Dims& shape = call.checked_desc(x).shape;
  if (shape.size() != 3 && shape.size() != 4)
    fail(ErrorCode::invalid_shape, call.name_of(x), " has shape ", shape,
         ", but must have rank 3 or 4");
  return shape[shape.size() - 1];
}

// The last axis as two: its halves, or its even and its odd elements.
Call::Operand in_two(Call& call, Call::Operand x, bool by_parity = false) {
  Dims shape = call.desc(x).shape;
  Dims strides = strides_of(call.desc(x));
  const std::size_t last = shape.size() - 1;
  const std::int64_t step = strides[last];
  shape.push_back(std::exchange(shape[last], 2) / 2);
  strides.push_back(by_parity ? 2 * step : step);
  if (!by_parity) strides[last] = step * shape[last + 1];
  return call.view(x, shape, strides);
}

void rotate(Call& call, Call::Operand x, Angles angles, std::int64_t mode, Call::Operand out) {
  const TensorDesc& desc = call.desc(x);
  const std::int64_t width = width_of(call, x);
  for (const Call::Operand& other : {angles.cos, angles.sin, out}) {
    call.require_dtype(other, {desc.dtype});
    if (width_of(call, other) != width || width % (mode == kQuarter ? 4 : 2) != 0) {
      fail(ErrorCode::invalid_shape, call.name_of(other), " has shape ", call.desc(other).shape,
           ", but must end as ", call.name_of(x), " ", desc.shape, " does, in a multiple of ",
           mode == kQuarter ? 4 : 2);
    }
  }
  if (mode == kInterleaveHalf) {
    const Call::Operand parted = call.scratch(desc.dtype, desc.shape);
    call.step("Cast", {in_two(call, x, /*by_parity=*/true)}, {in_two(call, parted)},
              {{"dtype", desc.dtype}});
    x = parted;
  }
  const Dims strides = strides_of(call.desc(out));
  write_output(call, out, strides[strides.size() - 1] == 1, [&](Call::Operand to) {
    std::array operands{x, angles.cos, angles.sin, to};
    for (Call::Operand& each : operands) each = mode == kQuarter ? in_two(call, each) : each;
    call.step("Rope", std::span(operands).first(3), {operands[3]},
              {{"style", mode == kInterleave ? "pairs" : "half"}, {"rounding", Rounding::once}});
  });
}

void check_layout(const Call& call, Call::Operand x, Call::Operand cos, std::int64_t layout) {
  const Product product = settings().product;
  const bool has_all = product == Product::ascend950;
  if (layout != 1 && layout != 4 && (!has_all || layout < 1 || layout > 4))
    refuse(ACLNN_ERR_PARAM_INVALID, "layout is ", layout, ", but must be ",
           has_all ? "1 to 4" : "1 or 4", " on ", product);
  if (const std::int64_t width = width_of(call, x); !has_all && width != 64 && width != 128)
    fail(ErrorCode::invalid_shape, call.name_of(x), " has shape ", call.desc(x).shape,
         ", but must end in 64 or 128 on ", product);
  const std::size_t rank = layout == 4 ? 3 : 4;
  const std::size_t heads_axis = layout <= 2 ? 2 : 1;
  const Dims& angles = call.desc(cos).shape;
  if (call.desc(x).shape.size() != rank || angles.size() != rank || angles[heads_axis] != 1) {
    fail(ErrorCode::invalid_shape, call.name_of(x), " and cos have shapes ", call.desc(x).shape,
         " and ", angles, ", but layout ", layout, " needs rank ", rank, ", and 1 on axis ",
         heads_axis, " of cos");
  }
}

}  // namespace

aclnnStatus aclnnRotaryPositionEmbeddingGetWorkspaceSize(const aclTensor* x, const aclTensor* cos,
                                                         const aclTensor* sin, int64_t mode,
                                                         aclTensor* out, uint64_t* workspaceSize,
                                                         aclOpExecutor** executor) {
  return prepare(__func__, workspaceSize, executor, [&](Call& call) {
    if (mode < kHalf || mode > kInterleaveHalf)
      refuse(ACLNN_ERR_PARAM_INVALID, "mode is ", mode, ", but must be 0 to 3");
    const Call::Operand values = call.input("x", x);
    const Angles angles{call.input("cos", cos), call.input("sin", sin)};
    rotate(call, values, angles, mode, call.output("out", out));
  });
}
NORMFUSE_DEFINE_LAUNCH(aclnnRotaryPositionEmbedding)

aclnnStatus aclnnApplyRotaryPosEmbGetWorkspaceSize(aclTensor* queryRef, aclTensor* keyRef,
                                                   const aclTensor* cos, const aclTensor* sin,
                                                   int64_t layout, uint64_t* workspaceSize,
                                                   aclOpExecutor** executor) {
  return prepare(__func__, workspaceSize, executor, [&](Call& call) {
    const std::array both{call.input("queryRef", queryRef), call.input("keyRef", keyRef)};
    const Angles angles{call.input("cos", cos), call.input("sin", sin)};
    for (const Call::Operand& heads : both) {
      check_layout(call, heads, angles.cos, layout);
      rotate(call, heads, angles, kHalf, heads);
    }
  });
}
NORMFUSE_DEFINE_LAUNCH(aclnnApplyRotaryPosEmb)

aclnnStatus aclnnInterleaveRopeGetWorkspaceSize(const aclTensor* x, const aclTensor* cos,
                                                const aclTensor* sin, const aclTensor* out,
                                                uint64_t* workspaceSize, aclOpExecutor** executor) {
  return prepare(__func__, workspaceSize, executor, [&](Call& call) {
    const std::array in{call.input("x", x), call.input("cos", cos), call.input("sin", sin)};
    call.plan("InterleaveRope", in, {call.output("out", out)}, {});
  });
}
NORMFUSE_DEFINE_LAUNCH(aclnnInterleaveRope)
