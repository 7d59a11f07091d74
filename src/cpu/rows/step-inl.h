// The row that a formula sees on the fast path: one step of columns, in registers.
#if defined(NORMFUSE_CPU_STEP_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef NORMFUSE_CPU_STEP_INL_H
#undef NORMFUSE_CPU_STEP_INL_H
#else
#define NORMFUSE_CPU_STEP_INL_H
#endif

#include "cpu/lanes/convert-inl.h"
#include "cpu/lanes/lanes-inl.h"

#include <utility>

#include "cpu/rows/tile.h"

HWY_BEFORE_NAMESPACE();
namespace normfuse::cpu::HWY_NAMESPACE {

#include "formulas/row-inl.h"

#include "formulas/activations-inl.h"

/// Whether special cases get code of their own. On targets without fused multiply-add they would
/// double the build for a few percent.
inline constexpr bool kTuned = HWY_NATIVE_FMA != 0;

/// A formula for one type of x, in its general form.
template <class F, class T, Source kSource>
struct General {
  using Formula = F;
  using Element = T;
  static constexpr Form kForm = F::kGeneral.with_x(kSource);
};

/// The same in one of the forms of a tuned list.
template <class F, class T, const auto& kList, std::size_t kIndex>
struct Tuned {
  using Formula = F;
  using Element = T;
  static constexpr Form kForm = kList[kIndex];
};

/// Steps down a tile's rows. It copies all that it needs, so that the compiler can keep what the
/// formula uses in registers, and drop the rest.
template <class Of, class Operands = std::make_index_sequence<Of::Formula::kOperands>>
struct Cursor;

template <class Of, Operand... kAll>
struct Cursor<Of, std::index_sequence<kAll...>> {
  template <class T>
  using PerOperand = T[sizeof...(kAll)];  // NOLINT(modernize-avoid-c-arrays): it builds faster

  template <Operand kOperand, Extent kExtent>
  static constexpr bool kIs = Of::kForm.extents[kOperand] == kExtent;
  template <Operand kOperand>
  static constexpr bool kIsShared = kIs<kOperand, Extent::weights> || kIs<kOperand, Extent::summed>;

  HWY_INLINE Cursor(const Facts& call, const Tile& tile, const RowStatistics& of_rows,
                    std::int64_t first_row)
      : data{tile.data[kAll]...},
        stride{tile.row_stride[kAll]...},
        dtypes{call.dtypes[kAll]...},
        settings(call.settings),
        odd_plane(tile.odd_plane),
        statistics(&of_rows),
        row(first_row) {}

  /// For the pass that writes, in which what the rows share stays where it is.
  HWY_INLINE void advance(std::int64_t rows) {
    ((data[kAll] += kIsShared<kAll> ? 0 : rows * stride[kAll]), ...);
    row += rows;
  }

  /// For a pass that sums. Its rows may be the chunks of one row, each with weights of its own.
  HWY_INLINE void advance_all() {
    ((data[kAll] += stride[kAll]), ...);
    ++row;
  }

  /// For steps that start at that column, or an even number of columns after it.
  HWY_INLINE void start_row(std::size_t column) {
    if constexpr (Of::kForm.has(Extent::per_row)) (read_number<kAll>(), ...);
    if constexpr (!Of::Formula::kStatistic.exists) return;
    mean = statistics->mean[row];
    rstd = statistics->rstd[row];
    shift = statistics->shift[row];
    mean_product = statistics->mean_product[row];
    // Sums over bfloat16 rows lie in two planes, for even columns and for odd. A step adds 2 bytes
    // per column to these offsets, which makes 4 per column of a plane.
    const std::size_t parity = column % 2;
    first_plane = parity * (odd_plane * sizeof(float) - 2);
    second_plane = parity != 0 ? 2 : odd_plane * sizeof(float);
  }

  template <Operand kOperand>
  HWY_INLINE void read_number() {
    if constexpr (kIs<kOperand, Extent::per_row>) {
      constexpr bool kIsRequired = (access::kDTypes<kOperand, Of> & kAbsent) == 0;
      if (kIsRequired || data[kOperand] != nullptr)
        numbers[kOperand] = *reinterpret_cast<const float*>(data[kOperand]);
    }
  }

  PerOperand<std::byte*> data;
  PerOperand<std::int64_t> stride;
  PerOperand<DType> dtypes;
  /// Of the inputs that have one per row.
  PerOperand<float> numbers{};
  Settings settings;
  std::size_t odd_plane;
  std::size_t first_plane = 0;
  std::size_t second_plane = 0;
  const RowStatistics* statistics;
  std::int64_t row;
  float mean = 0;
  float rstd = 0;
  float shift = 0;
  float mean_product = 0;
};

/// When two rows take a step together, the upper one hands the lower one its weights and its sums,
/// so that these are loaded and stored once.
enum class Turn { alone, upper, lower };

HWY_INLINE void hand_over(float* handover, Operand operand, const V& v) {
  hn::Store(first(v), DF(), handover + operand * kMaxStep);
  hn::Store(second(v), DF(), handover + operand * kMaxStep + lanes());
}

HWY_INLINE V take_over(const float* handover, Operand operand) {
  const float* from = handover + operand * kMaxStep;
  return join(hn::Load(DF(), from), hn::Load(DF(), from + lanes()));
}

/// From a row of U, in the order of lanes that an x of T has.
template <class T, class U, class Access>
HWY_INLINE V load_step(Access access, const std::byte* row, std::size_t column) {
  VF a;
  VF b;
  Steps<T>::load(access, reinterpret_cast<const U*>(row) + column, a, b);
  if constexpr (std::is_same_v<U, T>) return join(a, b);
  return join(Steps<T>::clean_nan(a), Steps<T>::clean_nan(b));
}

template <class T, class U, class Access>
HWY_INLINE void store_step(Access access, const V& v, std::byte* row, std::size_t column) {
  VF a = first(v);
  VF b = second(v);
  if constexpr (!std::is_same_v<U, T>) a = Steps<U>::clean_nan(a), b = Steps<U>::clean_nan(b);
  Steps<T>::store(access, a, b, reinterpret_cast<U*>(row) + column);
}

/// With zeros in the lanes that are past the row's end.
template <class T, class Access>
HWY_INLINE V within_row(Access access, const V& v) {
  VF a = first(v);
  VF b = second(v);
  Steps<T>::zero_others(access, a, b);
  return join(a, b);
}

/// The part of a step that does not depend on how it reaches memory. GCC's time goes by the number
/// of functions that it instantiates, however small, so these are kept out of Step.
template <class Of>
struct InRow : Of {
  using InSteps = Steps<typename Of::Element>;

  HWY_INLINE const Settings& settings() const { return at.settings; }
  HWY_INLINE DType dtype(Operand operand) const { return at.dtypes[operand]; }

  HWY_INLINE V rounded(const V& v) const {
    const VF a = InSteps::round(first(v));
    return join(a, InSteps::round(second(v)));
  }

  HWY_INLINE V normalise(const V& v) const {
    if constexpr (Of::Formula::kStatistic.is_centred) {
      return mul_add(sub(v, constant(at.mean)), constant(at.rstd), constant(at.shift));
    } else {
      return mul(v, constant(at.rstd));
    }
  }

  HWY_INLINE V mean_gradient() const { return constant(at.mean); }
  HWY_INLINE V mean_product() const { return constant(at.mean_product); }

  const Cursor<Of>& at;
};

template <class Of, class Access, Turn kTurn = Turn::alone>
struct Step : InRow<Of> {
  using T = typename Of::Element;
  using InSteps = Steps<T>;
  using InRow<Of>::at;

  template <Operand kOperand, class U>
  HWY_INLINE V read() const {
    constexpr bool kIsWeights = Of::kForm.extents[kOperand] == Extent::weights;
    if constexpr (Of::kForm.extents[kOperand] == Extent::per_row) {
      return constant(at.numbers[kOperand]);
    } else if constexpr (kIsWeights && kTurn == Turn::lower) {
      return take_over(handover, kOperand);
    } else {
      const V v = load_step<T, U>(access, at.data[kOperand], column);
      if constexpr (kIsWeights && kTurn == Turn::upper) hand_over(handover, kOperand, v);
      return v;
    }
  }

  template <Operand kOperand, class U>
  HWY_INLINE void write(const V& v) const {
    store_step<T, U>(access, v, at.data[kOperand], column);
  }

  template <Operand kOperand>
  HWY_INLINE void write_rounded(const V& v) const {
    InSteps::store_rounded(access, first(v), second(v), floats(kOperand));
  }

  template <Operand kOperand>
  HWY_INLINE void add_to(const V& a, const V& b) const {
    if constexpr (kTurn == Turn::upper) {
      hand_over(handover, kOperand, mul_add(a, b, load_sums(kOperand)));
    } else if constexpr (kTurn == Turn::lower) {
      store_sums(kOperand, mul_add(a, b, take_over(handover, kOperand)));
    } else {
      store_sums(kOperand, mul_add(a, b, load_sums(kOperand)));
    }
  }

  Access access;
  std::size_t column;
  /// For two rows: a step's room for each operand. The compiler turns it into registers.
  float* handover = nullptr;

  static constexpr bool kIsTail = std::is_same_v<Access, First>;

  HWY_INLINE float* floats(Operand operand) const {
    return reinterpret_cast<float*>(at.data[operand]) + column;
  }

  // Sums are laid out as `slot_of_column` says. They are never streamed: the next row wants them.

  HWY_INLINE float* in_plane(Operand operand, std::size_t plane) const {
    return reinterpret_cast<float*>(at.data[operand] + plane + column * 2);
  }

  HWY_INLINE V load_sums(Operand operand) const {
    VF a;
    VF b;
    if constexpr (!InSteps::kEvenOdd) {
      InSteps::load(access, floats(operand), a, b);
    } else if constexpr (kIsTail) {
      VF unused;
      Steps<float>::load(First{(access.count + 1) / 2}, in_plane(operand, at.first_plane), a,
                         unused);
      Steps<float>::load(First{access.count / 2}, in_plane(operand, at.second_plane), b, unused);
    } else {
      a = hn::LoadU(DF(), in_plane(operand, at.first_plane));
      b = hn::LoadU(DF(), in_plane(operand, at.second_plane));
    }
    return join(a, b);
  }

  HWY_INLINE void store_sums(Operand operand, const V& sums) const {
    const VF a = first(sums);
    const VF b = second(sums);
    if constexpr (!InSteps::kEvenOdd) {
      InSteps::store(std::conditional_t<kIsTail, First, Whole>(access), a, b, floats(operand));
    } else if constexpr (kIsTail) {
      Steps<float>::store(First{(access.count + 1) / 2}, a, a, in_plane(operand, at.first_plane));
      Steps<float>::store(First{access.count / 2}, b, b, in_plane(operand, at.second_plane));
    } else {
      hn::StoreU(a, DF(), in_plane(operand, at.first_plane));
      hn::StoreU(b, DF(), in_plane(operand, at.second_plane));
    }
  }
};

}  // namespace normfuse::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
