// The schedules around a tile, which are the kernels of every forward formula.
#pragma once

#include <algorithm>
#include <cstdint>

#include "cuda/slow_row.h"
#include "cuda/sweep.h"
#include "cuda/tile.h"

namespace normfuse::cuda {

NORMFUSE_DEVICE std::int64_t row_of_team(const RowArguments& arguments) {
  const std::int64_t block = arguments.first_block + block_index();
  return arguments.is_row_per_block
             ? block
             : (block * block_size() + thread_index()) >> arguments.log2_lanes;
}

/// MergeN and Normal. Each input is read once and each output written once.
template <class F>
struct WholeRows {
  static constexpr bool kCentred = F::kCentred;
  using Arguments = RowArguments;
  static constexpr int kMostThreads = kMostRowThreads;
  /// Two such blocks leave a thread 64 registers. The other forms need more.
  static constexpr int kLeastBlocks =
      F::kPlain && !kCentred && sizeof(typename F::Element) == 2 ? 2 : 1;

  NORMFUSE_DEVICE static void run(const Arguments& arguments) {
    Team<kCentred> team(arguments.log2_lanes, arguments.is_row_per_block);
    const std::int64_t row = row_of_team(arguments);
    const bool has_row = row < arguments.rows;
    if (!any_lane(has_row)) return;
    const Operands<F> operands{arguments, has_row ? row : 0, 0};
    if constexpr (F::Fast::kStatistic.exists) {
      normalise(operands, team, has_row);
    } else {
      sweep(operands, team, 0, has_row ? arguments.cols : 0, RowNumbers<float>());
    }
  }

 private:
  NORMFUSE_DEVICE static void normalise(const Operands<F>& operands, Team<kCentred>& team,
                                        bool has_row) {
    const Arguments& arguments = operands.arguments;
    Tile<F> tile(operands, team, has_row ? static_cast<int>(arguments.cols) : 0);
    const Scale<float> scale(tile.moments(arguments.inverse_cols), arguments.inverse_cols,
                             arguments.settings.epsilon);
    const bool is_slow = has_row && !scale.is_usable(kCentred);
    const float rstd = scale.rstd();
    if (has_row && !is_slow && team.member == 0) operands.store_statistics(scale.mean(), rstd);
    if constexpr (F::kPacked) {
      if (is_slow) tile.drop_columns();
      tile.write(scale.centre, rstd, -scale.correction * rstd);
    } else {
      sweep(operands, team, 0, has_row && !is_slow ? arguments.cols : 0,
            RowNumbers<float>{scale.centre, scale.correction, rstd});
    }

    if (!any_lane(is_slow)) [[likely]]
      return;
    const std::int64_t cols = is_slow ? arguments.cols : 0;
    const Scale<double> exact(exact_moments(operands, team, cols),
                              static_cast<double>(arguments.cols), arguments.settings.epsilon);
    const double exact_rstd = exact.rstd();
    if (is_slow && team.member == 0)
      operands.store_statistics(exact.mean(), static_cast<float>(exact_rstd));
    sweep(operands, team, 0, cols, RowNumbers<double>{exact.centre, exact.correction, exact_rstd});
  }
};

/// One block's columns of a row that is split, which it takes a tile at a time.
struct Part {
  static constexpr int kTileCols = kSplitThreads * kColsPerThread;

  NORMFUSE_DEVICE static Part of_block(const RowArguments& arguments, std::int64_t block) {
    const std::int64_t first = block % arguments.parts * arguments.part_cols;
    return {block / arguments.parts, first, std::min(first + arguments.part_cols, arguments.cols)};
  }

  NORMFUSE_DEVICE int tile_cols(std::int64_t column) const {
    return last - column < kTileCols ? static_cast<int>(last - column) : kTileCols;
  }

  std::int64_t row;
  std::int64_t first;
  std::int64_t last;
};

inline constexpr int kLog2Warp = 5;

/// SplitD's first kernel. It reads the inputs, and writes only each part's moments.
template <class F>
struct SumParts {
  static constexpr bool kCentred = F::kCentred;
  using Arguments = RowArguments;
  static constexpr int kMostThreads = kSplitThreads;
  static constexpr int kLeastBlocks = 2;

  NORMFUSE_DEVICE static void run(const Arguments& arguments) {
    Team<kCentred> team(kLog2Warp, /*is_block=*/true);
    const std::int64_t block = arguments.first_block + block_index();
    const Part part = Part::of_block(arguments, block);
    Moments<double> all{};
    for (std::int64_t column = part.first; column < part.last; column += Part::kTileCols) {
      const int cols = part.tile_cols(column);
      const Moments<double> found = moments_of({arguments, part.row, column}, team, cols);
      all = column == part.first
                ? found
                : merge(all, static_cast<double>(column - part.first), found, cols);
    }
    if (team.member == 0) arguments.moments[block] = all;
  }

 private:
  NORMFUSE_DEVICE static Moments<double> moments_of(const Operands<F>& operands,
                                                    Team<kCentred>& team, int cols) {
    const float inverse_cols = 1 / static_cast<float>(cols);
    const Moments<float> found = Tile<F>(operands, team, cols).moments(inverse_cols);
    if (Scale<float>(found, inverse_cols, operands.arguments.settings.epsilon).is_usable(kCentred))
      return {found.centre, found.sum, found.squares};
    return exact_moments(operands, team, cols);
  }

  NORMFUSE_DEVICE static Moments<double> merge(Moments<double> a, double a_count, Moments<double> b,
                                               double b_count) {
    if constexpr (kCentred) {
      const double mean = (total_of(a, a_count) + total_of(b, b_count)) / (a_count + b_count);
      const float centre = centre_near(static_cast<float>(mean));
      a = about(centre, a, a_count);
      b = about(centre, b, b_count);
    }
    return {a.centre, a.sum + b.sum, a.squares + b.squares};
  }
};

/// SplitD's second kernel. Every block adds up its row's moments, a part per thread, and reads its
/// own columns again. A row that is paired or quantised has one block.
template <class F>
struct WriteParts {
  static constexpr bool kCentred = F::kCentred;
  using Arguments = RowArguments;
  static constexpr int kMostThreads = kSplitThreads;
  static constexpr int kLeastBlocks = 2;

  NORMFUSE_DEVICE static void run(const Arguments& arguments) {
    Team<kCentred> team(kLog2Warp, /*is_block=*/true);
    const std::int64_t block = arguments.first_block + block_index();
    // Backwards, since what the first kernel read last is still in the cache.
    const Part part = F::kTakesWholeRows
                          ? Part{arguments.rows - 1 - block, 0, arguments.cols}
                          : Part::of_block(arguments, arguments.rows * arguments.parts - 1 - block);
    const Operands<F> operands{arguments, part.row, 0};
    if constexpr (F::Fast::kStatistic.exists) {
      normalise(operands, team, part);
    } else {
      sweep(operands, team, part.first, part.last, RowNumbers<float>());
    }
  }

 private:
  NORMFUSE_DEVICE static void normalise(const Operands<F>& operands, Team<kCentred>& team,
                                        const Part& part) {
    const Arguments& arguments = operands.arguments;
    const Scale<double> scale(moments_of_row(arguments, team, part.row),
                              static_cast<double>(arguments.cols), arguments.settings.epsilon);
    const RowNumbers<double> exact{scale.centre, scale.correction, scale.rstd()};
    if (part.first == 0 && team.member == 0)
      operands.store_statistics(scale.mean(), static_cast<float>(exact.rstd));
    if (!scale.is_in_range()) return sweep(operands, team, part.first, part.last, exact);
    const RowNumbers<float> numbers{static_cast<float>(exact.centre),
                                    static_cast<float>(exact.correction),
                                    static_cast<float>(exact.rstd)};
    if constexpr (F::kPacked) {
      for (std::int64_t column = part.first; column < part.last; column += Part::kTileCols) {
        Tile<F>({arguments, part.row, column}, team, part.tile_cols(column))
            .write(numbers.centre, numbers.rstd, -numbers.correction * numbers.rstd);
      }
    } else {
      sweep(operands, team, part.first, part.last, numbers);
    }
  }

  NORMFUSE_DEVICE static Moments<double> moments_of_row(const Arguments& arguments,
                                                        Team<kCentred>& team, std::int64_t row) {
    const bool has_part = team.member < arguments.parts;
    Moments<double> mine =
        has_part ? arguments.moments[row * arguments.parts + team.member] : Moments<double>{};
    if constexpr (kCentred) {
      const std::int64_t left = arguments.cols - team.member * arguments.part_cols;
      const double count = has_part ? static_cast<double>(std::min(left, arguments.part_cols)) : 0;
      const double total = team.add_all(Moments<double>{0, total_of(mine, count), 0}).sum;
      mine = about(centre_near(static_cast<float>(total / static_cast<double>(arguments.cols))),
                   mine, count);
    }
    return team.add_all(mine);
  }
};

}  // namespace normfuse::cuda
