#pragma once

#include <cstdint>

#if defined(__x86_64__)
#include <xmmintrin.h>
#elif !defined(__aarch64__)
#error "normfuse supports x86-64 and aarch64"
#endif

namespace normfuse {

/// Puts this thread in IEEE 754's default mode (to nearest, subnormals kept, no traps) for a scope.
/// Compilers may move arithmetic across it, so keep the arithmetic in a function that it outlives.
class DefaultFloatMode {
 public:
  // Writing the register stalls the pipeline, and nearly every caller is in this mode already.
  DefaultFloatMode() : saved_(read()) {
    if (differs()) write(kDefault);
  }
  ~DefaultFloatMode() {
    if (differs()) write(saved_);
  }
  DefaultFloatMode(const DefaultFloatMode&) = delete;
  DefaultFloatMode& operator=(const DefaultFloatMode&) = delete;

 private:
  bool differs() const { return (saved_ & ~kStatusFlags) != kDefault; }

#if defined(__x86_64__)
  using Register = std::uint32_t;
  static constexpr Register kDefault = 0x1F80;
  static constexpr Register kStatusFlags = 0x3F;
  static Register read() { return _mm_getcsr(); }
  static void write(Register value) { asm volatile("ldmxcsr %0" : : "m"(value) : "memory"); }
#else
  using Register = std::uint64_t;
  static constexpr Register kDefault = 0;
  static constexpr Register kStatusFlags = 0;
  static Register read() {
    Register value = 0;
    asm volatile("mrs %0, fpcr" : "=r"(value));
    return value;
  }
  static void write(Register value) { asm volatile("msr fpcr, %0" : : "r"(value) : "memory"); }
#endif

  Register saved_;
};

}  // namespace normfuse
