#pragma once

#include <algorithm>
#include <cstddef>
#include <exception>
#include <initializer_list>
#include <memory>
#include <ostream>
#include <stdexcept>
#include <utility>

namespace atb {

constexpr std::size_t DEFAULT_SVECTOR_SIZE = 64;
constexpr std::size_t MAX_SVECTOR_SIZE = 256;

struct __attribute__((visibility("default"))) MaxSizeExceeded : std::exception {
  const char* what() const noexcept override { return "atb::SVector: the capacity is exceeded"; }
};

/// A vector whose capacity only `reserve` changes, so its elements do not move as it grows.
template <class T>
class SVector {
 public:
  using value_type = T;
  using iterator = T*;
  using const_iterator = const T*;

  SVector() = default;
  explicit SVector(std::size_t count, const T& value = T()) {
    reserve(count);
    resize(count);
    std::fill(begin(), end(), value);
  }
  SVector(std::initializer_list<T> values) {
    reserve(values.size());
    for (const T& value : values) push_back(value);
  }
  SVector(const SVector& other) : capacity_(other.capacity_) {
    for (const T& value : other) push_back(value);
  }
  SVector& operator=(SVector other) {
    std::swap(items_, other.items_);
    std::swap(size_, other.size_);
    std::swap(capacity_, other.capacity_);
    return *this;
  }

  /// Also empties the vector, as ATB's does.
  void reserve(std::size_t capacity) {
    if (capacity > MAX_SVECTOR_SIZE) throw MaxSizeExceeded();
    items_.reset();
    size_ = 0;
    capacity_ = std::max(capacity, DEFAULT_SVECTOR_SIZE);
  }

  void resize(std::size_t size) {
    if (size > capacity_) throw MaxSizeExceeded();
    if (size > 0 && !items_) items_.reset(new T[capacity_]());
    for (; size_ > size; --size_) items_[size_ - 1] = T();
    size_ = size;
  }

  void clear() { resize(0); }

  void push_back(const T& value) {
    resize(size_ + 1);
    items_[size_ - 1] = value;
  }

  void insert(std::size_t index, const T& value) {
    if (index > size_) throw std::out_of_range("atb::SVector::insert");
    push_back(value);
    std::rotate(begin() + index, end() - 1, end());
  }

  bool empty() const { return size_ == 0; }
  std::size_t size() const { return size_; }
  T* data() { return items_.get(); }
  const T* data() const { return items_.get(); }
  T* begin() { return data(); }
  const T* begin() const { return data(); }
  T* end() { return data() + size_; }
  const T* end() const { return data() + size_; }

  // All four throw std::out_of_range.
  T& at(std::size_t index) { return items_[checked(index)]; }
  const T& at(std::size_t index) const { return items_[checked(index)]; }
  T& operator[](std::size_t index) { return at(index); }
  const T& operator[](std::size_t index) const { return at(index); }

  bool operator==(const SVector& other) const {
    return size_ == other.size_ && std::equal(begin(), end(), other.begin());
  }
  bool operator!=(const SVector& other) const { return !(*this == other); }

 private:
  std::size_t checked(std::size_t index) const {
    if (index >= size_) throw std::out_of_range("atb::SVector::at");
    return index;
  }

  std::unique_ptr<T[]> items_;
  std::size_t size_ = 0;
  std::size_t capacity_ = DEFAULT_SVECTOR_SIZE;
};

/// The elements, with commas between them.
template <class T, class = decltype(std::declval<std::ostream&>() << std::declval<const T&>())>
std::ostream& operator<<(std::ostream& out, const SVector<T>& values) {
  for (std::size_t i = 0; i < values.size(); ++i) out << (i > 0 ? "," : "") << values[i];
  return out;
}

}  // namespace atb
