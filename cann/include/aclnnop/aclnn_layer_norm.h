/* LayerNorm over the trailing axes `normalizedShape`. The mean and rstd are float32. */
#pragma once

#include "aclnn/aclnn_base.h"

NORMFUSE_CANN_API aclnnStatus aclnnLayerNormGetWorkspaceSize(
    const aclTensor* input, const aclIntArray* normalizedShape, const aclTensor* weightOptional,
    const aclTensor* biasOptional, double eps, aclTensor* out, aclTensor* meanOutOptional,
    aclTensor* rstdOutOptional, uint64_t* workspaceSize, aclOpExecutor** executor);

NORMFUSE_CANN_API aclnnStatus aclnnLayerNorm(void* workspace, uint64_t workspaceSize,
                                             aclOpExecutor* executor, aclrtStream stream);
