// Takes the place of src/cuda/primitives.h, so that the kernels compile for the host.
#pragma once

#include <bit>
#include <cmath>
#include <cstdint>
#include <cstring>

#include "cuda/emulator/block.h"
#include "cuda/runtime.h"
#include "normfuse/half.h"

#define NORMFUSE_DEVICE inline
#define NORMFUSE_DEVICE_OUT_OF_LINE inline
#define NORMFUSE_UNROLL
#define NORMFUSE_NO_UNROLL

namespace normfuse::cuda {

using emulator::barrier;
using emulator::block_index;
using emulator::block_size;
using emulator::thread_index;

template <class T>
T shuffle_xor(T value, int lanes) {
  std::uint64_t bits = 0;
  std::memcpy(&bits, &value, sizeof value);
  bits = emulator::meet_warp(bits)[(thread_index() ^ lanes) % 32];
  std::memcpy(&value, &bits, sizeof value);
  return value;
}

inline bool any_lane(bool condition) {
  return emulator::meet_warp(condition ? 1 : 0) != emulator::WarpValues{};
}

template <class T>
T& shared() {
  // Each T has its own, whose address names it.
  thread_local T object;
  emulator::claim_shared(&object, sizeof object);
  return object;
}

inline float reciprocal_root(float value) {
  return static_cast<float>(1 / std::sqrt(double{value}));
}

template <class T>
void widen_pair(T /*type*/, std::uint32_t word, float& low, float& high) {
  low = std::bit_cast<T>(static_cast<std::uint16_t>(word));
  high = std::bit_cast<T>(static_cast<std::uint16_t>(word >> 16));
}

template <class T>
std::uint32_t narrow_pair(T /*type*/, float low, float high) {
  return T(low).bits | std::uint32_t{T(high).bits} << 16;
}

inline void load_aligned(const void* from, void* to, std::size_t bytes) {
  emulator::require(reinterpret_cast<std::uintptr_t>(from) % bytes == 0, "a load is misaligned");
  std::memcpy(to, from, bytes);
}

inline void store_aligned(const void* from, void* to, std::size_t bytes) {
  emulator::require(reinterpret_cast<std::uintptr_t>(to) % bytes == 0, "a store is misaligned");
  std::memcpy(to, from, bytes);
}

inline void load_16(const void* from, std::uint32_t* words) { load_aligned(from, words, 16); }
inline void store_16(const std::uint32_t* words, void* to) { store_aligned(words, to, 16); }
inline void load_8(const void* from, std::uint32_t* words) { load_aligned(from, words, 8); }
inline void store_8(const std::uint32_t* words, void* to) { store_aligned(words, to, 8); }
inline void store_2(std::uint16_t bits, void* to) { store_aligned(&bits, to, 2); }
inline std::uint16_t load_2(const void* from) {
  std::uint16_t bits = 0;
  load_aligned(from, &bits, 2);
  return bits;
}

template <class Body>
Entry entry_of() {
  static constexpr emulator::Kernel kKernel{
      [](const void* arguments) {
        Body::run(*static_cast<const typename Body::Arguments*>(arguments));
      },
      Body::kMostThreads};
  return &kKernel;
}

}  // namespace normfuse::cuda
