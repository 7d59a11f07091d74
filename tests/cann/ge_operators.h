// Prototypes as a client declares them.
#pragma once

#include "graph/operator_reg.h"

namespace ge {

// clang-format off
REG_OP(Vocabulary)
    .INPUT(x, TensorType({DT_FLOAT, DT_INT8}))
    .DYNAMIC_INPUT(more, TensorType{DT_FLOAT, DT_FLOAT16})
    .OPTIONAL_INPUT(axis, TensorType::IndexNumberType())
    .DYNAMIC_OUTPUT(parts, TensorType::ALL())
    .OUTPUT(y, TensorType::BasicType())
    .ATTR(count, Int, 3)
    .ATTR(scale, Float, 0.5)
    .ATTR(flag, Bool, true)
    .ATTR(label, String, "plain")
    .ATTR(type, Type, DT_INT8)
    .ATTR(pads, ListInt, {1, 2})
    .ATTR(none, ListInt, {})
    .ATTR(words, ListString, {"a", "b"})
    .REQUIRED_ATTR(needed, Int)
    .GRAPH(body)
    .DYNAMIC_GRAPH(branches)
    .OP_END_FACTORY_REG(Vocabulary)

// Its ports are in another order than its kernel's.
REG_OP(GeWeighted)
    .OPTIONAL_INPUT(bias, TensorType::ALL())
    .DYNAMIC_INPUT(x, TensorType{DT_FLOAT})
    .OUTPUT(negated, TensorType::ALL())
    .OUTPUT(y, TensorType::ALL())
    .REQUIRED_ATTR(weights, ListInt)
    .OP_END_FACTORY_REG(GeWeighted)

// The kernel of this name has rstd, which is not a variance.
REG_OP(LayerNorm)
    .INPUT(x, TensorType::ALL())
    .OUTPUT(y, TensorType::ALL())
    .OUTPUT(variance, TensorType::ALL())
    .OP_END_FACTORY_REG(LayerNorm)

REG_OP(LayerNormWithStride)
    .INPUT(x, TensorType::ALL())
    .OUTPUT(y, TensorType::ALL())
    .OP_END_FACTORY_REG(LayerNormWithStride)

}  // namespace ge
