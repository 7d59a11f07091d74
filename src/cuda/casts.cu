// Cast among the float types and fp8, and the copy of a strided tensor. Each element is read once
// and written once.
#include <cmath>
#include <type_traits>

#include "core/float_dispatch.h"
#include "cuda/convert.h"
#include "cuda/offsets.h"

namespace normfuse::cuda {
namespace {

// Every mode follows from the nearest result, and on which side of the value that lies.
template <class To>
NORMFUSE_DEVICE To narrow_by_mode(float value, CastMode mode, bool saturate) {
  const float largest = sizeof(To) == 1               ? largest_code(kDTypeOf<To>)
                        : std::is_same_v<To, Float16> ? 65504
                                                      : 0x1.fep127F;
  if (!(std::abs(value) < INFINITY)) return narrow<To>(value);
  if (saturate && std::abs(value) > largest) value = std::copysign(largest, value);
  // The last bit moves a tie outward, and moves nothing else across one.
  if (mode == CastMode::round)
    value = std::bit_cast<float>(std::bit_cast<std::uint32_t>(value) | 1);
  To result = narrow<To>(value);
  if (mode == CastMode::rint || mode == CastMode::round || widen(result) == value) return result;
  if (std::abs(widen(result)) > std::abs(value)) --result.bits;
  if (mode == CastMode::odd) result.bits |= 1;
  if (mode == (value < 0 ? CastMode::floor : CastMode::ceil)) ++result.bits;
  return result;
}

template <class From, class To>
NORMFUSE_DEVICE To convert(From value, const CastArguments& arguments) {
  if constexpr (std::is_same_v<From, To>)
    return value;
  else if constexpr (sizeof(To) == 4)
    return widen(value);
  else
    return narrow_by_mode<To>(widen(value), arguments.mode, arguments.saturate);
}

template <class From, class To>
NORMFUSE_DEVICE Bits<To, kCastPack> convert(const Bits<From, kCastPack>& pack,
                                            const CastArguments& arguments) {
  if constexpr (std::is_same_v<From, To>) {
    return pack;
  } else {
    Floats<kCastPack> values = pack.values();
    if (sizeof(To) < 4 && (arguments.mode != CastMode::rint || arguments.saturate)) {
      NORMFUSE_UNROLL
      for (float& value : values) value = widen(convert<float, To>(value, arguments));
    }
    return Bits<To, kCastPack>::of(values);
  }
}

template <class From, class To, bool kPacked>
struct Cast {
  using Arguments = CastArguments;
  static constexpr int kMostThreads = kCastThreads;
  static constexpr int kLeastBlocks = 4;

  NORMFUSE_DEVICE static void run(const Arguments& arguments) {
    constexpr int kElements = kCastPacksPerThread * kCastPack;
    const std::int64_t first = (arguments.first_block + block_index()) * kCastThreads * kElements;
    if constexpr (kPacked) {
      const std::int64_t whole = arguments.count / kCastPack * kCastPack;
      move<Bits<From, kCastPack>, kCastPacksPerThread>(arguments, first, whole);
      if (first == 0) move<From, 1>(arguments, whole, arguments.count);
    } else {
      NORMFUSE_NO_UNROLL
      for (int i = 0; i < kElements; i += 4)
        move<From, 4>(arguments, first + i * kCastThreads, arguments.count);
    }
  }

 private:
  // The threads take packs or elements in turn, kCount each, and read all before they write any.
  template <class Unit, int kCount>
  NORMFUSE_DEVICE static void move(const Arguments& arguments, std::int64_t first,
                                   std::int64_t last) {
    constexpr bool kIsPack = !std::is_same_v<Unit, From>;
    constexpr int kStep = kCastThreads * (kIsPack ? kCastPack : 1);
    first += thread_index() * (kIsPack ? kCastPack : 1);
    std::array<Unit, kCount> units{};
    NORMFUSE_UNROLL
    for (int i = 0; i < kCount; ++i) {
      if (first + i * kStep >= last) continue;
      const std::int64_t offset = arguments.walk.rank == 1
                                      ? (first + i * kStep) * arguments.walk.axes[0].stride_bytes
                                      : offset_of(arguments.walk, first + i * kStep);
      const auto* from = reinterpret_cast<const From*>(arguments.from + offset);
      if constexpr (kIsPack)
        units[i] = Unit::load(from);
      else
        units[i] = *from;
    }
    NORMFUSE_UNROLL
    for (int i = 0; i < kCount; ++i) {
      To* to = reinterpret_cast<To*>(arguments.to) + first + i * kStep;
      const std::int64_t left = last - first - i * kStep;
      if constexpr (!kIsPack) {
        if (left > 0) *to = convert<From, To>(units[i], arguments);
      } else if constexpr (sizeof(To) == 4 && sizeof(From) < 4) {
        store_with_neighbour(units[i].values(), to, left);
      } else {
        if (left > 0) convert<From, To>(units[i], arguments).store(to);
      }
    }
  }
};

template <class From, class To = From>
Entry find(bool packed) {
  constexpr bool kIsCopy = std::is_same_v<From, To>;
  if constexpr (kIsCopy ? sizeof(From) == 2 || sizeof(From) == 4 : !std::is_integral_v<From>) {
    if (packed) return entry_of<Cast<From, To, true>>();
  }
  return entry_of<Cast<From, To, false>>();
}

template <class From, class To>
Entry find_conversion(bool packed) {
  if constexpr (!std::is_same_v<From, To>) return find<From, To>(packed);
  return nullptr;
}

template <class From>
Entry find_from(DType to, bool packed) {
  if (to == DType::float8_e4m3fn) return find_conversion<From, Float8E4M3FN>(packed);
  if (to == DType::float8_e5m2) return find_conversion<From, Float8E5M2>(packed);
  return NORMFUSE_FOR_DTYPE(find_conversion, to, From)(packed);
}

}  // namespace

Entry find_cast_kernel(const CastVariant& variant) {
  const auto [from, to, packed] = variant;
  if (from == to) {
    const std::size_t size = size_of(from);
    if (size == 1) return find<std::uint8_t>(packed);
    if (size == 2) return find<std::uint16_t>(packed);
    return size == 4 ? find<std::uint32_t>(packed) : find<std::uint64_t>(packed);
  }
  if (from == DType::float8_e4m3fn) return find_from<Float8E4M3FN>(to, packed);
  if (from == DType::float8_e5m2) return find_from<Float8E5M2>(to, packed);
  // For a quantiser's zero points.
  if (from == DType::int8) return find<std::int8_t, float>(packed);
  if (from == DType::int32) return find<std::int32_t, float>(packed);
  if (from == DType::int64) return find<std::int64_t, float>(packed);
  return NORMFUSE_FOR_DTYPE(find_from, from)(to, packed);
}

}  // namespace normfuse::cuda
