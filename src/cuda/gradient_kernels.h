// The kernels of a norm's gradient. The weights' gradients come first, from kernels of their own,
// since dx may replace an input. So dy and x are read twice.
#pragma once

#include <array>
#include <cmath>
#include <cstdint>

#include "cuda/row_kernels.h"

namespace normfuse::cuda {

/// A team for each row, of any width.
template <class F>
struct GradientRows {
  using Arguments = RowArguments;
  static constexpr int kMostThreads = kMostRowThreads;
  static constexpr int kLeastBlocks = 1;

  NORMFUSE_DEVICE static void run(const Arguments& arguments) {
    Team<F::kCentred> team(arguments.log2_lanes, arguments.is_row_per_block);
    const std::int64_t index = row_of_team(arguments);
    const bool has_row = index < arguments.rows;
    if (!any_lane(has_row)) return;
    const Operands<F> operands{arguments, has_row ? arguments.bands.row_at(index) : 0, 0};
    const std::int64_t cols = has_row ? arguments.cols : 0;
    const RowNumbers<float> means = find_means<false>(operands, team, cols);
    // Taking a term from a float32 overflows only if it is over 2^103.
    const bool is_slow = !(std::abs(means.mean_gradient) + std::abs(means.mean_product) <= 0x1p72F);
    sweep(operands, team, 0, is_slow ? 0 : cols, means);
    if (!any_lane(is_slow)) [[likely]]
      return;
    RowNumbers<double> exact = find_means<true>(operands, team, is_slow ? cols : 0);
    // Inf gives a whole row of NaN, rather than a mix of both.
    if (!(std::abs(exact.mean_product) < INFINITY)) exact.mean_product = NAN;
    sweep(operands, team, 0, is_slow ? cols : 0, exact);
  }

 private:
  // A pack is summed in its own precision, and the packs in float64.
  template <bool kExact, class Real = std::conditional_t<kExact, double, float>>
  NORMFUSE_DEVICE static RowNumbers<Real> find_means(const Operands<F>& operands,
                                                     Team<F::kCentred>& team, std::int64_t cols) {
    using Row = View<F, kExact>;
    Row row{{operands}, 0, cols};
    Moments<double> own{};
    NORMFUSE_NO_UNROLL
    for (row.column = team.member * Row::kWidth; row.column < cols;
         row.column += team.size * Row::kWidth) {
      const auto value = row.value();
      const auto gradient = Row::Formula::gradient(row);
      Real sum = 0;
      Real products = 0;
      if constexpr (kExact) {
        sum = gradient;
        products = gradient * value;
      } else {
        NORMFUSE_UNROLL
        for (int i = 0; i < Row::kWidth; ++i) {
          sum += row.has_lane(i) ? gradient[i] : 0;
          products = row.has_lane(i) ? std::fma(gradient[i], value[i], products) : products;
        }
      }
      if constexpr (F::kCentred) own.sum += sum;
      own.squares += products;
    }
    const Moments<double> all = team.add_all(own);
    const double share = 1 / static_cast<double>(operands.arguments.cols);
    return {0, 0, 0, static_cast<Real>(all.sum * share), static_cast<Real>(all.squares * share)};
  }
};

/// A thread for each pack of columns in each band. It adds up blocks of 16 rows in float32, and
/// those in float64.
template <class F>
struct SumBands {
  using Arguments = RowArguments;
  static constexpr int kMostThreads = kBandThreads;
  static constexpr int kLeastBlocks = 1;
  using Row = View<F, false, Purpose::adding>;
  static constexpr int kOutputs = F::kOutputs;

  NORMFUSE_DEVICE static void run(const Arguments& arguments) {
    const Bands& bands = arguments.bands;
    const std::int64_t thread =
        (arguments.first_block + block_index()) * kBandThreads + thread_index();
    const std::int64_t packs = (arguments.cols + Row::kWidth - 1) / Row::kWidth;
    const std::int64_t band = thread / packs;
    if (band >= bands.weight_rows * bands.count) return;
    const std::int64_t column = thread % packs * Row::kWidth;
    const std::int64_t start = band / bands.count * bands.planned_rows;
    const std::int64_t first = start + band % bands.count * bands.rows_each;
    const std::int64_t last = std::min(first + bands.rows_each, start + bands.rows);

    std::array<Lanes, kOutputs> recent{};
    std::array<std::array<double, Row::kWidth>, kOutputs> older{};
    NORMFUSE_NO_UNROLL
    for (std::int64_t index = first; index < last; ++index) {
      const Operands<F> operands{arguments, index, 0};
      const Row row{{operands}, 0, 0, {}, column};
      row.sums = recent;
      row.write_results();
      recent = row.sums;
      if ((index - first + 1) % Bands::kBlockRows != 0 && index + 1 < last) continue;
      NORMFUSE_UNROLL
      for (int i = 0; i < kOutputs * Row::kWidth; ++i)
        older[i / Row::kWidth][i % Row::kWidth] += recent[i / Row::kWidth][i % Row::kWidth];
      recent = {};
    }
    store(arguments, older, band * packs * Row::kWidth + column,
          std::make_index_sequence<kOutputs>());
  }

 private:
  template <std::size_t... kAll>
  NORMFUSE_DEVICE static void store(const Arguments& arguments, const auto& sums,
                                    std::int64_t place, std::index_sequence<kAll...> /*all*/) {
    (store<F::Fast::kInputs + kAll>(arguments, sums[kAll], place), ...);
  }

  // A summed output's address is here that of its bands' sums, whose rows are whole packs.
  template <Operand kOperand>
  NORMFUSE_DEVICE static void store(const Arguments& arguments, const auto& sums,
                                    std::int64_t place) {
    if constexpr (F::kForm.extents[kOperand] == formulas::Extent::summed) {
      auto* to = reinterpret_cast<float*>(arguments.tensors[kOperand].data);
      Lanes narrowed;
      NORMFUSE_UNROLL
      for (int i = 0; i < Row::kWidth; ++i) narrowed[i] = static_cast<float>(sums[i]);
      if (to != nullptr) Bits<float, Row::kWidth>::of(narrowed).store(to + place);
    }
  }
};

/// A block for 32 columns of one weight gradient. Its warps take the bands in turn, and the first
/// adds up what they have, all in float64.
struct TotalBands {
  using Arguments = TotalArguments;
  static constexpr int kMostThreads = kTotalThreads;
  static constexpr int kLeastBlocks = 1;
  static constexpr int kWarps = kTotalThreads / kWarp;

  NORMFUSE_DEVICE static void run(const Arguments& arguments) {
    const std::int64_t block = arguments.first_block + block_index();
    const std::int64_t blocks_each = (arguments.cols + kWarp - 1) / kWarp;
    const std::int64_t weight_row = block / blocks_each;
    const std::int64_t column = block % blocks_each * kWarp + thread_index() % kWarp;
    const bool has_column = column < arguments.cols;
    const float* sums = arguments.sums + weight_row * arguments.bands * arguments.pitch + column;
    double total = 0;
    for (int band = thread_index() / kWarp; has_column && band < arguments.bands; band += kWarps)
      total += sums[band * arguments.pitch];
    auto& totals = shared<std::array<double, kTotalThreads>>();
    totals[thread_index()] = total;
    barrier();
    if (thread_index() >= kWarp || !has_column) return;
    for (int warp = 1; warp < kWarps; ++warp) total += totals[warp * kWarp + thread_index()];
    arguments.to[weight_row * arguments.cols + column] = static_cast<float>(total);
  }
};

}  // namespace normfuse::cuda
