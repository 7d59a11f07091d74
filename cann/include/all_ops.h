// The built-in operators of GE's graphs. Their ports list no dtypes: each operator's own rules
// decide.
#pragma once

#include "graph/operator_reg.h"

namespace ge {

// clang-format off
/// A feed. `index` is its place among RunGraph's inputs, and x is there only to take a desc.
REG_OP(Data)
    .INPUT(x, TensorType::ALL())
    .OUTPUT(y, TensorType::ALL())
    .ATTR(index, Int, 0)
    .OP_END_FACTORY_REG(Data)

REG_OP(Const)
    .OUTPUT(y, TensorType::ALL())
    .ATTR(value, Tensor, Tensor())
    .OP_END_FACTORY_REG(Const)

REG_OP(Constant)
    .OUTPUT(y, TensorType::ALL())
    .ATTR(value, Tensor, Tensor())
    .OP_END_FACTORY_REG(Constant)

REG_OP(Add)
    .INPUT(x1, TensorType::ALL())
    .INPUT(x2, TensorType::ALL())
    .OUTPUT(y, TensorType::ALL())
    .OP_END_FACTORY_REG(Add)

REG_OP(Sub)
    .INPUT(x1, TensorType::ALL())
    .INPUT(x2, TensorType::ALL())
    .OUTPUT(y, TensorType::ALL())
    .OP_END_FACTORY_REG(Sub)

REG_OP(Mul)
    .INPUT(x1, TensorType::ALL())
    .INPUT(x2, TensorType::ALL())
    .OUTPUT(y, TensorType::ALL())
    .OP_END_FACTORY_REG(Mul)

/// To nearest between floats, and toward zero into integers. `dst_type` is a DataType.
REG_OP(Cast)
    .INPUT(x, TensorType::ALL())
    .OUTPUT(y, TensorType::ALL())
    .REQUIRED_ATTR(dst_type, Int)
    .OP_END_FACTORY_REG(Cast)

REG_OP(RmsNorm)
    .INPUT(x, TensorType::ALL())
    .INPUT(gamma, TensorType::ALL())
    .OUTPUT(y, TensorType::ALL())
    .OUTPUT(rstd, TensorType::ALL())
    .ATTR(epsilon, Float, 1e-6)
    .OP_END_FACTORY_REG(RmsNorm)

REG_OP(AddRmsNorm)
    .INPUT(x1, TensorType::ALL())
    .INPUT(x2, TensorType::ALL())
    .INPUT(gamma, TensorType::ALL())
    .OUTPUT(y, TensorType::ALL())
    .OUTPUT(rstd, TensorType::ALL())
    .OUTPUT(x, TensorType::ALL())
    .ATTR(epsilon, Float, 1e-6)
    .OP_END_FACTORY_REG(AddRmsNorm)

REG_OP(AddRmsNormCast)
    .INPUT(x1, TensorType::ALL())
    .INPUT(x2, TensorType::ALL())
    .INPUT(gamma, TensorType::ALL())
    .OUTPUT(y1, TensorType::ALL())
    .OUTPUT(y2, TensorType::ALL())
    .OUTPUT(rstd, TensorType::ALL())
    .OUTPUT(x, TensorType::ALL())
    .ATTR(epsilon, Float, 1e-6)
    .OP_END_FACTORY_REG(AddRmsNormCast)

REG_OP(RmsNormGrad)
    .INPUT(dy, TensorType::ALL())
    .INPUT(x, TensorType::ALL())
    .INPUT(rstd, TensorType::ALL())
    .INPUT(gamma, TensorType::ALL())
    .OUTPUT(dx, TensorType::ALL())
    .OUTPUT(dgamma, TensorType::ALL())
    .OP_END_FACTORY_REG(RmsNormGrad)

REG_OP(InterleaveRope)
    .INPUT(x, TensorType::ALL())
    .INPUT(cos, TensorType::ALL())
    .INPUT(sin, TensorType::ALL())
    .OUTPUT(y, TensorType::ALL())
    .OP_END_FACTORY_REG(InterleaveRope)
// clang-format on

}  // namespace ge
