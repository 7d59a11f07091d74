#pragma once

#include <nanobind/nanobind.h>
#include <unistd.h>

namespace normfuse::python {

/// Releases the GIL for a scope. Unlike nanobind's, it survives the interpreter's end.
class WithoutGil {
 public:
  WithoutGil() = default;
  WithoutGil(const WithoutGil&) = delete;
  ~WithoutGil() {
    try {
      PyEval_RestoreThread(state_);
    } catch (...) {
      // Before 3.14, Python ends a daemon thread here by unwinding it, which would abort the
      // process. Later versions leave it waiting, as this does.
      while (true) pause();
    }
  }

 private:
  PyThreadState* state_ = PyEval_SaveThread();
};

}  // namespace normfuse::python
