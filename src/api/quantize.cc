#include "normfuse/quantize.h"

#include "api/typed_calls.h"

namespace normfuse {
namespace {

std::vector<Tensor> call_calibrated(std::string_view op, const Attributes& attributes,
                                    const Calibration& with, const auto&... inputs) {
  return call(op, {inputs..., with.smooth, with.fixed_scale, with.zero_point}, attributes);
}

}  // namespace

QuantizeOptions::operator Attributes() const {
  return attributes_of("dtype", dtype, "group", group);
}

RmsNormQuantOptions::operator Attributes() const {
  return attributes_of("epsilon", epsilon, "rounding", rounding, "gamma_offset", gamma_offset,
                       "axes", axes, "dtype", dtype, "group", group);
}

LayerNormQuantOptions::operator Attributes() const {
  return RmsNormQuantOptions{epsilon, rounding, gamma_offset, axes, dtype, group};
}

GatedActivationQuantOptions::operator Attributes() const {
  return attributes_of("activation", activation, "rounding", rounding, "dtype", dtype, "group",
                       group);
}

QuantizeResult quantize(const ConstTensorView& x, const QuantizeOptions& options,
                        const Calibration& calibration) {
  return by_name<QuantizeResult, 2>(call_calibrated("Quantize", options, calibration, x));
}

QuantizeResult rms_norm_quant(const ConstTensorView& x, const ConstTensorView& gamma,
                              const ConstTensorView& beta, const RmsNormQuantOptions& options,
                              const Calibration& calibration) {
  return by_name<QuantizeResult, 2>(
      call_calibrated("RmsNormQuant", options, calibration, x, gamma, beta));
}

AddRmsNormQuantResult add_rms_norm_quant(const ConstTensorView& x1, const ConstTensorView& x2,
                                         const ConstTensorView& gamma, const ConstTensorView& beta,
                                         const RmsNormQuantOptions& options,
                                         const Calibration& calibration) {
  return by_name<AddRmsNormQuantResult, 3>(
      call_calibrated("AddRmsNormQuant", options, calibration, x1, x2, gamma, beta));
}

QuantizeResult layer_norm_quant(const ConstTensorView& x, const ConstTensorView& gamma,
                                const ConstTensorView& beta, const LayerNormQuantOptions& options,
                                const Calibration& calibration) {
  return by_name<QuantizeResult, 2>(
      call_calibrated("LayerNormQuant", options, calibration, x, gamma, beta));
}

QuantizeResult gated_activation_quant(const ConstTensorView& gate, const ConstTensorView& up,
                                      const GatedActivationQuantOptions& options,
                                      const Calibration& calibration) {
  return by_name<QuantizeResult, 2>(
      call_calibrated("GatedActivationQuant", options, calibration, gate, up));
}

}  // namespace normfuse
