#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <span>
#include <string>
#include <vector>

#include "normfuse/export.h"

namespace normfuse {

inline constexpr std::size_t kMaxRank = 8;
inline constexpr std::int64_t kMaxLength = 2147483647;

/// For inference, and for a plan's batch: an unknown length, and (as `{kUnknownRank}`) an unknown
/// shape.
inline constexpr std::int64_t kUnknownLength = -1;
inline constexpr std::int64_t kUnknownRank = -2;

/// A shape or its strides: up to kMaxRank numbers, outermost first, held without allocation.
/// One more is an Error.
class NORMFUSE_API Dims {
 public:
  Dims() = default;
  Dims(std::initializer_list<std::int64_t> values) : Dims(std::span(values)) {}
  Dims(const std::vector<std::int64_t>& values) : Dims(std::span(values)) {}
  explicit Dims(std::span<const std::int64_t> values) : size_(values.size()) {
    if (size_ > kMaxRank) refuse_rank(size_);
    std::copy(values.begin(), values.end(), values_.begin());
  }

  std::size_t size() const noexcept { return size_; }
  bool empty() const noexcept { return size_ == 0; }
  std::int64_t operator[](std::size_t axis) const noexcept { return values_[axis]; }
  std::int64_t& operator[](std::size_t axis) noexcept { return values_[axis]; }
  const std::int64_t* begin() const noexcept { return values_.data(); }
  const std::int64_t* end() const noexcept { return values_.data() + size_; }

  void push_back(std::int64_t value) {
    if (size_ == kMaxRank) refuse_rank(size_ + 1);
    values_[size_++] = value;
  }

  friend bool operator==(const Dims& a, const Dims& b) noexcept {
    // A loop, because a call to memcmp costs more than these few numbers.
    bool equal = a.size_ == b.size_;
    for (std::size_t axis = 0; equal && axis < a.size_; ++axis) equal = a[axis] == b[axis];
    return equal;
  }

 private:
  [[noreturn]] static void refuse_rank(std::size_t rank);

  std::array<std::int64_t, kMaxRank> values_{};
  std::size_t size_ = 0;
};

/// The product of a known shape's lengths.
inline std::int64_t count_elements(const Dims& shape) noexcept {
  std::int64_t count = 1;
  for (const std::int64_t length : shape) count *= length;
  return count;
}

/// "[8, 4096]".
NORMFUSE_API std::string to_string(const Dims& dims);

}  // namespace normfuse
