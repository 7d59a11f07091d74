/* x2Ref receives x1Ref + x2Ref, and x1Ref the RMS norm of that sum. */
#pragma once

#include "aclnn/aclnn_base.h"

NORMFUSE_CANN_API aclnnStatus aclnnInplaceAddRmsNormGetWorkspaceSize(
    aclTensor* x1Ref, aclTensor* x2Ref, const aclTensor* gamma, double epsilon,
    const aclTensor* rstdOut, uint64_t* workspaceSize, aclOpExecutor** executor);

NORMFUSE_CANN_API aclnnStatus aclnnInplaceAddRmsNorm(void* workspace, uint64_t workspaceSize,
                                                     aclOpExecutor* executor, aclrtStream stream);
