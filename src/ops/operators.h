// The built-in operators, a file each.
#pragma once

#include <string_view>

#include "prototype/prototype.h"

namespace normfuse {

Prototype declare_add_layer_norm();
Prototype declare_add_rms_norm();
Prototype declare_add_rms_norm_cast();
Prototype declare_layer_norm();
Prototype declare_layer_norm_grad();
Prototype declare_layer_norm_with_stride();
Prototype declare_rms_norm();
Prototype declare_rms_norm_grad();

/// The view that LayerNormWithStride reads, checked.
ConstTensorView place_strided(const ConstTensorView& x, const ConstTensorView& x_strides,
                              const ConstTensorView& x_offset);

/// An Error, listing the names, if there is none.
const Prototype& find_prototype(std::string_view name);

}  // namespace normfuse
