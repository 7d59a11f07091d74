// The sink that turns rows of values into codes and scales. It knows no formula.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "cpu/rows/tile.h"
#include "cpu/targets.h"

namespace normfuse::cpu {

/// A run's Calibration, in float32.
struct CodeWeights {
  bool is_dynamic() const { return !fixed_scale; }

  /// One for each column of the row, or null.
  const float* smooth = nullptr;
  const float* fixed_scales = nullptr;
  const float* zero_points = nullptr;
  /// The first column's, which serve all where those are null.
  std::optional<float> fixed_scale{};
  float zero_point = kNothing;
};

/// Some rows or a part of one, in whole groups.
struct CodeTile {
  Rows values;
  Rows codes;
  /// Null if they are not wanted.
  Rows scales;
  std::int64_t rows;
  std::int64_t cols;
  std::int64_t group_cols;
  const CodeWeights* weights;
  /// Which column of the weights it starts at, and how many further each of its rows does.
  std::int64_t first_column = 0;
  std::int64_t column_stride = 0;
  /// For a tile that is a part of one group: what `find_largest` gives for all of that.
  std::optional<std::uint32_t> largest{};
  bool streams = false;
  /// Values to prefetch while streaming.
  Rows next;
};

struct Quantiser {
  /// The bits of the largest magnitude in a tile of one row. Those of NaN are the largest of all.
  std::uint32_t (*find_largest)(const CodeTile&);
  void (*encode)(const CodeTile&);
};

Quantiser find_quantiser(const Target& target, DType values, DType codes);

}  // namespace normfuse::cpu
