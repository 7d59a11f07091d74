// With H = D / 2:
//
//   y[i]     = x[2i]     * cos[i]     - x[2i + 1] * sin[i]
//   y[H + i] = x[2i + 1] * cos[H + i] + x[2i]     * sin[H + i]
//
// Memory sees x read and y written once. cos and sin are read again for each head, from cache.
#include "cpu/layouts/rope.h"

#include <algorithm>

#include "core/parallel.h"
#include "cpu/prefetch.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/layouts/rope.cc"
#include <hwy/foreach_target.h>

#include "cpu/lanes/convert-inl.h"

HWY_BEFORE_NAMESPACE();
namespace normfuse::cpu::HWY_NAMESPACE {
namespace {

// The even and the odd lanes of two vectors.
HWY_INLINE void deal(VF lower, VF upper, VF& even, VF& odd) {
#if HWY_TARGET == HWY_SCALAR
  even = lower;
  odd = upper;
#else
  even = hn::ConcatEven(DF(), upper, lower);
  odd = hn::ConcatOdd(DF(), upper, lower);
#endif
}

// A step of the pairs' first members, and one of their second members.
template <class T>
HWY_INLINE void load_pairs(Whole whole, const T* from, VF& first_a, VF& first_b, VF& second_a,
                           VF& second_b) {
  if constexpr (Steps<T>::kEvenOdd) {
    // A pair is one lane, so dealing the lanes before widening takes half the shuffles.
    VF even, odd;
    deal(float_of(bf16::load_pairs(from)), float_of(bf16::load_pairs(from + step_size())), even,
         odd);
    bf16::widen(bits_of(even), first_a, second_a);
    bf16::widen(bits_of(odd), first_b, second_b);
  } else {
    VF lower, upper;
    Steps<T>::load(whole, from, lower, upper);
    deal(lower, upper, first_a, second_a);
    Steps<T>::load(whole, from + step_size(), lower, upper);
    deal(lower, upper, first_b, second_b);
  }
}

template <class T>
HWY_INLINE void load_pairs(First first, const T* from, VF& first_a, VF& first_b, VF& second_a,
                           VF& second_b) {
  HWY_ALIGN std::array<T, 2 * kMaxStep> buffer{};
  std::memcpy(buffer.data(), from, 2 * first.count * sizeof(T));
  load_pairs(Whole(), buffer.data(), first_a, first_b, second_a, second_b);
}

template <class T, class Access>
HWY_INLINE void rotate_step(Access access, const T* x, const T* cos, const T* sin, T* y,
                            std::size_t half) {
  VF first_a, first_b, second_a, second_b, cos_a, cos_b, sin_a, sin_b;
  load_pairs(access, x, first_a, first_b, second_a, second_b);
  Steps<T>::load(access, cos, cos_a, cos_b);
  Steps<T>::load(access, sin, sin_a, sin_b);
  Steps<T>::store(access, hn::NegMulAdd(second_a, sin_a, hn::Mul(first_a, cos_a)),
                  hn::NegMulAdd(second_b, sin_b, hn::Mul(first_b, cos_b)), y);
  Steps<T>::load(access, cos + half, cos_a, cos_b);
  Steps<T>::load(access, sin + half, sin_a, sin_b);
  Steps<T>::store(access, hn::MulAdd(first_a, sin_a, hn::Mul(second_a, cos_a)),
                  hn::MulAdd(first_b, sin_b, hn::Mul(second_b, cos_b)), y + half);
}

template <class T>
void rotate_rows(const RopeRows& rows) {
  const std::size_t half = rows.cols / 2;
  const StridedWalk::Offsets strides = rows.strides;
  // In rows, so that it also holds for a view.
  const std::int64_t ahead = std::max<std::int64_t>(kPrefetchBytes / (rows.cols * sizeof(T)), 1);
  auto [x_row, cos_row, sin_row] = rows.inputs;
  T* y = reinterpret_cast<T*>(rows.to);
  for (std::int64_t left = rows.count;; y += 2 * half) {
    const auto* x = reinterpret_cast<const T*>(x_row);
    const auto* cos = reinterpret_cast<const T*>(cos_row);
    const auto* sin = reinterpret_cast<const T*>(sin_row);
    std::size_t i = 0;
    for (; i + step_size() <= half; i += step_size()) {
      for (std::size_t line = 0; line < 2 * step_size() * sizeof(T); line += 64)
        prefetch(x + 2 * i, ahead * strides[0] + line);
      rotate_step(Whole(), x + 2 * i, cos + i, sin + i, y + i, half);
    }
    if (i < half) rotate_step(First{half - i}, x + 2 * i, cos + i, sin + i, y + i, half);
    if (--left == 0) return;
    x_row += strides[0];
    cos_row += strides[1];
    sin_row += strides[2];
  }
}

}  // namespace

auto rope_for(DType dtype) -> void (*)(const RopeRows&) {
  return NORMFUSE_FOR_DTYPE(rotate_rows, dtype);
}

}  // namespace normfuse::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace normfuse::cpu {

HWY_EXPORT(rope_for);

RopeKernel::RopeKernel(ListView<TensorDesc> inputs, const Tiling& tiling, const Target& target)
    : rows_(inputs[0].shape, inputs, /*skipped_axes=*/1),
      tiling_(tiling),
      row_bytes_(tiling.cols * static_cast<std::int64_t>(size_of(inputs[0].dtype))),
      rotate_(NORMFUSE_FOR_TARGET(rope_for, target)(inputs[0].dtype)),
      // A row is written in two halves at once, so a wide one goes through the caches.
      stream_(find_stream_copy(
          target, tiling.streaming && row_bytes_ <= SequentialOutput::kMostStreamedBytes)) {}

void RopeKernel::run(InputData inputs, OutputData outputs, const Context& context) const {
  if (rows_.count() == 0) return;
  const std::int64_t most =
      stream_ != nullptr ? SequentialOutput::kMostStreamedBytes / row_bytes_ : rows_.count();
  parallel_ranges(
      context.pool, tiling_.threads, rows_.count(), [&](std::int64_t first, std::int64_t last) {
        SequentialOutput output(static_cast<std::byte*>(outputs[0]) + first * row_bytes_, stream_);
        StridedWalk::Cursor cursor(rows_, first);
        RopeRows rows{{}, rows_.run_strides(), nullptr, 0, static_cast<std::size_t>(tiling_.cols)};
        for (; first < last; first += rows.count) {
          for (std::size_t i = 0; i < rows.inputs.size(); ++i) {
            rows.inputs[i] = static_cast<const std::byte*>(inputs[i]) + cursor.offsets()[i];
          }
          rows.to = output.room();
          rows.count = std::min({most, last - first, cursor.left_in_run()});
          rotate_(rows);
          output.commit(rows.count * row_bytes_);
          cursor.advance(rows.count);
        }
      });
}

}  // namespace normfuse::cpu
#endif
