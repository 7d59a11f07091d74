// For with_native.py and with_onednn.py: calls that are repeated in C++, with no Python between.
#include <functional>
#include <vector>

#include "workload.h"

namespace normfuse::bench {

// A planned call, and then the limit's loops.
struct Runners {
  Runners(const char* op, DType dtype, std::int64_t rows, std::int64_t cols)
      : work(op, dtype, rows, cols), all(work.limit().loops) {
    all.insert(all.begin(), work.runner(work.plan()));
  }

  measure::Workload work;
  std::vector<std::function<void()>> all;
};

extern "C" {

NORMFUSE_API Runners* make_runners(const char* op, const char* dtype, std::int64_t rows,
                                   std::int64_t cols) {
  auto named = DType::float32;
  while (name_of(named) != dtype) named = static_cast<DType>(static_cast<int>(named) + 1);
  return new Runners(op, named, rows, cols);
}

NORMFUSE_API void free_runners(Runners* runners) { delete runners; }

NORMFUSE_API int count_runners(const Runners* runners) {
  return static_cast<int>(runners->all.size());
}

NORMFUSE_API void repeat_runner(const Runners* runners, int index, int times) {
  for (int i = 0; i < times; ++i) runners->all[index]();
}

// `execute` is dnnl_primitive_execute.
NORMFUSE_API int repeat_primitive(int (*execute)(void*, void*, int, void*), void* primitive,
                                  void* stream, int count, void* arguments, int times) {
  int status = 0;
  for (int i = 0; i < times && status == 0; ++i)
    status = execute(primitive, stream, count, arguments);
  return status;
}

}  // extern "C"

}  // namespace normfuse::bench
