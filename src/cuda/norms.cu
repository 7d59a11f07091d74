#include "cuda/norm_kernels.h"

namespace normfuse::cuda {
namespace {

template <class T, bool kCentred, bool kAdds, NormLayout kLayout>
Entry find_stage(NormStage stage) {
  if (stage == NormStage::whole_rows)
    return entry_of<WholeRows<Form<T, kCentred, kAdds, kLayout>>>();
  // Split rows are rare, and not worth a kernel of their own for the plain case.
  using Split = Form<T, kCentred, kAdds, std::min(kLayout, NormLayout::packed)>;
  return stage == NormStage::sum_parts ? entry_of<SumParts<Split>>()
                                       : entry_of<WriteParts<Split>>();
}

template <class T, bool kCentred, bool kAdds>
Entry find_layout(const NormVariant& variant) {
  using enum NormLayout;
  if (variant.layout == any) return find_stage<T, kCentred, kAdds, any>(variant.stage);
  return variant.layout == packed ? find_stage<T, kCentred, kAdds, packed>(variant.stage)
                                  : find_stage<T, kCentred, kAdds, plain>(variant.stage);
}

template <class T>
Entry find_norm(const NormVariant& variant) {
  if (variant.centred)
    return variant.adds ? find_layout<T, true, true>(variant)
                        : find_layout<T, true, false>(variant);
  return variant.adds ? find_layout<T, false, true>(variant)
                      : find_layout<T, false, false>(variant);
}

}  // namespace

Entry find_norm_kernel(const NormVariant& variant) {
  if (variant.dtype == DType::float32) return find_norm<float>(variant);
  return variant.dtype == DType::float16 ? find_norm<Float16>(variant)
                                         : find_norm<BFloat16>(variant);
}

}  // namespace normfuse::cuda
