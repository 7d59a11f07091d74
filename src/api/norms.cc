#include "normfuse/norms.h"

#include "api/typed_calls.h"
#include "ops/operators.h"

namespace normfuse {

AddRmsNormOptions::operator Attributes() const {
  return attributes_of("epsilon", epsilon, "rounding", rounding, "gamma_offset", gamma_offset,
                       "axes", axes, "dtype", dtype);
}

RmsNormOptions::operator Attributes() const {
  return attributes_of("epsilon", epsilon, "rounding", rounding, "gamma_offset", gamma_offset,
                       "axes", axes, "dtype", dtype);
}

LayerNormOptions::operator Attributes() const {
  return attributes_of("epsilon", epsilon, "axes", axes, "gamma_offset", gamma_offset, "dtype",
                       dtype);
}

AddLayerNormOptions::operator Attributes() const {
  return attributes_of("epsilon", epsilon, "rounding", rounding, "gamma_offset", gamma_offset,
                       "axes", axes, "dtype", dtype);
}

LayerNormWithStrideOptions::operator Attributes() const {
  return attributes_of("epsilon", epsilon);
}

RmsNormGradOptions::operator Attributes() const {
  return attributes_of("gamma_offset", gamma_offset, "axes", axes);
}

LayerNormGradOptions::operator Attributes() const {
  return attributes_of("axes", axes, "gamma_offset", gamma_offset);
}

AddRmsNormCastResult add_rms_norm_cast(const ConstTensorView& x1, const ConstTensorView& x2,
                                       const ConstTensorView& gamma,
                                       const AddRmsNormOptions& options) {
  return by_name<AddRmsNormCastResult, 4>(call("AddRmsNormCast", {x1, x2, gamma}, options));
}

AddRmsNormResult add_rms_norm(const ConstTensorView& x1, const ConstTensorView& x2,
                              const ConstTensorView& gamma, const AddRmsNormOptions& options) {
  return by_name<AddRmsNormResult, 3>(call("AddRmsNorm", {x1, x2, gamma}, options));
}

RmsNormResult rms_norm(const ConstTensorView& x, const ConstTensorView& gamma,
                       const RmsNormOptions& options) {
  return by_name<RmsNormResult, 2>(call("RmsNorm", {x, gamma}, options));
}

LayerNormResult layer_norm(const ConstTensorView& x, const ConstTensorView& gamma,
                           const ConstTensorView& beta, const LayerNormOptions& options) {
  return by_name<LayerNormResult, 3>(call("LayerNorm", {x, gamma, beta}, options));
}

AddLayerNormResult add_layer_norm(const ConstTensorView& x1, const ConstTensorView& x2,
                                  const ConstTensorView& gamma, const ConstTensorView& beta,
                                  const ConstTensorView& bias, const AddLayerNormOptions& options) {
  return by_name<AddLayerNormResult, 4>(call("AddLayerNorm", {x1, x2, gamma, beta, bias}, options));
}

RmsNormGradResult rms_norm_grad(const ConstTensorView& dy, const ConstTensorView& x,
                                const ConstTensorView& rstd, const ConstTensorView& gamma,
                                const ConstTensorView& dresidual,
                                const RmsNormGradOptions& options) {
  return by_name<RmsNormGradResult, 2>(
      call("RmsNormGrad", {dy, x, rstd, gamma, dresidual}, options));
}

LayerNormGradResult layer_norm_grad(const ConstTensorView& dy, const ConstTensorView& x,
                                    const ConstTensorView& mean, const ConstTensorView& rstd,
                                    const ConstTensorView& gamma, const ConstTensorView& dresidual,
                                    const LayerNormGradOptions& options) {
  return by_name<LayerNormGradResult, 3>(
      call("LayerNormGrad", {dy, x, mean, rstd, gamma, dresidual}, options));
}

Tensor add_rms_norm_in_place(const TensorView& x1, const TensorView& x2,
                             const ConstTensorView& gamma, const AddRmsNormOptions& options) {
  const TensorDesc desc = infer("AddRmsNorm", {x1.desc, x2.desc, gamma.desc}, options)[1];
  Tensor rstd(desc.dtype, desc.shape, desc.format, desc.device);
  call_into("AddRmsNorm", {x1, x2, gamma}, {x1, rstd, x2}, options);
  return rstd;
}

Tensor layer_norm_with_stride(const ConstTensorView& x, const ConstTensorView& gamma,
                              const ConstTensorView& beta, const ConstTensorView& x_strides,
                              const ConstTensorView& x_offset,
                              const LayerNormWithStrideOptions& options) {
  return call_one("LayerNormWithStride", {x, gamma, beta, x_strides, x_offset}, options);
}

ConstTensorView detail::strided_view(const ConstTensorView& x, const ConstTensorView& x_strides,
                                     const ConstTensorView& x_offset) {
  return place_strided(x, x_strides, x_offset);
}

}  // namespace normfuse
