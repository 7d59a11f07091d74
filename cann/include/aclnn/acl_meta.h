/* The objects that aclnn operators take. Each is a handle, and using one that has been destroyed is
   reported. Creating one copies its arguments and returns null on failure; destroying null does
   nothing. */
#pragma once

#include "acl/acl_base.h"

typedef int32_t aclnnStatus;

typedef struct aclTensor aclTensor;
typedef struct aclScalar aclScalar;
typedef struct aclIntArray aclIntArray;
typedef struct aclFloatArray aclFloatArray;
typedef struct aclBoolArray aclBoolArray;
typedef struct aclTensorList aclTensorList;
typedef struct aclOpExecutor aclOpExecutor;

#define ACLNN_SUCCESS 0
#define ACLNN_ERR_PARAM_NULLPTR 161001
#define ACLNN_ERR_PARAM_INVALID 161002
#define ACLNN_ERR_RUNTIME_ERROR 361001
#define ACLNN_ERR_INNER 561000
#define ACLNN_ERR_INNER_INFERSHAPE_ERROR 561001
#define ACLNN_ERR_INNER_TILING_ERROR 561002
#define ACLNN_ERR_INNER_FIND_KERNEL_ERROR 561003
#define ACLNN_ERR_INNER_CREATE_EXECUTOR 561101
#define ACLNN_ERR_INNER_NOT_TRANS_EXECUTOR 561102
#define ACLNN_ERR_INNER_NULLPTR 561103

/* `stride` (null for row-major) and `offset` count elements from `tensorData`, which may be null
   until an address setter gives it. */
NORMFUSE_CANN_API aclTensor* aclCreateTensor(const int64_t* viewDims, uint64_t viewDimsNum,
                                             aclDataType dataType, const int64_t* stride,
                                             int64_t offset, aclFormat format,
                                             const int64_t* storageDims, uint64_t storageDimsNum,
                                             void* tensorData);
NORMFUSE_CANN_API aclnnStatus aclInitTensor(aclTensor* tensor, const int64_t* viewDims,
                                            uint64_t viewDimsNum, aclDataType dataType,
                                            const int64_t* stride, int64_t offset, aclFormat format,
                                            const int64_t* storageDims, uint64_t storageDimsNum,
                                            void* tensorData);
NORMFUSE_CANN_API aclScalar* aclCreateScalar(void* value, aclDataType dataType);
NORMFUSE_CANN_API aclIntArray* aclCreateIntArray(const int64_t* value, uint64_t size);
NORMFUSE_CANN_API aclFloatArray* aclCreateFloatArray(const float* value, uint64_t size);
NORMFUSE_CANN_API aclBoolArray* aclCreateBoolArray(const bool* value, uint64_t size);
NORMFUSE_CANN_API aclTensorList* aclCreateTensorList(const aclTensor* const* value, uint64_t size);

/* Frees the descriptor, never the data. */
NORMFUSE_CANN_API aclnnStatus aclDestroyTensor(const aclTensor* tensor);
NORMFUSE_CANN_API aclnnStatus aclDestroyScalar(const aclScalar* scalar);
NORMFUSE_CANN_API aclnnStatus aclDestroyIntArray(const aclIntArray* array);
NORMFUSE_CANN_API aclnnStatus aclDestroyFloatArray(const aclFloatArray* array);
NORMFUSE_CANN_API aclnnStatus aclDestroyBoolArray(const aclBoolArray* array);
/* Destroys the list's tensors too. */
NORMFUSE_CANN_API aclnnStatus aclDestroyTensorList(const aclTensorList* list);

/* These three allocate the array, which the caller releases with delete[]. */
NORMFUSE_CANN_API aclnnStatus aclGetViewShape(const aclTensor* tensor, int64_t** values,
                                              uint64_t* count);
NORMFUSE_CANN_API aclnnStatus aclGetViewStrides(const aclTensor* tensor, int64_t** values,
                                                uint64_t* count);
NORMFUSE_CANN_API aclnnStatus aclGetStorageShape(const aclTensor* tensor, int64_t** values,
                                                 uint64_t* count);
NORMFUSE_CANN_API aclnnStatus aclGetViewOffset(const aclTensor* tensor, int64_t* offset);
NORMFUSE_CANN_API aclnnStatus aclGetDataType(const aclTensor* tensor, aclDataType* dataType);
NORMFUSE_CANN_API aclnnStatus aclGetFormat(const aclTensor* tensor, aclFormat* format);
NORMFUSE_CANN_API aclnnStatus aclGetRawTensorAddr(const aclTensor* tensor, void** addr);
NORMFUSE_CANN_API aclnnStatus aclGetIntArraySize(const aclIntArray* array, uint64_t* size);
NORMFUSE_CANN_API aclnnStatus aclGetFloatArraySize(const aclFloatArray* array, uint64_t* size);
NORMFUSE_CANN_API aclnnStatus aclGetBoolArraySize(const aclBoolArray* array, uint64_t* size);
NORMFUSE_CANN_API aclnnStatus aclGetTensorListSize(const aclTensorList* list, uint64_t* size);

/* An executor is spent by its launch, unless it was made repeatable. */
NORMFUSE_CANN_API aclnnStatus aclSetAclOpExecutorRepeatable(aclOpExecutor* executor);
NORMFUSE_CANN_API aclnnStatus aclDestroyAclOpExecutor(aclOpExecutor* executor);

/* Give a tensor new storage, for the launches that follow. `index` counts the operator's tensors:
   inputs and then outputs, inputs alone, or outputs alone. */
NORMFUSE_CANN_API aclnnStatus aclSetTensorAddr(aclOpExecutor* executor, size_t index,
                                               aclTensor* tensor, void* addr);
NORMFUSE_CANN_API aclnnStatus aclSetInputTensorAddr(aclOpExecutor* executor, size_t index,
                                                    aclTensor* tensor, void* addr);
NORMFUSE_CANN_API aclnnStatus aclSetOutputTensorAddr(aclOpExecutor* executor, size_t index,
                                                     aclTensor* tensor, void* addr);
NORMFUSE_CANN_API aclnnStatus AclSetTensorAddr(aclOpExecutor* executor, size_t index,
                                               aclTensor* tensor, void* addr);
NORMFUSE_CANN_API aclnnStatus AclSetInputTensorAddr(aclOpExecutor* executor, size_t index,
                                                    aclTensor* tensor, void* addr);
NORMFUSE_CANN_API aclnnStatus AclSetOutputTensorAddr(aclOpExecutor* executor, size_t index,
                                                     aclTensor* tensor, void* addr);
