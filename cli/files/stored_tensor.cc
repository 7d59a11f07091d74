#include "files/stored_tensor.h"

#include <algorithm>
#include <bit>

namespace normfuse::cli {

static_assert(std::endian::native == std::endian::little);

std::string excerpt(std::string_view text) {
  constexpr std::size_t kMostBytes = 120;
  std::string shown(text.substr(0, kMostBytes));
  std::ranges::replace_if(
      shown, [](unsigned char byte) { return byte < ' ' || byte == 0x7F; }, '?');
  return concat("\"", shown, text.size() > kMostBytes ? "...\"" : "\"");
}

Dims checked_shape(std::span<const std::uint64_t> lengths) {
  if (lengths.size() > kMaxRank)
    refuse("its rank is ", lengths.size(), ", but the most is ", kMaxRank);
  Dims shape;
  for (const std::uint64_t length : lengths) {
    if (length > kMaxLength)
      refuse("it has a length of ", length, ", but the most is ", kMaxLength);
    shape.push_back(static_cast<std::int64_t>(length));
  }
  return shape;
}

std::optional<std::uint64_t> bytes_needed(std::span<const std::uint64_t> lengths, DType dtype) {
  // An empty axis does not excuse the others, whose product the strides need.
  auto bytes = static_cast<std::int64_t>(size_of(dtype));
  for (const std::uint64_t length : lengths) {
    if (__builtin_mul_overflow(bytes, std::max<std::uint64_t>(length, 1), &bytes))
      return std::nullopt;
  }
  return std::ranges::count(lengths, 0) > 0 ? 0 : bytes;
}

StoredTensor stored_tensor(DType dtype, std::span<const std::uint64_t> lengths,
                           std::string_view bytes) {
  const Dims shape = checked_shape(lengths);
  const std::optional<std::uint64_t> needed = bytes_needed(lengths, dtype);
  if (needed != bytes.size()) {
    refuse("it has ", bytes.size(), " bytes of data, but ", dtype, " ", shape, " needs ",
           needed ? text_of(*needed) : "more than any file has");
  }
  return {{dtype, shape}, bytes};
}

std::uint64_t read_little_endian(std::string_view bytes) {
  std::uint64_t number = 0;
  std::ranges::copy(bytes, reinterpret_cast<char*>(&number));
  return number;
}

std::string to_little_endian(std::uint64_t number, std::size_t bytes) {
  return {reinterpret_cast<const char*>(&number), bytes};
}

}  // namespace normfuse::cli
