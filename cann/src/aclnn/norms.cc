// The norms' adapters.
#include "aclnn/call.h"
#include "aclnnop/aclnn_add_rms_norm_cast.h"

using namespace normfuse::cann;

aclnnStatus aclnnAddRmsNormCastGetWorkspaceSize(const aclTensor* x1, const aclTensor* x2,
                                                const aclTensor* gamma, double epsilon,
                                                const aclTensor* y1Out, const aclTensor* y2Out,
                                                const aclTensor* rstdOut, const aclTensor* xOut,
                                                uint64_t* workspaceSize, aclOpExecutor** executor) {
  return prepare(__func__, workspaceSize, executor, [&](Call& call) {
    const std::array in{call.input("x1", x1), call.input("x2", x2), call.input("gamma", gamma)};
    call.plan("AddRmsNormCast", in,
              {call.output("y1Out", y1Out), call.output("y2Out", y2Out),
               call.output("rstdOut", rstdOut), call.output("xOut", xOut)},
              {{"epsilon", epsilon}, rounding_attribute()});
  });
}
NORMFUSE_DEFINE_LAUNCH(aclnnAddRmsNormCast)
