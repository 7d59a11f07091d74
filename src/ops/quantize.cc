// Quantize, and the operators that end in it.
#include "normfuse/quantize.h"

#include "ops/norm_ports.h"
#include "ops/operators.h"
#include "ops/quant_ports.h"
#include "ops/row_kernel.h"

namespace normfuse {
namespace {

Prototype with_norm_attributes(Prototype norm, double epsilon, const AttributeSpec& rounding) {
  return norm.attribute(epsilon_attribute(epsilon))
      .attribute(rounding)
      .attribute(gamma_offset_attribute())
      .attribute(axes_attribute())
      .check(check_gamma_offset);
}

}  // namespace

Prototype declare_quantize() {
  return on_rows(quantised("x", Prototype("Quantize", "Turns rows into int8 or fp8 codes.")
                                    .input(activation("x", "The rows."))),
                 cpu::kUnchanged);
}

Prototype declare_rms_norm_quant() {
  const Prototype norm =
      with_norm_attributes(Prototype("RmsNormQuant", "RmsNorm and Quantize in one pass.")
                               .input(activation("x", "The rows.").in_rows("axes"))
                               .input(gamma_of("x").optional())
                               .input(beta_of("x").optional()),
                           RmsNormQuantOptions().epsilon, rounding_attribute());
  return on_rows(quantised("x", norm), cpu::kRmsNorm);
}

Prototype declare_add_rms_norm_quant() {
  const Prototype norm =
      with_norm_attributes(Prototype("AddRmsNormQuant", "AddRmsNorm and Quantize in one pass.")
                               .input(activation("x1", "The first addend.").in_rows("axes"))
                               .input(second_addend())
                               .input(gamma_of("x1"))
                               .input(beta_of("x1").optional()),
                           RmsNormQuantOptions().epsilon, rounding_attribute());
  return on_rows(quantised("x1", norm).output(of_sum("x", "The sum, x1 + x2.").optional()),
                 cpu::kRmsNorm);
}

Prototype declare_layer_norm_quant() {
  const Prototype norm = with_norm_attributes(
      Prototype("LayerNormQuant", "LayerNorm and Quantize in one pass.")
          .input(activation("x", "The rows.").in_rows("axes"))
          .input(gamma_of("x").optional())
          .input(beta_of("x").optional()),
      LayerNormQuantOptions().epsilon, rounding_attribute({Rounding::unfused, Rounding::once}));
  return on_rows(quantised("x", norm), cpu::kLayerNorm);
}

Prototype declare_gated_activation_quant() {
  const Prototype gating =
      Prototype("GatedActivationQuant", "GatedActivation and Quantize in one pass.")
          .input(activation("gate", "What is activated."))
          .input(like("gate", "up", "What that is multiplied by."))
          .attribute(activation_attribute())
          .attribute(rounding_attribute({Rounding::unfused, Rounding::once}));
  return on_rows(quantised("gate", gating), cpu::kGatedActivation, {{"gate", "x"}});
}

}  // namespace normfuse
