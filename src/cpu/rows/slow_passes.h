// A formula on the slow path: one column at a time, in float64, and the same on every target.
#pragma once

#include <bit>
#include <cmath>
#include <type_traits>

#include "cpu/rows/passes.h"
#include "normfuse/half.h"

namespace normfuse::cpu::exact {

#include "formulas/exact_lanes-inl.h"

#include "formulas/row-inl.h"

#include "formulas/activations-inl.h"

/// The row that the formula sees.
template <class F, class T, Source kSource>
struct Column {
  using Formula = F;
  using Element = T;
  static constexpr Form kForm = F::kGeneral.with_x(kSource);

  const Settings& settings() const { return call.settings; }
  DType dtype(Operand operand) const { return call.dtypes[operand]; }

  template <Operand kOperand, class U>
  V read() const {
    constexpr Extent kExtent = kForm.extents[kOperand];
    return float(piece.row<U>(kOperand, 0)[kExtent == Extent::per_row  ? 0
                                           : kExtent == Extent::angles ? angle
                                                                       : i]);
  }
  template <Operand kOperand, class U>
  void write(V v) const {
    piece.row<U>(kOperand, 0)[i] = U(float(v));
  }
  template <Operand kOperand>
  void add_to(V a, V b) const {
    float& sum = piece.row<float>(kOperand, 0)[slot_of_column(i, piece.odd_plane)];
    sum = float(sum + a * b);
  }

  V rounded(V v) const { return float(T(float(v))); }
  V normalise(V v) const { return normalise_exactly(v, row.centre, row.mean, row.rstd); }
  V mean_gradient() const { return row.mean; }
  V mean_product() const { return row.mean_product; }

  const Facts& call;
  const Tile& piece;
  const ExactStatistics& row;
  std::int64_t i;
  std::int64_t angle = 0;
};

template <class Row>
void sum_piece(const Facts& call, const Tile& piece, ExactStatistics& row) {
  for (Row column{call, piece, row, 0}; column.i < piece.cols; ++column.i) {
    const V v = value_of(column) - row.centre;
    V term = v;
    if constexpr (Row::Formula::kStatistic.is_of_gradient) term = Row::Formula::gradient(column);
    row.sum += term;
    row.products += term * v;
  }
}

/// For a whole row.
template <class Row>
void write_pairs(const Facts& call, const Tile& piece, const ExactStatistics& row) {
  using F = typename Row::Formula;
  const auto pairs = std::int64_t(call.turned_cols / 2);
  const bool is_halves = call.settings.is(RopeStyle::half);
  for (std::int64_t pair = 0; pair < pairs; ++pair) {
    const auto column = [&](std::int64_t i) {
      return Row{call, piece, row, i, call.has_angle_per_pair ? pair : i};
    };
    const Row lower = column(is_halves ? pair : 2 * pair);
    const Row upper = column(lower.i + (is_halves ? pairs : 1));
    const V a = F::member(lower);
    const V b = F::member(upper);
    F::result(lower, a, -b);
    F::result(upper, b, a);
  }
  for (Row column{call, piece, row, 2 * pairs}; column.i < piece.cols; ++column.i)
    F::unpaired(column);
}

template <class Row>
void write_piece(const Facts& call, const Tile& piece, const ExactStatistics& row) {
  if constexpr (Row::Formula::kPairing != Pairing::none) {
    write_pairs<Row>(call, piece, row);
  } else {
    for (Row column{call, piece, row, 0}; column.i < piece.cols; ++column.i)
      write_results(column, value_of(column));
  }
}

template <class F, class T>
SlowPasses choose_passes(const Facts& call) {
  if constexpr (F::kMakesX) {
    using Making = Column<F, T, Source::made>;
    if (call.source == Source::made) return {sum_piece<Making>, write_piece<Making>};
  }
  // Only a statistic can send a row here.
  if constexpr (F::kStatistic.exists) {
    using Reading = Column<F, T, Source::read>;
    return {sum_piece<Reading>, write_piece<Reading>};
  }
  return {};
}

}  // namespace normfuse::cpu::exact
