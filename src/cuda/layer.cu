// The gates and the rotations.
#include "cuda/forward_kernels.h"

namespace normfuse::cuda {
namespace {

template <class F, class T>
Entry find_general(RowStage stage) {
  return find_stage<F, T, Source::read, RowAccess::any>(stage);
}

template <class... Formulas>
Entry find_among(const RowVariant& variant) {
  const auto find = [&]<class F>(F /*formula*/) {
    return variant.formula == F::kName
               ? NORMFUSE_FOR_DTYPE(find_general, variant.call.dtype, F)(variant.stage)
               : nullptr;
  };
  Entry found = nullptr;
  ((found = found != nullptr ? found : find(Formulas())), ...);
  return found;
}

}  // namespace

Entry find_layer_kernel(const RowVariant& variant) {
  return find_among<GatedActivation, GatedActivationGrad, GatedRmsNorm, RmsNormRope, Rope,
                    RopeGrad>(variant);
}

}  // namespace normfuse::cuda
