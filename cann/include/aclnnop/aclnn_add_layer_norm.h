/* LayerNorm of x1 + x2 + bias. xOut receives that sum if `additionalOut`, and is otherwise not
   looked at. */
#pragma once

#include "aclnn/aclnn_base.h"

NORMFUSE_CANN_API aclnnStatus aclnnAddLayerNormGetWorkspaceSize(
    const aclTensor* x1, const aclTensor* x2, const aclTensor* gamma, const aclTensor* beta,
    const aclTensor* biasOptional, double epsilon, bool additionalOut, const aclTensor* yOut,
    const aclTensor* meanOut, const aclTensor* rstdOut, const aclTensor* xOut,
    uint64_t* workspaceSize, aclOpExecutor** executor);

NORMFUSE_CANN_API aclnnStatus aclnnAddLayerNorm(void* workspace, uint64_t workspaceSize,
                                                aclOpExecutor* executor, aclrtStream stream);
