#include "graph/number_ranges.h"

#include <algorithm>
#include <limits>

#include "cpu/layouts/strided_walk.h"
#include "support/fail.h"

namespace normfuse::graph {
namespace {

// Calls `use(T())` with the type of an integer dtype's elements.
template <class Use>
auto with_integer_type(DType dtype, const Use& use) {
  if (dtype == DType::int64) return use(std::int64_t());
  if (dtype == DType::int32) return use(std::int32_t());
  if (dtype == DType::int16) return use(std::int16_t());
  if (dtype == DType::int8) return use(std::int8_t());
  return use(std::uint8_t());
}

// The widest run of integers that it has without a gap.
IntegerRange integers_of(DType dtype) {
  if (dtype == DType::boolean) return {0, 1};
  if (is_integer(dtype)) {
    return with_integer_type(dtype, []<class T>(T /*zero*/) {
      return IntegerRange{std::numeric_limits<T>::min(), std::numeric_limits<T>::max()};
    });
  }
  const int digits = dtype == DType::float64         ? 53
                     : dtype == DType::float32       ? 24
                     : dtype == DType::float16       ? 11
                     : dtype == DType::bfloat16      ? 8
                     : dtype == DType::float8_e4m3fn ? 4
                     : dtype == DType::float8_e5m2   ? 3
                                                     : 0;
  return {-(std::int64_t{1} << digits), std::int64_t{1} << digits};
}

template <class T>
IntegerRange extremes(const T* first, std::int64_t count, std::int64_t stride) {
  T least = *first;
  T most = *first;
  for (std::int64_t i = 0; i < count; ++i) {
    least = std::min(least, first[i * stride]);
    most = std::max(most, first[i * stride]);
  }
  return {least, most};
}

}  // namespace

bool holds(DType holder, DType dtype, std::optional<IntegerRange> range) {
  if (holder == dtype) return true;
  if (!is_integer(dtype)) return !is_integer(holder) && size_of(holder) > size_of(dtype);
  const IntegerRange all = integers_of(dtype);
  const IntegerRange room = integers_of(holder);
  return room.least <= std::max(all.least, range.value_or(all).least) &&
         room.most >= std::min(all.most, range.value_or(all).most);
}

std::optional<std::int64_t> find_outlier(const ConstTensorView& tensor, IntegerRange range) {
  const cpu::StridedWalk walk(tensor.desc.shape, {tensor.desc});
  cpu::StridedWalk::Cursor cursor(walk, 0);
  for (std::int64_t done = 0; done < walk.count(); done += walk.run_length()) {
    const auto [least, most] = with_integer_type(tensor.desc.dtype, [&]<class T>(T /*zero*/) {
      constexpr auto kSize = static_cast<std::int64_t>(sizeof(T));
      return extremes(static_cast<const T*>(tensor.data) + cursor.offsets()[0] / kSize,
                      walk.run_length(), walk.run_strides()[0] / kSize);
    });
    if (least < range.least) return least;
    if (most > range.most) return most;
    cursor.advance(walk.run_length());
  }
  return std::nullopt;
}

std::string text_of_range(IntegerRange range) { return concat(range.least, " to ", range.most); }

}  // namespace normfuse::graph
