// The norms' gradients.
#include "core/float_dispatch.h"
#include "cuda/gradient_kernels.h"

namespace normfuse::cuda {
namespace {

template <class F, class T>
Entry find_gradient(RowStage stage) {
  using General = Variant<F, T, Source::read, RowAccess::any>;
  return stage == RowStage::sum_bands ? entry_of<SumBands<General>>()
                                      : entry_of<GradientRows<General>>();
}

}  // namespace

Entry find_gradient_kernel(const RowVariant& variant) {
  const auto [stage, formula, call, access] = variant;
  if (stage == RowStage::total_bands) return entry_of<TotalBands>();
  if (formula == RmsNormGrad::kName)
    return NORMFUSE_FOR_DTYPE(find_gradient, call.dtype, RmsNormGrad)(stage);
  if (formula == LayerNormGrad::kName)
    return NORMFUSE_FOR_DTYPE(find_gradient, call.dtype, LayerNormGrad)(stage);
  if (formula == GatedRmsNormGrad::kName)
    return NORMFUSE_FOR_DTYPE(find_gradient, call.dtype, GatedRmsNormGrad)(stage);
  return nullptr;
}

}  // namespace normfuse::cuda
