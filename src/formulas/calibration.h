#pragma once

namespace normfuse::formulas {

/// What a quantiser is given beside its values, in float32.
struct Calibration {
  struct Factor {
    /// Null if it is left out.
    const float* numbers = nullptr;
    /// Or else one number serves all.
    bool is_per_column = false;
  };

  Factor smooth;
  Factor fixed_scale;
  Factor zero_point;
};

}  // namespace normfuse::formulas
