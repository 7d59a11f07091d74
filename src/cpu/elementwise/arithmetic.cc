// Add, Sub and Mul. Memory sees each input read once, and the result written once.
#include "cpu/elementwise/span.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/elementwise/arithmetic.cc"
#include <hwy/foreach_target.h>

#include "cpu/elementwise/span_loop-inl.h"
#include "cpu/lanes/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace normfuse::cpu::HWY_NAMESPACE {
namespace {

#include "formulas/arithmetic-inl.h"

template <class F, class A, class B, class To>
struct Step {
  HWY_INLINE void operator()(std::size_t i) const {
    using InSteps = StepsFor<A, B, To>;
    VF a0, a1, b0, b1;
    InSteps::load(Whole(), a + i, a0, a1);
    InSteps::load(Whole(), b + i, b0, b1);
    const V y = F::result(join(a0, a1), join(b0, b1), alpha);
    a0 = first(y);
    a1 = second(y);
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

template <class F, class A, class B, class To>
void run_span(const void* a, const void* b, void* to, std::size_t count, SpanSettings settings) {
  const Step<F, A, B, To> step{static_cast<const A*>(a), static_cast<const B*>(b),
                               static_cast<To*>(to), settings.alpha};
  for_each_step(count, step, step.a, step.b);
}

template <class F, class A, class B>
SpanFunction with_inputs(DType to) {
  return NORMFUSE_FOR_DTYPE(run_span, to, F, A, B);
}

template <class F, class A>
SpanFunction with_first(DType b, DType to) {
  return NORMFUSE_FOR_DTYPE(with_inputs, b, F, A)(to);
}

}  // namespace

SpanFunction arithmetic_span(Arithmetic arithmetic, DType a, DType b, DType to) {
  return arithmetic == Arithmetic::multiply ? NORMFUSE_FOR_DTYPE(with_first, a, Mul)(b, to)
                                            : NORMFUSE_FOR_DTYPE(with_first, a, Add)(b, to);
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
