/* yOut = x * rstd * (1 + gamma). */
#pragma once

#include "aclnn/aclnn_base.h"

NORMFUSE_CANN_API aclnnStatus aclnnGemmaRmsNormGetWorkspaceSize(
    const aclTensor* x, const aclTensor* gamma, double epsilon, const aclTensor* yOut,
    const aclTensor* rstdOut, uint64_t* workspaceSize, aclOpExecutor** executor);

NORMFUSE_CANN_API aclnnStatus aclnnGemmaRmsNorm(void* workspace, uint64_t workspaceSize,
                                                aclOpExecutor* executor, aclrtStream stream);
