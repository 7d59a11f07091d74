#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "normfuse/tensor.h"

namespace normfuse::test {

/// The tensor's last byte is `gap` elements before a page that faults, or its first that far after
/// one.
struct Placement {
  bool at_end = true;
  std::int64_t gap = 0;
};

/// A strided tensor between guard pages. Every byte starts as 0xFF, which is NaN in each float
/// type. Copies share the memory.
class GuardedTensor {
 public:
  /// By default, a tensor that is left out.
  explicit GuardedTensor(const TensorDesc& desc = {}, Placement placement = {});

  /// Row-major values, repeated as needed. Elements that share an address get the last.
  GuardedTensor& fill(const std::vector<double>& values);
  GuardedTensor& fill_bits(const std::vector<std::uint32_t>& bits);

  /// For any dtype: each element's bytes, as a number.
  GuardedTensor& fill_raw(const std::vector<std::uint64_t>& elements);
  std::vector<std::uint64_t> raw() const;

  std::vector<double> values() const;
  /// In row-major order, with all NaNs alike.
  std::vector<std::uint32_t> bits() const;
  /// The same values, placed otherwise.
  GuardedTensor copy(const Dims& strides = {}, Placement placement = {}) const;

  bool gaps_untouched() const;
  bool untouched() const;

  /// All that lies between the guard pages.
  std::span<std::byte> memory() const { return usable_; }
  void* data() const { return view_.data; }
  const TensorDesc& desc() const { return view_.desc; }
  operator TensorView() const { return view_; }
  operator ConstTensorView() const { return view_; }

 private:
  std::byte* element(std::int64_t offset) const;

  TensorView view_;
  std::shared_ptr<const std::vector<std::int64_t>> offsets_;
  std::shared_ptr<std::byte> mapping_;
  std::span<std::byte> usable_;
};

}  // namespace normfuse::test
