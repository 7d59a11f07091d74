// Packs that may be misaligned, or may cross a row's ends.
#pragma once

#include <array>
#include <cstdint>

#include "cuda/convert.h"

namespace normfuse::cuda {

/// 16 bytes.
using Words = std::array<std::uint32_t, 4>;

NORMFUSE_DEVICE unsigned misalignment(const void* address) {
  return reinterpret_cast<std::uintptr_t>(address) % kPackBytes;
}

/// The 16 bytes at `at`, of which those from `-before` to `after` are in the row. The rest read as
/// zero. Out of line, since a formula has many loads, and aligned ones need none of this.
NORMFUSE_DEVICE_OUT_OF_LINE Words load_uneven(const std::byte* at, int before, int after) {
  Words words{};
  if (before < kPackBytes || after < 2 * kPackBytes) {
    NORMFUSE_UNROLL
    for (int i = 0; i < kPackBytes; i += 2) {
      if (i >= -before && i < after) words[i / 4] |= std::uint32_t{load_2(at + i)} << i % 4 * 8;
    }
    return words;
  }
  // In the row's body, two aligned loads and a shift. The neighbouring lanes read the same lines.
  const unsigned offset = misalignment(at);
  std::array<std::uint32_t, 8> both;
  load_16(at - offset, both.data());
  load_16(at - offset + kPackBytes, &both[4]);
  NORMFUSE_UNROLL
  for (int i = 0; i < 6; ++i) both[i] = (offset & 8) != 0 ? both[i + 2] : both[i];
  NORMFUSE_UNROLL
  for (int i = 0; i < 5; ++i) both[i] = (offset & 4) != 0 ? both[i + 1] : both[i];
  NORMFUSE_UNROLL
  for (int i = 0; i < 4; ++i)
    words[i] = (offset & 2) != 0 ? both[i] >> 16 | both[i + 1] << 16 : both[i];
  return words;
}

/// Stores those from `first` to `last` of the 16 bytes at `at`.
NORMFUSE_DEVICE_OUT_OF_LINE void store_uneven(Words words, std::byte* at, int first, int last) {
  NORMFUSE_UNROLL
  for (int i = 0; i < kPackBytes; i += 2) {
    if (i >= first && i < last)
      store_2(static_cast<std::uint16_t>(words[i / 4] >> i % 4 * 8), at + i);
  }
}

/// How far a row goes on from a pack, as far as that matters.
NORMFUSE_DEVICE int reach(std::int64_t elements) {
  constexpr int kFar = 64;
  return elements > kFar ? kFar : elements < -kFar ? -kFar : static_cast<int>(elements);
}

/// Eight elements, where the row has those from `-before` to `after`.
template <class U>
NORMFUSE_DEVICE Floats<8> load_any(const U* at, int before, int after) {
  constexpr int kSize = sizeof(U);
  Bits<U, 8> bits;
  NORMFUSE_UNROLL
  for (int start = 0; start < 8 * kSize; start += kPackBytes) {
    const std::byte* from = reinterpret_cast<const std::byte*>(at) + start;
    const int behind = before * kSize + start;
    const int ahead = after * kSize - start;
    Words words{};
    if (misalignment(from) == 0 && behind >= 0 && ahead >= kPackBytes) {
      load_16(from, words.data());
    } else if (ahead > 0) {
      words = load_uneven(from, behind, ahead);
    }
    NORMFUSE_UNROLL
    for (int i = 0; i < 4; ++i) bits.words[start / 4 + i] = words[i];
  }
  return bits.values();
}

/// Stores those from `first` to `last` of eight elements.
template <class U>
NORMFUSE_DEVICE void store_any(const Floats<8>& values, U* at, int first, int last) {
  constexpr int kSize = sizeof(U);
  const Bits<U, 8> bits = Bits<U, 8>::of(values);
  NORMFUSE_UNROLL
  for (int start = 0; start < 8 * kSize; start += kPackBytes) {
    std::byte* to = reinterpret_cast<std::byte*>(at) + start;
    const int from = first * kSize - start;
    const int until = last * kSize - start;
    const int i = start / 4;
    const Words words{bits.words[i], bits.words[i + 1], bits.words[i + 2], bits.words[i + 3]};
    if (misalignment(to) == 0 && from <= 0 && until >= kPackBytes) {
      store_16(words.data(), to);
    } else if (until > 0) {
      store_uneven(words, to, from, until);
    }
  }
}

}  // namespace normfuse::cuda
