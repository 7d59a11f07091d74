// The formulas of formulas/rows, as the rest of the library sees them.
#pragma once

#include <string_view>

#include "cpu/rows/passes.h"

namespace normfuse::cpu {

struct CompiledFormula {
  std::string_view name;
  /// Names with ", " between them.
  std::string_view inputs;
  std::string_view outputs;
  Statistic statistic;
  bool makes_x;
  Set spoilers;
  Pairing pairing;
  Form general;
  FastPasses (*find_fast_passes)(const Target&, const Facts&, const RowSchedule&);
  SlowPasses (*find_slow_passes)(const Facts&);
};

// The build makes each from its file, through compiled.cc.in.
extern const CompiledFormula kGatedActivation;
extern const CompiledFormula kGatedActivationGrad;
extern const CompiledFormula kGatedRmsNorm;
extern const CompiledFormula kGatedRmsNormGrad;
extern const CompiledFormula kInterleaveRope;
extern const CompiledFormula kLayerNorm;
extern const CompiledFormula kLayerNormGrad;
extern const CompiledFormula kRmsNorm;
extern const CompiledFormula kRmsNormGrad;
extern const CompiledFormula kRmsNormRope;
extern const CompiledFormula kRope;
extern const CompiledFormula kRopeGrad;

/// For quantising x as it is. It needs no file.
extern const CompiledFormula kUnchanged;

}  // namespace normfuse::cpu
