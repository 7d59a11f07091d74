// Elementwise work on dense spans, of which every Cast, Add, Sub and Mul is made.
#pragma once

#include <cstddef>
#include <cstdint>

#include "cpu/targets.h"
#include "normfuse/elementwise.h"
#include "support/dtypes.h"

namespace normfuse::cpu {

/// A span's length is a multiple of this, so no span function has a tail.
inline constexpr std::int64_t kSpanBlock = 64;

struct SpanSettings {
  float alpha = 1;
  /// Never `none`.
  CastMode mode = CastMode::rint;
  bool saturate = false;
};

/// `to` may be exactly an input. A cast has no `b`.
using SpanFunction = void (*)(const void* a, const void* b, void* to, std::size_t count,
                              SpanSettings settings);

struct SpanStep {
  SpanFunction function = nullptr;
  SpanSettings settings{};
};

/// One step, or two that meet in float32.
struct SpanChain {
  SpanStep first;
  SpanStep second{};
};

SpanChain find_cast(const Target& target, DType from, DType to, CastMode mode, bool saturate);

/// What find_cast is made of. Each is null for a pair that it does not serve.
SpanFunction find_vector_cast(const Target& target, DType from, DType to, CastMode mode);
SpanFunction find_plain_cast(const Target& target, DType from, DType to);

enum class Arithmetic { multiply_add, multiply };

/// `fma(alpha, b, a)` or `a * b`.
SpanFunction find_arithmetic(const Target& target, Arithmetic arithmetic, DType a, DType b,
                             DType to);

}  // namespace normfuse::cpu
