#include "normfuse/norms.h"

#include <utility>

#include "api/allocating.h"
#include "normfuse/call.h"

namespace normfuse {

AddRmsNormOptions::operator Attributes() const {
  return allocating("AddRmsNormOptions", [&] {
    return Attributes{{"epsilon", epsilon}, {"rounding", rounding}, {"gamma_offset", gamma_offset}};
  });
}

AddRmsNormCastResult add_rms_norm_cast(const ConstTensorView& x1, const ConstTensorView& x2,
                                       const ConstTensorView& gamma,
                                       const AddRmsNormOptions& options) {
  std::vector<Tensor> out = call("AddRmsNormCast", {x1, x2, gamma}, options);
  return {std::move(out[0]), std::move(out[1]), std::move(out[2]), std::move(out[3])};
}

}  // namespace normfuse
