// The adapters of SwiGLU, whose gate and other projection are the halves of one tensor.
#include <array>

#include "aclnn/any_output.h"
#include "aclnnop/aclnn_swi_glu.h"
#include "aclnnop/aclnn_swi_glu_grad.h"
#include "normfuse/norms.h"

using namespace normfuse;
using namespace normfuse::cann;

namespace {

std::array<Call::Operand, 2> halves_of(Call& call, Call::Operand x, std::int64_t dim) {
  Dims shape = call.checked_desc(x).shape;
  const std::int64_t rank = std::ssize(shape);
  const std::int64_t axis = dim < 0 ? dim + rank : dim;
  if (axis < 0 || axis >= rank || shape[axis] % 2 != 0)
    refuse(ACLNN_ERR_PARAM_INVALID, "dim is ", dim, ", but must be an axis of even length in ",
           shape);
  const Dims strides = strides_of(call.desc(x));
  shape[axis] /= 2;
  const std::int64_t second = count_elements(shape) == 0 ? 0 : shape[axis] * strides[axis];
  return {call.view(x, shape, strides), call.view(x, shape, strides, second)};
}

}  // namespace

aclnnStatus aclnnSwiGluGetWorkspaceSize(const aclTensor* x, int64_t dim, const aclTensor* out,
                                        uint64_t* workspaceSize, aclOpExecutor** executor) {
  return prepare(__func__, workspaceSize, executor, [&](Call& call) {
    const auto halves = halves_of(call, call.input("x", x), dim);
    call.plan("GatedActivation", halves, {call.output("out", out)}, {{"rounding", Rounding::once}});
  });
}
NORMFUSE_DEFINE_LAUNCH(aclnnSwiGlu)

aclnnStatus aclnnSwiGluGradGetWorkspaceSize(const aclTensor* yGrad, const aclTensor* x, int64_t dim,
                                            const aclTensor* out, uint64_t* workspaceSize,
                                            aclOpExecutor** executor) {
  return prepare(__func__, workspaceSize, executor, [&](Call& call) {
    const Call::Operand dy = call.input("yGrad", yGrad);
    const Call::Operand packed = call.input("x", x);
    const Call::Operand result = call.output("out", out);
    const auto in = halves_of(call, packed, dim);
    call.require_shape(result, call.desc(packed).shape);
    write_output(call, result, is_contiguous(call.desc(result)), [&](Call::Operand to) {
      // In one call the two halves would count as overlapping.
      const auto gradients = halves_of(call, to, dim);
      call.step("GatedActivationGrad", {dy, in[0], in[1]}, {gradients[0], {}}, {});
      call.step("GatedActivationGrad", {dy, in[0], in[1]}, {{}, gradients[1]}, {});
    });
  });
}
NORMFUSE_DEFINE_LAUNCH(aclnnSwiGluGrad)
