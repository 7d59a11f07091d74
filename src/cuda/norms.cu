#include "core/float_dispatch.h"
#include "cuda/norm_kernels.h"
#include "support/fail.h"

namespace normfuse::cuda {
namespace {

template <class F, class T, Source kSource, NormLayout kLayout>
Entry find_stage(NormStage stage) {
  if (stage == NormStage::whole_rows) return entry_of<WholeRows<Variant<F, T, kSource, kLayout>>>();
  // Split rows are rare, and not worth a kernel of their own for the plain case.
  using Split = Variant<F, T, kSource, std::min(kLayout, NormLayout::packed)>;
  return stage == NormStage::sum_parts ? entry_of<SumParts<Split>>()
                                       : entry_of<WriteParts<Split>>();
}

template <class F, class T, Source kSource>
Entry find_layout(const NormVariant& variant) {
  using enum NormLayout;
  if (variant.layout == any) return find_stage<F, T, kSource, any>(variant.stage);
  constexpr formulas::Form kPlain = F::Fast::kPlain;
  return variant.layout == plain && kPlain.admits(variant.call)
             ? find_stage<F, T, kSource, plain>(variant.stage)
             : find_stage<F, T, kSource, packed>(variant.stage);
}

// A thread keeps x in its registers, so it is never `kept` in memory.
template <class F, class T>
Entry find_source(const NormVariant& variant) {
  return variant.call.source == Source::read ? find_layout<F, T, Source::read>(variant)
                                             : find_layout<F, T, Source::made>(variant);
}

}  // namespace

Entry find_norm_kernel(const NormVariant& variant) {
  const DType dtype = variant.call.dtype;
  if (variant.formula == "LayerNorm")
    return NORMFUSE_FOR_DTYPE(find_source, dtype, LayerNorm)(variant);
  if (variant.formula == "RmsNorm") return NORMFUSE_FOR_DTYPE(find_source, dtype, RmsNorm)(variant);
  fail(ErrorCode::unsupported, "the formula ", variant.formula, " is not compiled for a GPU");
}

}  // namespace normfuse::cuda
