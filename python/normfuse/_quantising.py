"""`quantize`, and a function for each operator that ends in it."""

from typing import Any, Literal

import numpy as np

from normfuse._call import call
from normfuse._dtypes import name_of
from normfuse._functions import Array, Outputs, Rounding
from normfuse._gates import Activation
from normfuse._results import AddRmsNormQuantResult, QuantizeResult


def _as_arrays(x: Array, *calibration: Any) -> tuple[Any, ...]:
    """A plain number becomes a float32 array that can go with x."""
    return tuple(
        [
            _as_array(x, each) if isinstance(each, (int, float, np.number)) else each
            for each in calibration
        ]
    )


def _as_array(x: Array, number: Any) -> Array:
    if not hasattr(x, "new_full"):
        return np.array(number, np.float32)
    import torch

    return x.new_full((), number, dtype=torch.float32)


def quantize(
    x: Array,
    *,
    dtype: Any = "int8",
    group: int | None = None,
    smooth: Array | float | None = None,
    fixed_scale: Array | float | None = None,
    zero_point: Array | float | None = None,
    out: Outputs | None = None,
) -> QuantizeResult:
    """Turn x into 8-bit codes. Returns q and scale, and `q * scale` gives x back.

    Args:
        dtype: The codes': int8, float8_e4m3fn or float8_e5m2.
        group: How many columns share a scale. By default, all of the last axis do.
        smooth: What x is multiplied by first: one number, or one per column.
        fixed_scale: The same for a scale that is known beforehand. `scale` is then None.
        zero_point: The same for what is added to the quotient, with a fixed scale and int8.
        out: For each output, an array to write to, or None for a new one.
    """
    inputs = (x, *_as_arrays(x, smooth, fixed_scale, zero_point))
    result: QuantizeResult = call(
        "Quantize", QuantizeResult, inputs, out, dtype=name_of(dtype), group=group
    )
    return result


def rms_norm_quant(
    x: Array,
    gamma: Array | None = None,
    epsilon: float = 1e-6,
    *,
    beta: Array | None = None,
    rounding: Rounding = "unfused",
    gamma_offset: float = 0.0,
    axes: int | None = None,
    dtype: Any = "int8",
    group: int | None = None,
    smooth: Array | float | None = None,
    fixed_scale: Array | float | None = None,
    zero_point: Array | float | None = None,
    out: Outputs | None = None,
) -> QuantizeResult:
    """`rms_norm` and then `quantize` in one pass, with the same bits. Returns q and scale.

    With `rounding="once"`, the float32 result is quantised. `beta` is added before the norm's last
    rounding.
    """
    inputs = (x, gamma, beta, *_as_arrays(x, smooth, fixed_scale, zero_point))
    result: QuantizeResult = call(
        "RmsNormQuant",
        QuantizeResult,
        inputs,
        out,
        epsilon=epsilon,
        rounding=rounding,
        gamma_offset=gamma_offset,
        axes=axes,
        dtype=name_of(dtype),
        group=group,
    )
    return result


def add_rms_norm_quant(
    x1: Array,
    x2: Array,
    gamma: Array,
    epsilon: float = 1e-6,
    *,
    beta: Array | None = None,
    rounding: Rounding = "unfused",
    gamma_offset: float = 0.0,
    axes: int | None = None,
    dtype: Any = "int8",
    group: int | None = None,
    smooth: Array | float | None = None,
    fixed_scale: Array | float | None = None,
    zero_point: Array | float | None = None,
    out: Outputs | None = None,
) -> AddRmsNormQuantResult:
    """`rms_norm_quant` of `x1 + x2`. Returns q, scale and the sum x."""
    inputs = (x1, x2, gamma, beta, *_as_arrays(x1, smooth, fixed_scale, zero_point))
    result: AddRmsNormQuantResult = call(
        "AddRmsNormQuant",
        AddRmsNormQuantResult,
        inputs,
        out,
        epsilon=epsilon,
        rounding=rounding,
        gamma_offset=gamma_offset,
        axes=axes,
        dtype=name_of(dtype),
        group=group,
    )
    return result


def layer_norm_quant(
    x: Array,
    gamma: Array | None = None,
    beta: Array | None = None,
    epsilon: float = 1e-5,
    *,
    rounding: Literal["unfused", "once"] = "unfused",
    gamma_offset: float = 0.0,
    axes: int | None = None,
    dtype: Any = "int8",
    group: int | None = None,
    smooth: Array | float | None = None,
    fixed_scale: Array | float | None = None,
    zero_point: Array | float | None = None,
    out: Outputs | None = None,
) -> QuantizeResult:
    """`layer_norm` and `quantize` in one pass. "once" quantises the float32 result."""
    inputs = (x, gamma, beta, *_as_arrays(x, smooth, fixed_scale, zero_point))
    result: QuantizeResult = call(
        "LayerNormQuant",
        QuantizeResult,
        inputs,
        out,
        epsilon=epsilon,
        rounding=rounding,
        gamma_offset=gamma_offset,
        axes=axes,
        dtype=name_of(dtype),
        group=group,
    )
    return result


def gated_activation_quant(
    gate: Array,
    up: Array,
    *,
    activation: Activation = "silu",
    rounding: Literal["unfused", "once"] = "unfused",
    dtype: Any = "int8",
    group: int | None = None,
    smooth: Array | float | None = None,
    fixed_scale: Array | float | None = None,
    zero_point: Array | float | None = None,
    out: Outputs | None = None,
) -> QuantizeResult:
    """`gated_activation` and `quantize` in one pass. "once" quantises the float32 result."""
    inputs = (gate, up, *_as_arrays(gate, smooth, fixed_scale, zero_point))
    result: QuantizeResult = call(
        "GatedActivationQuant",
        QuantizeResult,
        inputs,
        out,
        activation=activation,
        rounding=rounding,
        dtype=name_of(dtype),
        group=group,
    )
    return result
