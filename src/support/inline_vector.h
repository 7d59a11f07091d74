#pragma once

#include <cassert>
#include <cstddef>
#include <memory>
#include <type_traits>

namespace normfuse {

/// A vector of bounded length that neither allocates nor touches the room it does not use: planning
/// is on the clock for callers that plan each call.
template <class T, std::size_t kCapacity>
class InlineVector {
  static_assert(std::is_trivially_copyable_v<T>);

 public:
  InlineVector() {}  // NOLINT(modernize-use-equals-default): that would zero or delete
  InlineVector(const InlineVector& other) : size_(other.size_) {
    std::uninitialized_copy(other.begin(), other.end(), items_);
  }
  InlineVector& operator=(const InlineVector&) = delete;

  T& push_back(const T& item) {
    assert(size_ < kCapacity);
    return *std::construct_at(items_ + size_++, item);
  }

  std::size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  const T& operator[](std::size_t index) const { return items_[index]; }
  T& operator[](std::size_t index) { return items_[index]; }
  T& back() { return items_[size_ - 1]; }
  T* begin() { return items_; }
  T* end() { return items_ + size_; }
  const T* begin() const { return items_; }
  const T* end() const { return items_ + size_; }

 private:
  std::size_t size_ = 0;
  union {
    T items_[kCapacity];  // NOLINT(modernize-avoid-c-arrays): std::array would construct them all
  };
};

}  // namespace normfuse
