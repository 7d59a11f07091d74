#include "support/guarded_tensor.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <stdexcept>

#include "reference/numbers.h"
#include "support/dtypes.h"

namespace normfuse::test {
namespace {

constexpr std::byte kFiller{0xFF};

bool is_filler(std::span<const std::byte> bytes) {
  return bytes.empty() || (bytes[0] == kFiller &&
                           std::memcmp(bytes.data(), bytes.data() + 1, bytes.size() - 1) == 0);
}

}  // namespace

GuardedTensor::GuardedTensor(const TensorDesc& desc, Placement placement)
    : view_{nullptr, desc},
      offsets_(std::make_shared<std::vector<std::int64_t>>(reference::offsets_of(desc))) {
  if (offsets_->empty()) return;
  const auto size = static_cast<std::int64_t>(size_of(desc.dtype));
  const auto [lowest, highest] = std::ranges::minmax(*offsets_);
  const std::int64_t bytes = (highest - lowest + 1 + placement.gap) * size;
  const std::int64_t page = sysconf(_SC_PAGESIZE);
  const std::int64_t room = (bytes + page - 1) / page * page;
  const std::int64_t total = room + 2 * page;

  void* memory = mmap(nullptr, total, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) throw std::bad_alloc();
  mapping_.reset(static_cast<std::byte*>(memory), [total](void* start) { munmap(start, total); });
  usable_ = {mapping_.get() + page, static_cast<std::size_t>(room)};
  if (mprotect(usable_.data(), room, PROT_READ | PROT_WRITE) != 0) throw std::bad_alloc();
  std::memset(usable_.data(), static_cast<int>(kFiller), room);
  view_.data =
      usable_.data() + (placement.at_end ? room - bytes : placement.gap * size) - lowest * size;
}

std::byte* GuardedTensor::element(std::int64_t offset) const {
  return static_cast<std::byte*>(data()) + offset * std::int64_t(size_of(desc().dtype));
}

GuardedTensor& GuardedTensor::fill(const std::vector<double>& values) {
  std::vector<std::uint32_t> encoded;
  encoded.reserve(values.size());
  for (const double value : values) {
    encoded.push_back(is_integer(desc().dtype) ? std::int32_t(value)
                                               : reference::encode(desc().dtype, value));
  }
  return fill_bits(encoded);
}

GuardedTensor& GuardedTensor::fill_bits(const std::vector<std::uint32_t>& bits) {
  return fill_raw({bits.begin(), bits.end()});
}

GuardedTensor& GuardedTensor::fill_raw(const std::vector<std::uint64_t>& elements) {
  for (std::size_t i = 0; i < offsets_->size(); ++i) {
    std::memcpy(element((*offsets_)[i]), &elements[i % elements.size()], size_of(desc().dtype));
  }
  return *this;
}

std::vector<std::uint64_t> GuardedTensor::raw() const {
  std::vector<std::uint64_t> all(offsets_->size());
  for (std::size_t i = 0; i < all.size(); ++i)
    std::memcpy(&all[i], element((*offsets_)[i]), size_of(desc().dtype));
  return all;
}

std::vector<double> GuardedTensor::values() const { return reference::read(view_); }

std::vector<std::uint32_t> GuardedTensor::bits() const {
  const DType dtype = desc().dtype;
  if (size_of(dtype) == 1) {
    std::vector<std::uint32_t> codes;
    for (const double value : values()) codes.push_back(reference::encode(DType::float32, value));
    return codes;
  }
  const std::uint32_t infinity = reference::encode(dtype, 1e300);
  const std::uint32_t sign = reference::encode(dtype, -0.0);
  std::vector<std::uint32_t> all(offsets_->size());
  for (std::size_t i = 0; i < all.size(); ++i) {
    if (dtype == DType::float32) {
      std::memcpy(&all[i], element((*offsets_)[i]), 4);
    } else {
      std::memcpy(&all[i], element((*offsets_)[i]), 2);
    }
    if ((all[i] & ~sign) > infinity) all[i] = sign - 1;
  }
  return all;
}

GuardedTensor GuardedTensor::copy(const Dims& strides, Placement placement) const {
  if (desc().dtype == DType::none) return *this;
  return GuardedTensor({desc().dtype, desc().shape, strides, desc().format}, placement)
      .fill_raw(raw());
}

bool GuardedTensor::gaps_untouched() const {
  if (offsets_->empty()) return true;
  if (desc().strides.empty()) {
    return is_filler({usable_.data(), element(0)}) &&
           is_filler({element(offsets_->back() + 1), usable_.data() + usable_.size()});
  }
  std::vector<std::byte> blanked(usable_.begin(), usable_.end());
  for (const std::int64_t offset : *offsets_) {
    std::fill_n(&blanked[element(offset) - usable_.data()], size_of(desc().dtype), kFiller);
  }
  return is_filler(blanked);
}

bool GuardedTensor::untouched() const { return is_filler(usable_); }

}  // namespace normfuse::test
