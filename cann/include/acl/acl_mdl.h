/* Stream capture: work that is queued on a stream is recorded and not run, and can be replayed. */
#pragma once

#include "acl/acl_base.h"

typedef void* aclmdlRI;

/* Who may not copy or fill synchronously during a capture: every thread, its own, or none. */
typedef enum aclmdlRICaptureMode {
  ACL_MODEL_RI_CAPTURE_MODE_GLOBAL = 0,
  ACL_MODEL_RI_CAPTURE_MODE_THREAD_LOCAL = 1,
  ACL_MODEL_RI_CAPTURE_MODE_RELAXED = 2,
} aclmdlRICaptureMode;

typedef enum aclmdlRICaptureStatus {
  ACL_MODEL_RI_CAPTURE_STATUS_NONE = 0,
  ACL_MODEL_RI_CAPTURE_STATUS_ACTIVE = 1,
  ACL_MODEL_RI_CAPTURE_STATUS_INVALIDATED = 2,
} aclmdlRICaptureStatus;

NORMFUSE_CANN_API aclError aclmdlRICaptureBegin(aclrtStream stream, aclmdlRICaptureMode mode);
NORMFUSE_CANN_API aclError aclmdlRICaptureEnd(aclrtStream stream, aclmdlRI* modelRI);
/* `modelRI` may be null. */
NORMFUSE_CANN_API aclError aclmdlRICaptureGetInfo(aclrtStream stream, aclmdlRICaptureStatus* status,
                                                  aclmdlRI* modelRI);
/* Sets this thread's mode, and gives the one that it had. */
NORMFUSE_CANN_API aclError aclmdlRICaptureThreadExchangeMode(aclmdlRICaptureMode* mode);

/* The memory that the work uses, workspaces too, must stay until the last replay. */
NORMFUSE_CANN_API aclError aclmdlRIExecuteAsync(aclmdlRI modelRI, aclrtStream stream);
NORMFUSE_CANN_API aclError aclmdlRIDestroy(aclmdlRI modelRI);
