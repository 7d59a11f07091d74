// What a formula can do with its row. This file has no guard and no namespace: each kind of lane
// includes it, and then the formulas, in a namespace that has defined V and its arithmetic.
//
// A row stands for the columns at hand, as many as V has lanes. Each device has its own, with:
//
//   Formula, Element, kForm       the formula, x's type, and what the loop may assume
//   settings(), dtype(operand)    what is known only when the loop runs
//   read<operand, U>(), write<operand, U>(v), rounded(v), normalise(v)
//   add_to<operand>(a, b), mean_gradient(), mean_product()     for gradients

using namespace formulas;  // NOLINT(google-build-using-namespace)

namespace access {

template <Operand kOperand, class Row>
inline constexpr Set kDTypes = Row::kForm.dtypes_of(kOperand, kDTypeOf<typename Row::Element>);

/// The type to try first among these dtypes: x's, which is the likeliest.
template <Set kAmong, class T>
using Likeliest =
    std::conditional_t<(kAmong & set_of(kDTypeOf<T>)) != 0, T,
                       std::conditional_t<(kAmong & kFloat32) != 0, float,
                                          std::conditional_t<(kAmong & set_of(DType::float16)) != 0,
                                                             Float16, BFloat16>>>;

}  // namespace access

/// Whether the call has that operand.
template <Operand kOperand, class Row>
NORMFUSE_INLINE bool has(const Row& row) {
  constexpr Set kAmong = access::kDTypes<kOperand, Row>;
  return (kAmong & kAbsent) == 0 || (kAmong != kAbsent && row.dtype(kOperand) != DType::none);
}

/// Whether the call's attribute has that value.
template <class Row, class Choice>
NORMFUSE_INLINE bool is(const Row& row, Choice choice) {
  constexpr Set kOpen = ~Row::kForm.ruled_out[slot_of(Choice())];
  return kOpen == set_of(choice) || ((kOpen & set_of(choice)) != 0 && row.settings().is(choice));
}

/// `load<x>(row)` is for an input that the call has. `load<gamma>(row, 1)` is for an optional one,
/// which reads as that number when it is left out.
template <Operand kOperand, Set kTried = 0, class Row>
NORMFUSE_INLINE V load(const Row& row, auto... absent) {
  constexpr Set kAmong =
      access::kDTypes<kOperand, Row> & ~kTried & (sizeof...(absent) == 0 ? kAnyFloat : ~Set());
  if constexpr ((kAmong & kAnyFloat) == 0) {
    return constant((kNothing + ... + float(absent)));
  } else {
    using U = access::Likeliest<kAmong, typename Row::Element>;
    constexpr Set kThis = set_of(kDTypeOf<U>);
    if constexpr (kAmong != kThis) {
      V v = row.dtype(kOperand) == kDTypeOf<U> ? row.template read<kOperand, U>()
                                               : load<kOperand, kTried | kThis>(row, absent...);
      return to_float32(v);
    } else {
      return row.template read<kOperand, U>();
    }
  }
}

/// Optional weights to multiply by, with `gamma_offset` added.
template <Operand kOperand, class Row>
NORMFUSE_INLINE V load_gain(const Row& row) {
  const V gamma = load<kOperand>(row, 1);
  if constexpr (!Row::kForm.has_offset) return gamma;
  return to_float32(add(gamma, constant(row.settings().gamma_offset)));
}

/// Rounds to the output's dtype. It does nothing if the caller has skipped that output.
template <Operand kOperand, Set kTried = 0, class Row>
NORMFUSE_INLINE void store(const Row& row, const V& v) {
  constexpr Set kAmong = access::kDTypes<kOperand, Row> & ~kTried;
  if constexpr ((kAmong & kAnyFloat) != 0) {
    using U = access::Likeliest<kAmong, typename Row::Element>;
    constexpr Set kThis = set_of(kDTypeOf<U>);
    if constexpr (kAmong != kThis) {
      if (row.dtype(kOperand) != kDTypeOf<U>) return store<kOperand, kTried | kThis>(row, v);
    }
    row.template write<kOperand, U>(v);
  }
}

/// Stores `row.rounded(v)` in a float32 output. Some devices have a short cut for that.
template <Operand kOperand, class Row>
NORMFUSE_INLINE void store_rounded(const Row& row, const V& v) {
  static_assert((access::kDTypes<kOperand, Row> & ~(kFloat32 | kAbsent)) == 0);
  if constexpr (access::kDTypes<kOperand, Row> != kAbsent) {
    if (!has<kOperand>(row)) return;
    if constexpr (requires { row.template write_rounded<kOperand>(v); }) {
      row.template write_rounded<kOperand>(v);
    } else {
      row.template write<kOperand, float>(row.rounded(v));
    }
  }
}

/// Adds `a * b` to an output that is summed over the rows.
template <Operand kOperand, class Row>
NORMFUSE_INLINE void add_to(const Row& row, const V& a, const V& b) {
  static_assert(Row::kForm.extents[kOperand] == Extent::summed);
  if (has<kOperand>(row)) row.template add_to<kOperand>(a, b);
}

/// An RMS norm's result, before its last rounding.
template <Operand kGamma>
NORMFUSE_INLINE V normalise_and_weigh(const auto& row, const V& v) {
  const V normalised = row.normalise(v);
  return mul(is(row, Rounding::llama) ? row.rounded(normalised) : normalised,
             load_gain<kGamma>(row));
}

/// A rotation's result, before its last rounding. `turned` is the partner's value, with its sign.
template <Operand kCos, Operand kSin>
NORMFUSE_INLINE V rotate(const auto& row, const V& own, const V& turned, bool rounds_once) {
  const V along = to_float32(mul(own, load<kCos>(row)));
  const V across = to_float32(mul(turned, load<kSin>(row)));
  return rounds_once ? add(along, across) : add(row.rounded(along), row.rounded(across));
}

// The two ways in which a device enters a formula.

template <class Row>
NORMFUSE_INLINE V value_of(const Row& row) {
  if constexpr (Row::kForm.source == Source::read) {
    return Row::Formula::value(row);
  } else {
    const V x = to_float32(Row::Formula::source(row));
    if constexpr (Row::kForm.source == Source::kept) {
      row.template write<kX, typename Row::Element>(x);
      return row.rounded(x);
    }
    return is(row, Rounding::once) ? x : row.rounded(x);
  }
}

template <class Row>
NORMFUSE_INLINE void write_results(const Row& row, const V& v) {
  if constexpr (Row::kForm.source == Source::made) store<kX>(row, v);
  Row::Formula::result(row, v);
}
