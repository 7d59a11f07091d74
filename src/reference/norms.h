// The norms as their formulas read: float64, with the operators' rounding points.
#pragma once

#include <string_view>
#include <vector>

#include "normfuse/gates.h"
#include "normfuse/list_view.h"
#include "normfuse/rope.h"
#include "reference/statistics.h"

namespace normfuse::reference {

/// An operator reads those that it has.
struct Settings {
  double epsilon = 1e-6;
  Rounding rounding = Rounding::unfused;
  double gamma_offset = 0;
  /// Used only without weights, unless it is given.
  int axes = 1;
  bool is_axes_given = false;
  GateOrder order = GateOrder::after;
  Activation activation = Activation::silu;
  std::optional<DType> dtype{};
  RopeStyle style = RopeStyle::half;
  /// 0 for all columns.
  std::int64_t rotary_dim = 0;
  Rounding rope_rounding = Rounding::unfused;
  DType codes = DType::int8;
  /// 0 for the last axis.
  std::int64_t group = 0;
  /// A kernel's scales, if they are known. Each that is within its bound is the one that the codes
  /// are held to.
  std::vector<double> found_scales{};
  Variation variation{};
};

/// The outputs of any operator on rows but LayerNormWithStride, which is LayerNorm of a view. The
/// arguments must be valid.
std::vector<Expected> evaluate(std::string_view op, ListView<ConstTensorView> in,
                               const Settings& settings);

}  // namespace normfuse::reference
