// The sink that turns a formula's result into codes and scales. With a scale to be found, the
// result is computed twice, the second time from the cache.
#pragma once

#include <bit>
#include <cmath>
#include <cstdint>

#include "cuda/codes.h"
#include "cuda/team.h"
#include "cuda/view.h"

namespace normfuse::cuda {

template <class F, bool kExact>
class Quantiser {
  using Row = View<F, kExact>;
  static constexpr int kWidth = Row::kWidth;
  using Values = Floats<kWidth>;

 public:
  NORMFUSE_DEVICE Quantiser(Row& row, const Team<F::kCentred>& team)
      : row_(row), team_(team), how_(row.operands.arguments.quantising) {}

  /// For the row's columns from `first` to `last`, which are a group or nothing.
  NORMFUSE_DEVICE void run(std::int64_t group) const {
    const bool is_dynamic = how_.fixed_scale.numbers == nullptr;
    const float scale = is_dynamic ? find_scale() : 1;
    const Operands<F>& operands = row_.operands;
    if (team_.member == 0 && row_.first < row_.last && operands.has(Operands<F>::kScales))
      reinterpret_cast<float*>(operands.start_of(Operands<F>::kScales))[group] = scale;

    row_.is_trial = false;
    NORMFUSE_NO_UNROLL
    for (start(); row_.column < row_.last; advance()) {
      const Values values = smoothed();
      const Values divisors = factors(how_.fixed_scale, scale);
      const Values zero_points = factors(how_.zero_point, formulas::kNothing);
      std::uint64_t codes = 0;
      NORMFUSE_UNROLL
      for (int i = 0; i < kWidth; ++i)
        codes |= std::uint64_t{code_of(values[i] / divisors[i] + zero_points[i], how_.codes)}
                 << 8 * i;
      store(std::isnan(scale) ? 0 : codes);
    }
  }

 private:
  NORMFUSE_DEVICE void start() const { row_.column = row_.first + team_.member * kWidth; }
  NORMFUSE_DEVICE void advance() const { row_.column += team_.size * kWidth; }

  // Magnitudes are compared as integers, so that a NaN wins.
  NORMFUSE_DEVICE float find_scale() const {
    std::uint32_t own = 0;
    row_.is_trial = true;
    NORMFUSE_NO_UNROLL
    for (start(); row_.column < row_.last; advance()) {
      const Values values = smoothed();
      NORMFUSE_UNROLL
      for (int i = 0; i < kWidth; ++i) {
        const std::uint32_t size = std::bit_cast<std::uint32_t>(values[i]) & 0x7FFFFFFF;
        own = row_.has_lane(i) && size > own ? size : own;
      }
    }
    const auto largest = std::bit_cast<float>(team_.largest(own));
    const float scale = largest / largest_code(how_.codes);
    return !(largest < INFINITY) ? NAN : scale < 0x1p-126F ? 0x1p-126F : scale;
  }

  NORMFUSE_DEVICE static Values in_float32(const typename Row::V& v) {
    if constexpr (kExact)
      return {static_cast<float>(v)};
    else
      return v;
  }

  NORMFUSE_DEVICE Values factors(const Quantising::Factor& factor, float otherwise) const {
    if (factor.is_per_column)
      return in_float32(Row::load(factor.numbers, row_.column, row_.operands.arguments.cols));
    return in_float32(Row::all(factor.numbers != nullptr ? *factor.numbers : otherwise));
  }

  NORMFUSE_DEVICE Values smoothed() const {
    row_.write_results();
    Values values = in_float32(row_.result);
    const Values smooth = factors(how_.smooth, 1);
    NORMFUSE_UNROLL
    for (int i = 0; i < kWidth; ++i) values[i] *= smooth[i];
    return values;
  }

  NORMFUSE_DEVICE void store(std::uint64_t codes) const {
    std::byte* to = row_.starts[F::Fast::kInputs] + row_.column;
    if (kWidth == 8 && misalignment(to) % 8 == 0 && row_.has_lane(7)) {
      const std::array words{std::uint32_t(codes), std::uint32_t(codes >> 32)};
      return store_8(words.data(), to);
    }
    NORMFUSE_NO_UNROLL
    for (int i = 0; i < kWidth && row_.has_lane(i); ++i) to[i] = std::byte(codes >> 8 * i);
  }

  Row& row_;
  const Team<F::kCentred>& team_;
  const Quantising& how_;
};

/// Short groups are shared out among smaller teams. All take as many turns, for their shuffles.
template <class F, bool kExact>
NORMFUSE_DEVICE void quantise(View<F, kExact>& row, const Team<F::kCentred>& team) {
  const Quantising& how = row.operands.arguments.quantising;
  const bool has_row = row.last > 0;
  const Team<F::kCentred> own =
      how.log2_lanes < 0 ? team : Team<F::kCentred>(how.log2_lanes, false);
  const int teams = team.size / own.size;
  NORMFUSE_NO_UNROLL
  for (std::int64_t turn = 0; turn < how.groups; turn += teams) {
    const std::int64_t group = turn + team.member / own.size;
    row.first = group * how.group_cols;
    row.last = row.first + (has_row && group < how.groups ? how.group_cols : 0);
    Quantiser<F, kExact>(row, own).run(group);
  }
}

}  // namespace normfuse::cuda
