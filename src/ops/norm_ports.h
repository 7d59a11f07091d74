// The ports and attributes that the norms have in common. `x` names the activation that a port goes
// with.
#pragma once

#include <string>
#include <vector>

#include "normfuse/gates.h"
#include "normfuse/prototype.h"

namespace normfuse {

/// float32, float16 or bfloat16, of rank 1 to 8.
Port elements(std::string name, std::string description);
/// The same, in rows.
Port activation(std::string name, std::string description);
/// An input with x's dtype and shape.
Port like(const std::string& x, std::string name, std::string description);
/// With the shape of one row of x.
Port weights(const std::string& x, std::string name, std::string description);
/// These may differ by row, if the operator has `axes`.
Port gamma_of(const std::string& x);
Port beta_of(const std::string& x);

Port rstd_of(const std::string& x);
Port mean_of(const std::string& x);
/// An output of a forward norm with x's dtype and shape, which may be exactly one of `inputs`.
Port result(const std::vector<std::string>& inputs, std::string name, std::string description);
/// That output, in the dtype that the attribute `dtype` may name.
Port in_named_dtype(Port output);
/// x2, in any dtype; and a `result` that is float32 if x1's is another.
Port second_addend();
Port of_sum(std::string name, std::string description);
/// dy, x, dresidual and dx.
Port output_gradient();
Port saved_input();
Port residual_gradient();
Port input_gradient();
Port weight_gradient(const std::string& x, std::string name, std::string description);

AttributeSpec epsilon_attribute(double default_value);
AttributeSpec rounding_attribute(const std::vector<Rounding>& choices = {
                                     Rounding::unfused, Rounding::llama, Rounding::once});
AttributeSpec gamma_offset_attribute();
AttributeSpec axes_attribute();
AttributeSpec dtype_attribute();
AttributeSpec activation_attribute();
AttributeSpec order_attribute();

/// An offset with no gamma to add it to would be ignored, so it is refused.
void check_gamma_offset(const Signature& call);

}  // namespace normfuse
