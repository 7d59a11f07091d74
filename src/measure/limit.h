// The limit: a loop that only moves an operator's bytes.
#pragma once

#include <cstdint>
#include <functional>
#include <vector>

namespace normfuse::measure {

/// AddRmsNormCast's dense 16-bit tensors, each 64-byte aligned.
struct Traffic {
  const void* x1;
  const void* x2;
  const void* gamma;
  void* y1;
  void* y2;
  void* x;
  std::int64_t rows;
  std::int64_t cols;

  /// What GB/s counts: each activation once.
  double bytes() const { return 12.0 * static_cast<double>(rows * cols); }
};

/// The ways to move those bytes on the best vector target: with ordinary and with streaming stores,
/// on one thread and on `threads`. The fastest is the limit. They leave garbage in the outputs.
std::vector<std::function<void()>> limit_loops(const Traffic& traffic, int threads);

}  // namespace normfuse::measure
