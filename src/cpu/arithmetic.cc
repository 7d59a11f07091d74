// Add, Sub and Mul. Memory sees each input read once, and the result written once.
#include <array>
#include <cmath>

#include "cpu/span.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/arithmetic.cc"
#include <hwy/foreach_target.h>

#include "cpu/span_loop-inl.h"

HWY_BEFORE_NAMESPACE();
namespace normfuse::cpu::HWY_NAMESPACE {
namespace {

#if !HWY_NATIVE_FMA
HWY_NOINLINE VF fuse_in_software(float alpha, VF b, VF a) {
  HWY_ALIGN std::array<float, kMaxStep> values;
  hn::Store(a, DF(), values.data());
  hn::Store(b, DF(), values.data() + lanes());
  for (std::size_t i = 0; i < lanes(); ++i)
    values[i] = std::fma(alpha, values[lanes() + i], values[i]);
  return hn::Load(DF(), values.data());
}
#endif

template <Arithmetic kArithmetic>
HWY_INLINE VF combine(VF a, VF b, [[maybe_unused]] float alpha) {
  if constexpr (kArithmetic == Arithmetic::multiply) return hn::Mul(a, b);
#if !HWY_NATIVE_FMA
  if (std::abs(alpha) != 1) return fuse_in_software(alpha, b, a);
#endif
  return hn::MulAdd(hn::Set(DF(), alpha), b, a);
}

template <Arithmetic kArithmetic, class A, class B, class To>
struct Step {
  HWY_INLINE void operator()(std::size_t i) const {
    using InSteps = StepsFor<A, B, To>;
    VF a0, a1, b0, b1;
    InSteps::load(Whole(), a + i, a0, a1);
    InSteps::load(Whole(), b + i, b0, b1);
    a0 = combine<kArithmetic>(a0, b0, alpha);
    a1 = combine<kArithmetic>(a1, b1, alpha);
    if constexpr (!InSteps::kEvenOdd) {
      a0 = Steps<To>::clean_nan(a0);
      a1 = Steps<To>::clean_nan(a1);
    }
    InSteps::store(Whole(), a0, a1, to + i);
  }

  const A* a;
  const B* b;
  To* to;
  float alpha;
};

template <Arithmetic kArithmetic, class A, class B, class To>
void run_span(const void* a, const void* b, void* to, std::size_t count, SpanSettings settings) {
  const Step<kArithmetic, A, B, To> step{static_cast<const A*>(a), static_cast<const B*>(b),
                                         static_cast<To*>(to), settings.alpha};
  for_each_step(count, step, step.a, step.b);
}

template <Arithmetic kArithmetic, class A, class B>
SpanFunction with_inputs(DType to) {
  return NORMFUSE_FOR_DTYPE(run_span, to, kArithmetic, A, B);
}

template <Arithmetic kArithmetic, class A>
SpanFunction with_first(DType b, DType to) {
  return NORMFUSE_FOR_DTYPE(with_inputs, b, kArithmetic, A)(to);
}

}  // namespace

SpanFunction arithmetic_span(Arithmetic arithmetic, DType a, DType b, DType to) {
  return arithmetic == Arithmetic::multiply
             ? NORMFUSE_FOR_DTYPE(with_first, a, Arithmetic::multiply)(b, to)
             : NORMFUSE_FOR_DTYPE(with_first, a, Arithmetic::multiply_add)(b, to);
}

}  // namespace normfuse::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace normfuse::cpu {

HWY_EXPORT(arithmetic_span);

SpanFunction find_arithmetic(const Target& target, Arithmetic arithmetic, DType a, DType b,
                             DType to) {
  return NORMFUSE_FOR_TARGET(arithmetic_span, target)(arithmetic, a, b, to);
}

}  // namespace normfuse::cpu
#endif
