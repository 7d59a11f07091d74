/* aclnnAddRmsNormQuant with a beta, and with the norm itself if it is wanted. */
#pragma once

#include "aclnn/aclnn_base.h"

NORMFUSE_CANN_API aclnnStatus aclnnAddRmsNormQuantV2GetWorkspaceSize(
    const aclTensor* x1, const aclTensor* x2, const aclTensor* gamma, const aclTensor* scales1,
    const aclTensor* scales2Optional, const aclTensor* zeroPoints1Optional,
    const aclTensor* zeroPoints2Optional, const aclTensor* betaOptional, int64_t axis,
    double epsilon, bool divMode, const aclTensor* y1Out, const aclTensor* y2Out,
    const aclTensor* xOut, const aclTensor* rmsNormOut, uint64_t* workspaceSize,
    aclOpExecutor** executor);

NORMFUSE_CANN_API aclnnStatus aclnnAddRmsNormQuantV2(void* workspace, uint64_t workspaceSize,
                                                     aclOpExecutor* executor, aclrtStream stream);
