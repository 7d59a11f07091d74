// The adapters of the operators that are not norms.
#include <array>

#include "aclnn/call.h"
#include "aclnn/values.h"
#include "aclnnop/aclnn_add.h"
#include "aclnnop/aclnn_cast.h"
#include "aclnnop/aclnn_interleave_rope.h"
#include "normfuse/elementwise.h"
#include "support/dtypes.h"
#include "types.h"

using namespace normfuse;
using namespace normfuse::cann;

aclnnStatus aclnnCastGetWorkspaceSize(const aclTensor* self, aclDataType dtype, aclTensor* out,
                                      uint64_t* workspaceSize, aclOpExecutor** executor) {
  return prepare(__func__, workspaceSize, executor, [&](Call& call) {
    const std::array in{call.input("self", self)};
    const std::array result{call.output("out", out)};
    const DType to = to_dtype(dtype, "dtype");
    call.plan("Cast", in, result,
              {{"dtype", to}, {"mode", is_integer(to) ? CastMode::trunc : CastMode::rint}});
  });
}
NORMFUSE_DEFINE_LAUNCH(aclnnCast)

aclnnStatus aclnnAddGetWorkspaceSize(const aclTensor* self, const aclTensor* other,
                                     const aclScalar* alpha, aclTensor* out,
                                     uint64_t* workspaceSize, aclOpExecutor** executor) {
  return prepare(__func__, workspaceSize, executor, [&](Call& call) {
    const std::array in{call.input("self", self), call.input("other", other)};
    call.plan("Add", in, {call.output("out", out)}, {{"alpha", read_number(alpha, "alpha")}});
  });
}
NORMFUSE_DEFINE_LAUNCH(aclnnAdd)

aclnnStatus aclnnInplaceAddGetWorkspaceSize(const aclTensor* selfRef, const aclTensor* other,
                                            const aclScalar* alpha, uint64_t* workspaceSize,
                                            aclOpExecutor** executor) {
  return prepare(__func__, workspaceSize, executor, [&](Call& call) {
    const std::array in{call.input("selfRef", selfRef), call.input("other", other)};
    call.plan("Add", in, {in[0]}, {{"alpha", read_number(alpha, "alpha")}});
  });
}
NORMFUSE_DEFINE_LAUNCH(aclnnInplaceAdd)

aclnnStatus aclnnInterleaveRopeGetWorkspaceSize(const aclTensor* x, const aclTensor* cos,
                                                const aclTensor* sin, const aclTensor* out,
                                                uint64_t* workspaceSize, aclOpExecutor** executor) {
  return prepare(__func__, workspaceSize, executor, [&](Call& call) {
    const std::array in{call.input("x", x), call.input("cos", cos), call.input("sin", sin)};
    call.plan("InterleaveRope", in, {call.output("out", out)}, {});
  });
}
NORMFUSE_DEFINE_LAUNCH(aclnnInterleaveRope)
