// All that the kernels use of the device. The tests have a header of the same name, with which the
// same kernels run on the host.
#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <cstdint>
#include <cstring>

#include "cuda/runtime.h"
#include "normfuse/half.h"

#define NORMFUSE_DEVICE __device__ __forceinline__
#define NORMFUSE_DEVICE_OUT_OF_LINE inline __device__ __noinline__
#define NORMFUSE_UNROLL _Pragma("unroll")
#define NORMFUSE_NO_UNROLL _Pragma("unroll 1")

namespace normfuse::cuda {

NORMFUSE_DEVICE int thread_index() { return static_cast<int>(threadIdx.x); }
NORMFUSE_DEVICE int block_size() { return static_cast<int>(blockDim.x); }
NORMFUSE_DEVICE std::int64_t block_index() { return blockIdx.x; }

// Every lane of the warp takes part in these two.
template <class T>
NORMFUSE_DEVICE T shuffle_xor(T value, int lanes) {
  return __shfl_xor_sync(~0U, value, lanes);
}
NORMFUSE_DEVICE bool any_lane(bool condition) { return __any_sync(~0U, condition) != 0; }

NORMFUSE_DEVICE void barrier() { __syncthreads(); }

/// The block's one T, not initialised.
template <class T>
NORMFUSE_DEVICE T& shared() {
  __shared__ T object;
  return object;
}

/// Correctly rounded.
NORMFUSE_DEVICE float reciprocal_root(float value) { return __frsqrt_rn(value); }

// Two 16-bit numbers in a word, the first in the lower half. Narrowing is to nearest.
NORMFUSE_DEVICE void widen_pair(Float16 /*type*/, std::uint32_t word, float& low, float& high) {
  low = __half2float(__ushort_as_half(static_cast<std::uint16_t>(word)));
  high = __half2float(__ushort_as_half(static_cast<std::uint16_t>(word >> 16)));
}
NORMFUSE_DEVICE void widen_pair(BFloat16 /*type*/, std::uint32_t word, float& low, float& high) {
  low = __uint_as_float(word << 16);
  high = __uint_as_float(word & 0xFFFF0000U);
}
NORMFUSE_DEVICE std::uint32_t narrow_pair(Float16 /*type*/, float low, float high) {
  std::uint32_t word;
  asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(word) : "f"(high), "f"(low));
  return word;
}
NORMFUSE_DEVICE std::uint32_t narrow_pair(BFloat16 /*type*/, float low, float high) {
  std::uint32_t word;
  asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(word) : "f"(high), "f"(low));
  return word;
}

// Each moves so many bytes at an address that is aligned to them.
NORMFUSE_DEVICE void load_16(const void* from, std::uint32_t* words) {
  const uint4 loaded = *static_cast<const uint4*>(from);
  std::memcpy(words, &loaded, 16);
}
NORMFUSE_DEVICE void store_16(const std::uint32_t* words, void* to) {
  // The compiler splits some plain stores of a uint4 into four.
  asm volatile("st.global.v4.u32 [%0], {%1, %2, %3, %4};"
               :
               : "l"(to), "r"(words[0]), "r"(words[1]), "r"(words[2]), "r"(words[3])
               : "memory");
}

NORMFUSE_DEVICE void load_8(const void* from, std::uint32_t* words) {
  const uint2 loaded = *static_cast<const uint2*>(from);
  std::memcpy(words, &loaded, 8);
}
NORMFUSE_DEVICE void store_8(const std::uint32_t* words, void* to) {
  *static_cast<uint2*>(to) = {words[0], words[1]};
}
NORMFUSE_DEVICE std::uint16_t load_2(const void* from) {
  return *static_cast<const std::uint16_t*>(from);
}
NORMFUSE_DEVICE void store_2(std::uint16_t bits, void* to) {
  *static_cast<std::uint16_t*>(to) = bits;
}

template <class Body>
__global__ void __launch_bounds__(Body::kMostThreads, Body::kLeastBlocks)
    kernel(const __grid_constant__ typename Body::Arguments arguments) {
  Body::run(arguments);
}

template <class Body>
Entry entry_of() {
  return reinterpret_cast<Entry>(kernel<Body>);
}

}  // namespace normfuse::cuda
