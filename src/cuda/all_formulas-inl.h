// The formulas that have kernels on a GPU. Each kind of lane includes this in its namespace.
#include "formulas/row-inl.h"

#include "formulas/activations-inl.h"

#include "formulas/rows/gated_activation-inl.h"
#include "formulas/rows/gated_activation_grad-inl.h"
#include "formulas/rows/gated_rms_norm-inl.h"
#include "formulas/rows/gated_rms_norm_grad-inl.h"
#include "formulas/rows/layer_norm-inl.h"
#include "formulas/rows/layer_norm_grad-inl.h"
#include "formulas/rows/rms_norm-inl.h"
#include "formulas/rows/rms_norm_grad-inl.h"
#include "formulas/rows/rms_norm_rope-inl.h"
#include "formulas/rows/rope-inl.h"
#include "formulas/rows/rope_grad-inl.h"

/// For quantising x as it is.
struct Unchanged : Formula {
  NORMFUSE_INPUTS(x);
  NORMFUSE_OUTPUTS(y);
  static constexpr Statistic kStatistic = kNoStatistic;

  static NORMFUSE_INLINE V value(const auto& row) { return load<x>(row); }
  static NORMFUSE_INLINE void result(const auto& row, const V& v) { store<y>(row, v); }

  static constexpr Form kGeneral = Form().with(kFloat32 | kOwn, y);
};
