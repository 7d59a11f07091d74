// The loop of a span function.
#if defined(NORMFUSE_CPU_SPAN_LOOP_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef NORMFUSE_CPU_SPAN_LOOP_INL_H
#undef NORMFUSE_CPU_SPAN_LOOP_INL_H
#else
#define NORMFUSE_CPU_SPAN_LOOP_INL_H
#endif

#include "cpu/lanes/convert-inl.h"

#include "cpu/elementwise/span.h"
#include "cpu/prefetch.h"

HWY_BEFORE_NAMESPACE();
namespace normfuse::cpu::HWY_NAMESPACE {

/// Steps that suit tensors of all these types. Only bfloat16 alone gains from an order of its own.
template <class... Types>
using StepsFor =
    Steps<std::conditional_t<(std::is_same_v<Types, BFloat16> && ...), BFloat16, float>>;

/// Calls `step(i)` for each step of the span, and prefetches the inputs.
template <class Step, class... Inputs>
HWY_INLINE void for_each_step(std::size_t count, const Step& step, const Inputs*... inputs) {
  // Two float32 inputs keep the hardware's prefetcher going, and asking as well slows it.
  constexpr bool kPrefetches = (sizeof(Inputs) + ...) < 8;
  for (std::size_t block = 0; block < count; block += kSpanBlock) {
    if (kPrefetches)
      (prefetch_ahead<kSpanBlock * sizeof(Inputs), sizeof...(Inputs)>(inputs + block), ...);
    NORMFUSE_UNROLL_STEPS
    for (std::size_t i = 0; i < kSpanBlock; i += step_size()) step(block + i);
  }
}

}  // namespace normfuse::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
