"""How each function's arguments reach the library."""

import sys
from typing import Any

from normfuse import _core, _results

KINDS: dict[str, type] = {
    "axes?": int,
    "c0?": int,
    "channels?": int,
    "dtype": str,
    "epsilon": float,
    "format": str,
    "gamma_offset": float,
    "mode": str,
    "rounding": str,
    "saturate": bool,
    "src": str,
}


class Operator:
    """An operator's names, in the order that the library and PyTorch's schema have them.

    One that ends in `?` may be None.
    """

    def __init__(self, name: str, inputs: str, attributes: str, result: Any = None) -> None:
        self.name = name
        self.function = "".join(f"_{c.lower()}" if c.isupper() else c for c in name)[1:]
        self.inputs = tuple(inputs.split())
        self.attributes = tuple(attributes.split())
        self.result = result
        self.outputs: tuple[str, ...] = result._fields if result else ("y",)
        plain_inputs = [input_.rstrip("?") for input_ in self.inputs]
        kinds = [KINDS[attribute].__name__ for attribute in self.attributes]
        self.native = _core.Operator(name, plain_inputs, self.attributes, kinds, self.outputs)


def call(op: Operator, inputs: tuple[Any, ...], attributes: tuple[Any, ...], out: Any) -> Any:
    torch = sys.modules.get("torch")
    if torch is None or not torch.compiler.is_dynamo_compiling():
        result = op.native.call(inputs, attributes, out, op.result)
        if result is not NotImplemented:
            return result
    from normfuse.torch._dispatch import dispatch

    return dispatch(op, inputs, attributes, out)


# What shapes and dtypes depend on comes first and is an integer to PyTorch: DTensor remembers a
# call by its arguments from the first integer on.
_RMS = "epsilon rounding gamma_offset"
ADD_RMS_NORM_CAST = Operator("AddRmsNormCast", "x1 x2 gamma", _RMS, _results.AddRmsNormCastResult)
ADD_RMS_NORM = Operator("AddRmsNorm", "x1 x2 gamma", _RMS, _results.AddRmsNormResult)
RMS_NORM = Operator("RmsNorm", "x gamma?", f"axes? {_RMS}", _results.RmsNormResult)
LAYER_NORM = Operator("LayerNorm", "x gamma? beta?", "axes? epsilon", _results.LayerNormResult)
ADD_LAYER_NORM = Operator(
    "AddLayerNorm", "x1 x2 gamma beta bias?", "epsilon rounding", _results.AddLayerNormResult
)
RMS_NORM_GRAD = Operator(
    "RmsNormGrad", "dy x rstd gamma? dresidual?", "axes? gamma_offset", _results.RmsNormGradResult
)
LAYER_NORM_GRAD = Operator(
    "LayerNormGrad", "dy x mean rstd gamma? dresidual?", "axes?", _results.LayerNormGradResult
)
CAST = Operator("Cast", "x", "dtype mode saturate")
TRANS_DATA = Operator("TransData", "x", "channels? c0? src format")
INTERLEAVE_ROPE = Operator("InterleaveRope", "x cos sin", "")

ALL = (
    ADD_RMS_NORM_CAST,
    ADD_RMS_NORM,
    RMS_NORM,
    LAYER_NORM,
    ADD_LAYER_NORM,
    RMS_NORM_GRAD,
    LAYER_NORM_GRAD,
    CAST,
    TRANS_DATA,
    INTERLEAVE_ROPE,
)
