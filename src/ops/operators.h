// The built-in operators.
#pragma once

#include <vector>

#include "normfuse/prototype.h"
#include "prototype/rules.h"

namespace normfuse {

Prototype declare_add();
Prototype declare_add_layer_norm();
Prototype declare_add_rms_norm();
Prototype declare_add_rms_norm_cast();
Prototype declare_add_rms_norm_quant();
Prototype declare_cast();
Prototype declare_gated_activation();
Prototype declare_gated_activation_grad();
Prototype declare_gated_activation_quant();
Prototype declare_gated_rms_norm();
Prototype declare_gated_rms_norm_grad();
Prototype declare_interleave_rope();
Prototype declare_layer_norm();
Prototype declare_layer_norm_grad();
Prototype declare_layer_norm_quant();
Prototype declare_layer_norm_with_stride();
Prototype declare_mul();
Prototype declare_quantize();
Prototype declare_rms_norm();
Prototype declare_rms_norm_grad();
Prototype declare_rms_norm_quant();
Prototype declare_rms_norm_rope();
Prototype declare_rope();
Prototype declare_rope_grad();
Prototype declare_sub();
Prototype declare_trans_data();

inline std::vector<Prototype> declare_built_ins() {
  return {declare_add_rms_norm_cast(),
          declare_add_rms_norm(),
          declare_rms_norm(),
          declare_layer_norm(),
          declare_add_layer_norm(),
          declare_layer_norm_with_stride(),
          declare_rms_norm_grad(),
          declare_layer_norm_grad(),
          declare_cast(),
          declare_add(),
          declare_sub(),
          declare_mul(),
          declare_trans_data(),
          declare_interleave_rope(),
          declare_gated_rms_norm(),
          declare_gated_rms_norm_grad(),
          declare_gated_activation(),
          declare_gated_activation_grad(),
          declare_rope(),
          declare_rope_grad(),
          declare_rms_norm_rope(),
          declare_quantize(),
          declare_rms_norm_quant(),
          declare_add_rms_norm_quant(),
          declare_layer_norm_quant(),
          declare_gated_activation_quant()};
}

/// The view that LayerNormWithStride reads, checked.
ConstTensorView place_strided(const ConstTensorView& x, const ConstTensorView& x_strides,
                              const ConstTensorView& x_offset);

}  // namespace normfuse
