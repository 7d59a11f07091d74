/* Devices, contexts, streams, events and memory. There is one device, the CPU, and work is done
   before the call that queues it returns. A null stream is the default one. */
#pragma once

#include "acl/acl_base.h"

typedef enum aclrtRunMode {
  ACL_DEVICE = 0,
  ACL_HOST = 1,
} aclrtRunMode;

typedef enum aclrtEventRecordedStatus {
  ACL_EVENT_RECORDED_STATUS_NOT_READY = 0,
  ACL_EVENT_RECORDED_STATUS_COMPLETE = 1,
} aclrtEventRecordedStatus;

typedef enum aclrtMemcpyKind {
  ACL_MEMCPY_HOST_TO_HOST = 0,
  ACL_MEMCPY_HOST_TO_DEVICE = 1,
  ACL_MEMCPY_DEVICE_TO_HOST = 2,
  ACL_MEMCPY_DEVICE_TO_DEVICE = 3,
  ACL_MEMCPY_DEFAULT = 4,
} aclrtMemcpyKind;

typedef enum aclrtMemMallocPolicy {
  ACL_MEM_MALLOC_HUGE_FIRST = 0,
  ACL_MEM_MALLOC_HUGE_ONLY = 1,
  ACL_MEM_MALLOC_NORMAL_ONLY = 2,
  ACL_MEM_MALLOC_HUGE_FIRST_P2P = 3,
  ACL_MEM_MALLOC_HUGE_ONLY_P2P = 4,
  ACL_MEM_MALLOC_NORMAL_ONLY_P2P = 5,
  ACL_MEM_MALLOC_HUGE1G_ONLY = 6,
  ACL_MEM_MALLOC_HUGE1G_ONLY_P2P = 7,
  ACL_MEM_TYPE_LOW_BAND_WIDTH = 0x100,
  ACL_MEM_TYPE_HIGH_BAND_WIDTH = 0x1000,
  ACL_MEM_ACCESS_USER_SPACE_READONLY = 0x100000,
} aclrtMemMallocPolicy;

typedef enum aclrtMemAttr {
  ACL_DDR_MEM = 0,
  ACL_HBM_MEM = 1,
} aclrtMemAttr;

#define ACL_STREAM_FAST_LAUNCH 0x1U
#define ACL_STREAM_FAST_SYNC 0x2U

NORMFUSE_CANN_API aclError aclrtSetDevice(int32_t deviceId);
NORMFUSE_CANN_API aclError aclrtResetDevice(int32_t deviceId);
NORMFUSE_CANN_API aclError aclrtGetDevice(int32_t* deviceId);
NORMFUSE_CANN_API aclError aclrtGetDeviceCount(uint32_t* count);
NORMFUSE_CANN_API aclError aclrtSynchronizeDevice(void);
NORMFUSE_CANN_API aclError aclrtGetRunMode(aclrtRunMode* runMode);

/* A new context becomes the calling thread's current one. */
NORMFUSE_CANN_API aclError aclrtCreateContext(aclrtContext* context, int32_t deviceId);
NORMFUSE_CANN_API aclError aclrtDestroyContext(aclrtContext context);
NORMFUSE_CANN_API aclError aclrtSetCurrentContext(aclrtContext context);
NORMFUSE_CANN_API aclError aclrtGetCurrentContext(aclrtContext* context);

NORMFUSE_CANN_API aclError aclrtCreateStream(aclrtStream* stream);
NORMFUSE_CANN_API aclError aclrtCreateStreamWithConfig(aclrtStream* stream, uint32_t priority,
                                                       uint32_t flags);
NORMFUSE_CANN_API aclError aclrtDestroyStream(aclrtStream stream);
NORMFUSE_CANN_API aclError aclrtSynchronizeStream(aclrtStream stream);

NORMFUSE_CANN_API aclError aclrtCreateEvent(aclrtEvent* event);
NORMFUSE_CANN_API aclError aclrtDestroyEvent(aclrtEvent event);
NORMFUSE_CANN_API aclError aclrtRecordEvent(aclrtEvent event, aclrtStream stream);
NORMFUSE_CANN_API aclError aclrtResetEvent(aclrtEvent event, aclrtStream stream);
NORMFUSE_CANN_API aclError aclrtSynchronizeEvent(aclrtEvent event);
NORMFUSE_CANN_API aclError aclrtStreamWaitEvent(aclrtStream stream, aclrtEvent event);
NORMFUSE_CANN_API aclError aclrtQueryEventStatus(aclrtEvent event,
                                                 aclrtEventRecordedStatus* status);
NORMFUSE_CANN_API aclError aclrtEventElapsedTime(float* milliseconds, aclrtEvent start,
                                                 aclrtEvent end);

/* Blocks are 128-byte aligned and not zeroed. `size` must not be 0. */
NORMFUSE_CANN_API aclError aclrtMalloc(void** devPtr, size_t size, aclrtMemMallocPolicy policy);
NORMFUSE_CANN_API aclError aclrtMallocAlign32(void** devPtr, size_t size,
                                              aclrtMemMallocPolicy policy);
NORMFUSE_CANN_API aclError aclrtFree(void* devPtr);
NORMFUSE_CANN_API aclError aclrtMallocHost(void** hostPtr, size_t size);
NORMFUSE_CANN_API aclError aclrtFreeHost(void* hostPtr);
NORMFUSE_CANN_API aclError aclrtGetMemInfo(aclrtMemAttr attr, size_t* freeBytes,
                                           size_t* totalBytes);

/* Sizes are in bytes. `destMax` and `maxCount` are the room at the destination. */
NORMFUSE_CANN_API aclError aclrtMemcpy(void* dst, size_t destMax, const void* src, size_t count,
                                       aclrtMemcpyKind kind);
NORMFUSE_CANN_API aclError aclrtMemcpyAsync(void* dst, size_t destMax, const void* src,
                                            size_t count, aclrtMemcpyKind kind, aclrtStream stream);
NORMFUSE_CANN_API aclError aclrtMemset(void* devPtr, size_t maxCount, int32_t value, size_t count);
NORMFUSE_CANN_API aclError aclrtMemsetAsync(void* devPtr, size_t maxCount, int32_t value,
                                            size_t count, aclrtStream stream);
