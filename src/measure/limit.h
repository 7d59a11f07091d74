// The limit: a loop that only moves an operator's bytes.
#pragma once

#include <cstdint>
#include <functional>
#include <vector>

namespace normfuse::measure {

/// An operator's dense tensors, each 64-byte aligned. All but `twice_as_wide` have one element
/// size.
struct Traffic {
  std::vector<const void*> reads;
  /// One row long, and read again for each row.
  std::vector<const void*> weights;
  std::vector<void*> writes;
  void* twice_as_wide = nullptr;
  std::int64_t rows = 0;
  std::int64_t row_bytes = 0;
};

/// The ways to move those bytes on the best vector target: with ordinary and with streaming stores,
/// with and without prefetching, and on one thread and on `threads`. The fastest is the limit. They
/// leave garbage in the outputs.
std::vector<std::function<void()>> limit_loops(const Traffic& traffic, int threads);

/// The same for an operator that maps one or two inputs to one or two outputs, each of `count`
/// elements.
struct MappedTraffic {
  struct Operand {
    void* data;
    std::int64_t element_size;
  };

  std::vector<Operand> reads;
  std::vector<Operand> writes;
  std::int64_t count;
};

std::vector<std::function<void()>> limit_loops(const MappedTraffic& traffic, int threads);

}  // namespace normfuse::measure
