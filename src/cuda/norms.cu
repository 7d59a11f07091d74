// RmsNorm and LayerNorm, which have kernels of their own for the usual calls.
#include "cuda/forward_kernels.h"

namespace normfuse::cuda {
namespace {

template <class F, class T, Source kSource>
Entry find_access(const RowVariant& variant) {
  using enum RowAccess;
  constexpr formulas::Form kInRegisters = F::Fast::kOnGpu;
  constexpr formulas::Form kPlain = F::Fast::kPlain;
  if (variant.access == any || !kInRegisters.admits(variant.call))
    return find_stage<F, T, kSource, any>(variant.stage);
  return variant.access == plain && kPlain.admits(variant.call)
             ? find_stage<F, T, kSource, plain>(variant.stage)
             : find_stage<F, T, kSource, packed>(variant.stage);
}

// A thread keeps x in its registers, so it is never `kept` in memory.
template <class F, class T>
Entry find_source(const RowVariant& variant) {
  return variant.call.source == Source::read ? find_access<F, T, Source::read>(variant)
                                             : find_access<F, T, Source::made>(variant);
}

}  // namespace

Entry find_norm_kernel(const RowVariant& variant) {
  const DType dtype = variant.call.dtype;
  if (variant.formula == LayerNorm::kName)
    return NORMFUSE_FOR_DTYPE(find_source, dtype, LayerNorm)(variant);
  if (variant.formula == RmsNorm::kName)
    return NORMFUSE_FOR_DTYPE(find_source, dtype, RmsNorm)(variant);
  return nullptr;
}

}  // namespace normfuse::cuda
