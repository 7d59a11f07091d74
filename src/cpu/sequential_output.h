// Writing an output from front to back, through the caches or past them.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "cpu/targets.h"

namespace normfuse::cpu {

/// Copies bytes, streaming those that fill cache lines of `to`.
using StreamCopy = void (*)(const std::byte* from, std::byte* to, std::size_t bytes);

/// Null for ordinary stores.
StreamCopy find_stream_copy(const Target& target, bool streaming);

/// Orders this thread's streaming stores before whatever it does next.
void flush_streaming_stores();

/// When streaming, pieces pass through a buffer in L1, so that kernels need not care where cache
/// lines begin, and ragged pieces still leave as whole lines.
class SequentialOutput {
 public:
  /// Small, so that reads and writes stay mixed.
  static constexpr std::int64_t kMostStreamedBytes = 1024;

  SequentialOutput(std::byte* start, StreamCopy stream);
  SequentialOutput(const SequentialOutput&) = delete;
  ~SequentialOutput();

  /// Where the next piece goes. When streaming, it has at most kMostStreamedBytes.
  std::byte* room() { return stream_ != nullptr ? buffer_.data() + last_ : next_; }
  void commit(std::size_t bytes);

 private:
  static constexpr std::size_t kLine = 64;

  std::byte* next_;
  StreamCopy stream_;
  /// The bytes that wait in the buffer. Each is where in its line it will be in the output.
  std::size_t first_;
  std::size_t last_;
  alignas(kLine) std::array<std::byte, kMostStreamedBytes + 2 * kLine> buffer_;
};

}  // namespace normfuse::cpu
