/* The C API: any operator by name, planned once and run on your memory. It is C99, and every
 * function is thread-safe.
 *
 * Each struct starts with its own size, so that later releases can add members at its end. Set
 * that, and leave zero what you do not need:
 *
 *     normfuse_options options = {.struct_size = sizeof options, .max_batch = 512};
 */
#pragma once

/* NOLINTBEGIN(modernize-*, readability-identifier-naming, performance-enum-size): this is C */
#include <stddef.h>
#include <stdint.h>

#include "normfuse/export.h"
#include "normfuse/version.h"

#ifdef __cplusplus
extern "C" {
#endif

/** One of the codes below, of which later releases may add more. A function that fails has written
 * nothing. */
typedef int32_t normfuse_status;
enum {
  NORMFUSE_OK = 0,
  NORMFUSE_INVALID_ARGUMENT = 1,     /**< Anything without a code of its own. */
  NORMFUSE_MISSING_ARGUMENT = 2,     /**< Something that is required is absent or null. */
  NORMFUSE_INVALID_DTYPE = 3,        /**< A dtype that the operator does not take there. */
  NORMFUSE_INVALID_SHAPE = 4,        /**< A rank, a length or a size. */
  NORMFUSE_INVALID_LAYOUT = 5,       /**< Strides or alignment. */
  NORMFUSE_INVALID_FORMAT = 6,       /**< A format that the operator does not list. */
  NORMFUSE_INVALID_ATTRIBUTE = 7,    /**< An attribute's name, kind or value. */
  NORMFUSE_OVERLAP = 8,              /**< An output shares memory with what it must not. */
  NORMFUSE_INVALID_WORKSPACE = 9,    /**< Too small, or misaligned. */
  NORMFUSE_UNKNOWN_OPERATOR = 10,    /**< No operator has that name. */
  NORMFUSE_UNSUPPORTED = 11,         /**< A valid request that this library cannot serve. */
  NORMFUSE_OUT_OF_MEMORY = 12,       /**< The library stays usable. */
  NORMFUSE_INVALID_ENVIRONMENT = 13, /**< A NORMFUSE_* variable has a bad value. */
  NORMFUSE_INVALID_PROTOTYPE = 14,   /**< An operator's declaration is faulty. */
  NORMFUSE_DEVICE_FAILURE = 16       /**< A CUDA call failed, perhaps for earlier work. */
};

/** What went wrong in this thread's last call that failed, in UTF-8 if your strings are. It is
 * good until the next one does. */
NORMFUSE_API const char* normfuse_last_error(void);

/** The library's NORMFUSE_VERSION, which may differ from the headers'. */
NORMFUSE_API int32_t normfuse_version(void);

/** Gives the name of each operator in turn, from index 0, and then null. Names last for good. */
NORMFUSE_API normfuse_status normfuse_operator_name(size_t index, const char** name);

/** Gives an operator's inputs, outputs, attributes and rules, as a JSON manifest. The text is good
 * until this thread calls this function again. */
NORMFUSE_API normfuse_status normfuse_operator_manifest(const char* op, const char** json);

enum {
  NORMFUSE_DTYPE_NONE = 0, /**< For an optional tensor that is left out. */
  NORMFUSE_DTYPE_FLOAT64 = 1,
  NORMFUSE_DTYPE_FLOAT32 = 2,
  NORMFUSE_DTYPE_FLOAT16 = 3,
  NORMFUSE_DTYPE_BFLOAT16 = 4,
  NORMFUSE_DTYPE_INT64 = 5,
  NORMFUSE_DTYPE_INT32 = 6,
  NORMFUSE_DTYPE_INT16 = 7,
  NORMFUSE_DTYPE_INT8 = 8,
  NORMFUSE_DTYPE_UINT8 = 9,
  NORMFUSE_DTYPE_BOOL = 10,
  NORMFUSE_DTYPE_FLOAT8_E4M3FN = 11,
  NORMFUSE_DTYPE_FLOAT8_E5M2 = 12
};
enum {
  NORMFUSE_FORMAT_ND = 0,
  NORMFUSE_FORMAT_NCHW = 1,
  NORMFUSE_FORMAT_NHWC = 2,
  NORMFUSE_FORMAT_NC1HWC0 = 3
};
enum { NORMFUSE_DEVICE_CPU = 0, NORMFUSE_DEVICE_CUDA = 1 };
enum {
  NORMFUSE_MAX_RANK = 8,
  NORMFUSE_BATCH = -1 /**< As a first length: see `normfuse_options.max_batch`. */
};

/** All of a tensor but its address. */
typedef struct normfuse_tensor_desc {
  size_t struct_size;
  int32_t dtype;
  int32_t rank;
  int64_t shape[NORMFUSE_MAX_RANK];
  /** In elements. Unless `has_strides` is 1 they must be zero, and the tensor is row-major. */
  int64_t strides[NORMFUSE_MAX_RANK];
  int32_t has_strides;
  int32_t format;
  int32_t device;
  int32_t device_index;
} normfuse_tensor_desc;

enum {
  NORMFUSE_ATTRIBUTE_INT = 1,       /**< `integer`; also taken where a float is expected. */
  NORMFUSE_ATTRIBUTE_FLOAT = 2,     /**< `real` */
  NORMFUSE_ATTRIBUTE_BOOL = 3,      /**< `integer`, 0 or 1 */
  NORMFUSE_ATTRIBUTE_STRING = 4,    /**< `string` */
  NORMFUSE_ATTRIBUTE_INT_LIST = 5,  /**< `list`, of `count` int64_t */
  NORMFUSE_ATTRIBUTE_FLOAT_LIST = 6 /**< `list`, of `count` doubles */
};

/** The members that `kind` does not name must be zero. */
typedef struct normfuse_attribute {
  size_t struct_size;
  const char* name;
  int64_t kind;
  int64_t integer;
  double real;
  const char* string;
  const void* list;
  size_t count;
} normfuse_attribute;

typedef struct normfuse_options {
  size_t struct_size;
  /** If not 0, the plan is for `normfuse_plan_run_batch`, with any batch from 0 to this. The batch
   * is the first length of each tensor that has NORMFUSE_BATCH there. */
  int64_t max_batch;
  /** Plan for this many threads and never use more. 0 uses what each run finds. */
  int64_t threads;
} normfuse_options;

/** Your own threads. */
typedef struct normfuse_thread_pool {
  size_t struct_size;
  /** How many tasks can run at once, counting the calling thread. */
  int64_t worker_count;
  /** Calls `task(state, i)` once for each i in [0, count), and returns when all are done. Tasks
   * never wait for each other, so any order on any threads will do. */
  void (*parallel_for)(void* user, int count, void (*task)(const void* state, int index),
                       const void* state);
  void* user;
} normfuse_thread_pool;

/** What one run may use. */
typedef struct normfuse_context {
  size_t struct_size;
  /** On the plan's device, 8-byte aligned, and used by one run at a time. */
  void* workspace;
  size_t workspace_size;
  /** Null for the library's own, and on a GPU. */
  const normfuse_thread_pool* pool;
  /** A cudaStream_t, where null is the legacy default stream. It must be null on the CPU. */
  void* stream;
} normfuse_context;

/** An operator, checked and planned. Any number of threads may run it at once. */
typedef struct normfuse_plan normfuse_plan;

/** Tensors go in the operator's order, and optional inputs at the end may be left off, here and in
 * a run. With no outputs they are inferred, row-major. `options` may be null. The plan keeps no
 * pointer to any argument. */
NORMFUSE_API normfuse_status normfuse_plan_create(
    const char* op, const normfuse_tensor_desc* inputs, size_t input_count,
    const normfuse_tensor_desc* outputs, size_t output_count, const normfuse_attribute* attributes,
    size_t attribute_count, const normfuse_options* options, normfuse_plan** plan);

/** Null is fine. */
NORMFUSE_API void normfuse_plan_destroy(normfuse_plan* plan);

NORMFUSE_API normfuse_status normfuse_plan_output_count(const normfuse_plan* plan, size_t* count);

/** Set `desc->struct_size` first. */
NORMFUSE_API normfuse_status normfuse_plan_output(const normfuse_plan* plan, size_t index,
                                                  normfuse_tensor_desc* desc);

/** In bytes, for any batch up to the largest. It is mostly 0. */
NORMFUSE_API normfuse_status normfuse_plan_workspace_size(const normfuse_plan* plan, size_t* size);

/** Runs on memory laid out as planned, and allocates nothing. An address is null for a tensor that
 * was left out. `context` may be null. On a GPU it returns once the work is enqueued. */
NORMFUSE_API normfuse_status normfuse_plan_run(const normfuse_plan* plan, const void* const* inputs,
                                               size_t input_count, void* const* outputs,
                                               size_t output_count,
                                               const normfuse_context* context);

/** The same for a plan with a `max_batch`. The tensors need only be as long as this batch. */
NORMFUSE_API normfuse_status normfuse_plan_run_batch(const normfuse_plan* plan, int64_t batch,
                                                     const void* const* inputs, size_t input_count,
                                                     void* const* outputs, size_t output_count,
                                                     const normfuse_context* context);

#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-*, readability-identifier-naming, performance-enum-size) */
