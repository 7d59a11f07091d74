#include "cpu/sequential_output.h"

#include <cstring>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/sequential_output.cc"
#include <hwy/foreach_target.h>

#include "cpu/lanes/streaming-inl.h"

#include <hwy/cache_control.h>

HWY_BEFORE_NAMESPACE();
namespace normfuse::cpu::HWY_NAMESPACE {

void stream_bytes(const std::byte* from, std::byte* to, std::size_t bytes) {
  std::size_t done = 0;
  stream_copy(from, to, done, bytes, /*is_last=*/true);
}

}  // namespace normfuse::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace normfuse::cpu {

HWY_EXPORT(stream_bytes);

StreamCopy find_stream_copy(const Target& target, bool streaming) {
  return streaming ? NORMFUSE_FOR_TARGET(stream_bytes, target) : nullptr;
}

void flush_streaming_stores() { hwy::FlushStream(); }

SequentialOutput::SequentialOutput(std::byte* start, StreamCopy stream)
    : next_(start),
      stream_(stream),
      first_(reinterpret_cast<std::uintptr_t>(start) % kLine),
      last_(first_) {}

SequentialOutput::~SequentialOutput() {
  if (stream_ == nullptr) return;
  if (last_ > first_) std::memcpy(next_, &buffer_[first_], last_ - first_);
  flush_streaming_stores();
}

void SequentialOutput::commit(std::size_t bytes) {
  if (stream_ == nullptr) {
    next_ += bytes;
    return;
  }
  last_ += bytes;
  if (last_ < kLine) return;
  const std::size_t whole = last_ / kLine * kLine;
  stream_(&buffer_[first_], next_, whole - first_);
  next_ += whole - first_;
  first_ = 0;
  last_ -= whole;
  if (last_ != 0) std::memcpy(buffer_.data(), &buffer_[whole], kLine);
}

}  // namespace normfuse::cpu
#endif
