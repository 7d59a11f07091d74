// The formulas whose result can be quantised.
#include "cuda/forward_kernels.h"

namespace normfuse::cuda {
namespace {

template <class T>
Entry find_quantising(const RowVariant& variant) {
  constexpr RowAccess kAny = RowAccess::any;
  const auto [stage, formula, call, access] = variant;
  if (call.source == Source::made) {
    return formula == RmsNorm::kName ? find_stage<RmsNorm, T, Source::made, kAny, true>(stage)
                                     : nullptr;
  }
  if (formula == RmsNorm::kName) return find_stage<RmsNorm, T, Source::read, kAny, true>(stage);
  if (formula == LayerNorm::kName) return find_stage<LayerNorm, T, Source::read, kAny, true>(stage);
  if (formula == GatedActivation::kName)
    return find_stage<GatedActivation, T, Source::read, kAny, true>(stage);
  return formula == Unchanged::kName ? find_stage<Unchanged, T, Source::read, kAny, true>(stage)
                                     : nullptr;
}

}  // namespace

Entry find_quantising_kernel(const RowVariant& variant) {
  return NORMFUSE_FOR_DTYPE(find_quantising, variant.call.dtype)(variant);
}

}  // namespace normfuse::cuda
