// Between memory and float32 registers.
#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "cuda/codes.h"
#include "cuda/kernels.h"
#include "cuda/primitives.h"

namespace normfuse::cuda {

template <std::size_t kCount>
using Floats = std::array<float, kCount>;

/// The first of these values, or all of them and then zeros.
template <class To, std::size_t kCount>
NORMFUSE_DEVICE To resized(const Floats<kCount>& values) {
  To to;
  NORMFUSE_UNROLL
  for (std::size_t i = 0; i < to.size(); ++i) to[i] = i < kCount ? values[i] : 0;
  return to;
}

template <class T>
NORMFUSE_DEVICE float widen(T value) {
  if constexpr (std::is_arithmetic_v<T>) {
    return static_cast<float>(value);
  } else if constexpr (sizeof(T) == 1) {
    return Float8Format(kDTypeOf<T>).widen(value.bits);
  } else {
    float low = 0;
    float high = 0;
    widen_pair(T(), value.bits, low, high);
    return low;
  }
}

/// To nearest.
template <class T>
NORMFUSE_DEVICE T narrow(float value) {
  if constexpr (sizeof(T) == 4) {
    return value;
  } else if constexpr (sizeof(T) == 1) {
    return std::bit_cast<T>(static_cast<std::uint8_t>(Float8Format(kDTypeOf<T>).narrow(value)));
  } else {
    T result;
    result.bits = static_cast<std::uint16_t>(narrow_pair(T(), value, 0));
    return result;
  }
}

/// Each to the nearest T.
template <class T, std::size_t kCount>
NORMFUSE_DEVICE void round_to(Floats<kCount>& values) {
  if constexpr (sizeof(T) == 2) {
    NORMFUSE_UNROLL
    for (std::size_t i = 0; i < kCount; i += 2)
      widen_pair(T(), narrow_pair(T(), values[i], values[i + 1]), values[i], values[i + 1]);
  }
}

/// kCount elements as they lie in memory.
template <class T, std::size_t kCount>
struct Bits {
  static constexpr std::size_t kWords = kCount * sizeof(T) / 4;

  NORMFUSE_DEVICE static Bits load(const T* aligned) {
    Bits bits;
    if constexpr (kWords == 2) load_8(aligned, bits.words.data());
    NORMFUSE_UNROLL
    for (std::size_t i = 0; i + 4 <= kWords; i += 4)
      load_16(&aligned[i * 4 / sizeof(T)], &bits.words[i]);
    return bits;
  }

  NORMFUSE_DEVICE void store(T* aligned) const {
    if constexpr (kWords == 2) store_8(words.data(), aligned);
    NORMFUSE_UNROLL
    for (std::size_t i = 0; i + 4 <= kWords; i += 4)
      store_16(&words[i], &aligned[i * 4 / sizeof(T)]);
  }

  NORMFUSE_DEVICE static Bits of(const Floats<kCount>& values) {
    Bits bits;
    NORMFUSE_UNROLL
    for (std::size_t i = 0; i < kWords; ++i) {
      if constexpr (sizeof(T) == 4) {
        bits.words[i] = std::bit_cast<std::uint32_t>(values[i]);
      } else if constexpr (sizeof(T) == 1) {
        bits.words[i] = 0;
        NORMFUSE_UNROLL
        for (int k = 0; k < 4; ++k)
          bits.words[i] |= std::uint32_t{narrow<T>(values[4 * i + k]).bits} << 8 * k;
      } else {
        bits.words[i] = narrow_pair(T(), values[2 * i], values[2 * i + 1]);
      }
    }
    return bits;
  }

  NORMFUSE_DEVICE Floats<kCount> values() const {
    Floats<kCount> all;
    NORMFUSE_UNROLL
    for (std::size_t i = 0; i < kWords; ++i) {
      if constexpr (sizeof(T) == 4) {
        all[i] = std::bit_cast<float>(words[i]);
      } else if constexpr (sizeof(T) == 1) {
        NORMFUSE_UNROLL
        for (int k = 0; k < 4; ++k)
          all[4 * i + k] = Float8Format(kDTypeOf<T>).widen(words[i] >> 8 * k);
      } else {
        widen_pair(T(), words[i], all[2 * i], all[2 * i + 1]);
      }
    }
    return all;
  }

  std::array<std::uint32_t, kWords> words;
};

/// Stores 32 bytes per lane, where lanes 2i and 2i + 1 hold neighbouring packs. They trade halves,
/// so that each instruction fills whole 32-byte sectors. There are `left` elements from `own` to
/// the end. Every lane takes part.
template <class Count>
NORMFUSE_DEVICE void store_with_neighbour(const Floats<8>& values, float* own, Count left) {
  const bool is_odd = (thread_index() & 1) != 0;
  Floats<4> of_even;
  Floats<4> of_odd;
  NORMFUSE_UNROLL
  for (int i = 0; i < 4; ++i) {
    const float traded = shuffle_xor(is_odd ? values[i] : values[4 + i], 1);
    of_even[i] = is_odd ? traded : values[i];
    of_odd[i] = is_odd ? values[4 + i] : traded;
  }
  if (left > (is_odd ? -8 : 0)) Bits<float, 4>::of(of_even).store(own + (is_odd ? -4 : 0));
  if (left > (is_odd ? 0 : 8)) Bits<float, 4>::of(of_odd).store(own + (is_odd ? 4 : 8));
}

}  // namespace normfuse::cuda
