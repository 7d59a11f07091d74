/* xOut = x1 + x2, and its RMS norm in float32 (y1Out) and in the dtype of x1 (y2Out). */
#pragma once

#include "aclnn/aclnn_base.h"

NORMFUSE_CANN_API aclnnStatus aclnnAddRmsNormCastGetWorkspaceSize(
    const aclTensor* x1, const aclTensor* x2, const aclTensor* gamma, double epsilon,
    const aclTensor* y1Out, const aclTensor* y2Out, const aclTensor* rstdOut, const aclTensor* xOut,
    uint64_t* workspaceSize, aclOpExecutor** executor);

NORMFUSE_CANN_API aclnnStatus aclnnAddRmsNormCast(void* workspace, uint64_t workspaceSize,
                                                  aclOpExecutor* executor, aclrtStream stream);
