// The adapters of the RMS norms.
#include <array>

#include "aclnn/call.h"
#include "aclnnop/aclnn_add_rms_norm.h"
#include "aclnnop/aclnn_add_rms_norm_cast.h"
#include "aclnnop/aclnn_gemma_rms_norm.h"
#include "aclnnop/aclnn_inplace_add_rms_norm.h"
#include "aclnnop/aclnn_rms_norm.h"
#include "aclnnop/aclnn_rms_norm_grad.h"

using namespace normfuse::cann;

namespace {

void plan_rms_norm(Call& call, const aclTensor* x, const aclTensor* gamma, double epsilon,
                   double gamma_offset, const aclTensor* y, const aclTensor* rstd) {
  const std::array in{call.input("x", x), call.input("gamma", gamma)};
  call.set_rows(in[0], in[1]);
  call.plan("RmsNorm", in, {call.output("yOut", y), call.per_row(call.output("rstdOut", rstd))},
            {{"epsilon", epsilon}, {"gamma_offset", gamma_offset}, rounding_attribute()});
}

}  // namespace

aclnnStatus aclnnAddRmsNormCastGetWorkspaceSize(const aclTensor* x1, const aclTensor* x2,
                                                const aclTensor* gamma, double epsilon,
                                                const aclTensor* y1Out, const aclTensor* y2Out,
                                                const aclTensor* rstdOut, const aclTensor* xOut,
                                                uint64_t* workspaceSize, aclOpExecutor** executor) {
  return prepare(__func__, workspaceSize, executor, [&](Call& call) {
    const std::array in{call.input("x1", x1), call.input("x2", x2), call.input("gamma", gamma)};
    call.set_rows(in[0], in[2]);
    call.plan("AddRmsNormCast", in,
              {call.output("y1Out", y1Out), call.output("y2Out", y2Out),
               call.per_row(call.output("rstdOut", rstdOut)), call.output("xOut", xOut)},
              {{"epsilon", epsilon}, rounding_attribute()});
  });
}
NORMFUSE_DEFINE_LAUNCH(aclnnAddRmsNormCast)

aclnnStatus aclnnAddRmsNormGetWorkspaceSize(const aclTensor* x1, const aclTensor* x2,
                                            const aclTensor* gamma, double epsilon,
                                            const aclTensor* yOut, const aclTensor* rstdOut,
                                            const aclTensor* xOut, uint64_t* workspaceSize,
                                            aclOpExecutor** executor) {
  return prepare(__func__, workspaceSize, executor, [&](Call& call) {
    const std::array in{call.input("x1", x1), call.input("x2", x2), call.input("gamma", gamma)};
    call.set_rows(in[0], in[2]);
    call.plan("AddRmsNorm", in,
              {call.output("yOut", yOut), call.per_row(call.output("rstdOut", rstdOut)),
               call.output("xOut", xOut)},
              {{"epsilon", epsilon}, rounding_attribute()});
  });
}
NORMFUSE_DEFINE_LAUNCH(aclnnAddRmsNorm)

aclnnStatus aclnnInplaceAddRmsNormGetWorkspaceSize(aclTensor* x1Ref, aclTensor* x2Ref,
                                                   const aclTensor* gamma, double epsilon,
                                                   const aclTensor* rstdOut,
                                                   uint64_t* workspaceSize,
                                                   aclOpExecutor** executor) {
  return prepare(__func__, workspaceSize, executor, [&](Call& call) {
    const std::array in{call.input("x1Ref", x1Ref), call.input("x2Ref", x2Ref),
                        call.input("gamma", gamma)};
    call.set_rows(in[0], in[2]);
    call.plan("AddRmsNorm", in, {in[0], call.per_row(call.output("rstdOut", rstdOut)), in[1]},
              {{"epsilon", epsilon}, rounding_attribute()});
  });
}
NORMFUSE_DEFINE_LAUNCH(aclnnInplaceAddRmsNorm)

aclnnStatus aclnnRmsNormGetWorkspaceSize(const aclTensor* x, const aclTensor* gamma, double epsilon,
                                         const aclTensor* yOut, const aclTensor* rstdOut,
                                         uint64_t* workspaceSize, aclOpExecutor** executor) {
  return prepare(__func__, workspaceSize, executor,
                 [&](Call& call) { plan_rms_norm(call, x, gamma, epsilon, 0, yOut, rstdOut); });
}
NORMFUSE_DEFINE_LAUNCH(aclnnRmsNorm)

aclnnStatus aclnnGemmaRmsNormGetWorkspaceSize(const aclTensor* x, const aclTensor* gamma,
                                              double epsilon, const aclTensor* yOut,
                                              const aclTensor* rstdOut, uint64_t* workspaceSize,
                                              aclOpExecutor** executor) {
  return prepare(__func__, workspaceSize, executor,
                 [&](Call& call) { plan_rms_norm(call, x, gamma, epsilon, 1, yOut, rstdOut); });
}
NORMFUSE_DEFINE_LAUNCH(aclnnGemmaRmsNorm)

aclnnStatus aclnnRmsNormGradGetWorkspaceSize(const aclTensor* dy, const aclTensor* x,
                                             const aclTensor* rstd, const aclTensor* gamma,
                                             const aclTensor* dxOut, const aclTensor* dgammaOut,
                                             uint64_t* workspaceSize, aclOpExecutor** executor) {
  return prepare(__func__, workspaceSize, executor, [&](Call& call) {
    const std::array in{call.input("dy", dy), call.input("x", x), call.input("rstd", rstd),
                        call.input("gamma", gamma), Call::Operand()};
    call.set_rows(in[1], in[3]);
    call.per_row(in[2]);
    call.plan("RmsNormGrad", in, {call.output("dxOut", dxOut), call.output("dgammaOut", dgammaOut)},
              {});
  });
}
NORMFUSE_DEFINE_LAUNCH(aclnnRmsNormGrad)
