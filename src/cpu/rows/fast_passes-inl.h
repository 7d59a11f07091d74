// Choosing a formula's passes: the first form on its tuned list that admits the call, or else the
// general one, in the loop that the schedule asks for. What can be chosen here is what is compiled.
#if defined(NORMFUSE_CPU_FAST_PASSES_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef NORMFUSE_CPU_FAST_PASSES_INL_H
#undef NORMFUSE_CPU_FAST_PASSES_INL_H
#else
#define NORMFUSE_CPU_FAST_PASSES_INL_H
#endif

#include "cpu/rows/pair_loops-inl.h"
#include "cpu/rows/sum_loops-inl.h"
#include "cpu/rows/write_loops-inl.h"

HWY_BEFORE_NAMESPACE();
namespace normfuse::cpu::HWY_NAMESPACE {

/// How many inputs it is worth prefetching. An operator with fewer asks for its first one again.
template <class F>
inline constexpr std::size_t kPrefetched = F::kStatistic.is_of_gradient ||
                                                   (!F::kStatistic.exists && F::kInputs > 2)
                                               ? 3
                                               : 2;

/// Whether x is all that a pass reads from memory.
template <class Of>
inline constexpr bool kReadsOnlyX = Of::Formula::kMakesX&& Of::kForm.source == Source::read;

template <class Of, class Ahead, Sums kSums = Sums::about_zero>
SumPass sum_loop_with(const RowSchedule& schedule) {
  if (schedule.tiling.cols <= kChunk) return sum_short_rows<Of, Ahead, kSums>;
  return sum_rows<Of, Ahead, kSums>;
}

template <class Of>
SumPass sum_loop(const RowSchedule& schedule) {
  using T = typename Of::Element;
  if constexpr (kTuned) {
    if constexpr (sizeof(T) == 4 && kReadsOnlyX<Of>) {
      if (schedule.prefetch == Prefetch::across_passes)
        return sum_loop_with<Of, CrossFetch>(schedule);
    }
    constexpr std::size_t kInputs = kReadsOnlyX<Of> ? 1 : kPrefetched<typename Of::Formula>;
    if (schedule.tiling.streaming) return sum_loop_with<Of, Lookahead<T, kInputs>>(schedule);
  }
  return sum_loop_with<Of, Lookahead<T, 0>>(schedule);
}

/// Tuned forms have more loops to choose from.
template <class Of, bool kIsTuned>
WritePass write_loop(const RowSchedule& schedule) {
  // The one-lane target has no stores that bypass the caches.
  if constexpr (HWY_TARGET != HWY_SCALAR && HWY_TARGET != HWY_EMU128) {
    if (schedule.tiling.streaming && !schedule.is_streamed_from_copy && !schedule.is_staged)
      return stream_rows<Of, kPrefetched<typename Of::Formula>>;
  }
  if constexpr (kTuned && sizeof(typename Of::Element) == 4 && kReadsOnlyX<Of>) {
    if (schedule.prefetch == Prefetch::across_passes) return write_rows_and_fetch<Of, CrossFetch>;
  }
  using F = typename Of::Formula;
  if constexpr (kIsTuned && !F::kStatistic.is_of_gradient) {
    if (schedule.is_staged && schedule.tiling.streaming)
      return write_rows_and_fetch<Of, Lookahead<typename Of::Element, 2, !F::kStatistic.exists>>;
  }
  if constexpr (kIsTuned && Of::kForm.has(Extent::weights)) {
    if (schedule.tiling.mode == TilingMode::multi_n) return write_row_pairs<Of>;
  }
  return write_rows<Of>;
}

template <class Of, bool kIsTuned>
WritePass write_pass(const Facts& call, const RowSchedule& schedule) {
  if constexpr (Of::Formula::kPairing != Pairing::none) {
    return pair_loop<Of>(call);
  } else {
    return write_loop<Of, kIsTuned>(schedule);
  }
}

template <class T>
constexpr bool is_compiled(const Form& tuned, Source source) {
  return tuned.source == source && (tuned.suits & set_of(kDTypeOf<T>)) != 0;
}

template <class F, class T, Source kSource, std::size_t kIndex = 0>
SumPass choose_sum(const Facts& call, const RowSchedule& schedule) {
  if constexpr (kTuned && kIndex < F::kTunedSums.size()) {
    constexpr Form kForm = F::kTunedSums[kIndex];
    if constexpr (is_compiled<T>(kForm, kSource)) {
      if (kForm.admits(call)) return sum_loop<Tuned<F, T, F::kTunedSums, kIndex>>(schedule);
    }
    return choose_sum<F, T, kSource, kIndex + 1>(call, schedule);
  } else {
    return sum_loop<General<F, T, kSource>>(schedule);
  }
}

/// Without the passes that sum.
template <class F, class T, Source kSource, std::size_t kIndex = 0>
FastPasses choose_write(const Facts& call, const RowSchedule& schedule) {
  if constexpr (kTuned && kIndex < F::kTunedWrites.size()) {
    using Of = Tuned<F, T, F::kTunedWrites, kIndex>;
    if constexpr (is_compiled<T>(Of::kForm, kSource)) {
      if (Of::kForm.admits(call)) return {{}, write_pass<Of, true>(call, schedule), true};
    }
    return choose_write<F, T, kSource, kIndex + 1>(call, schedule);
  } else {
    return {{}, write_pass<General<F, T, kSource>, false>(call, schedule), false};
  }
}

/// The first pass gets x from kFirst, and the others from kLater.
template <class F, class T, Source kFirst, Source kLater = kFirst>
FastPasses choose_all(const Facts& call, const RowSchedule& schedule) {
  FastPasses passes = choose_write<F, T, kLater>(call, schedule);
  if constexpr (F::kStatistic.exists) passes.sums[0] = choose_sum<F, T, kFirst>(call, schedule);
  if constexpr (F::kStatistic.is_centred && !F::kStatistic.is_of_gradient)
    passes.sums[1] =
        sum_loop_with<General<F, T, kLater>, Lookahead<T, 0>, Sums::about_mean>(schedule);
  return passes;
}

template <class F, class T>
FastPasses choose_passes(const Facts& call, const RowSchedule& schedule) {
  if constexpr (F::kMakesX) {
    if (call.source == Source::kept)
      return choose_all<F, T, Source::kept, Source::read>(call, schedule);
    if (call.source == Source::made) return choose_all<F, T, Source::made>(call, schedule);
  }
  return choose_all<F, T, Source::read>(call, schedule);
}

}  // namespace normfuse::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
