"""A function for each norm, cast and layout."""

from typing import Any, Literal

from normfuse._call import call
from normfuse._dtypes import name_of, optional_name_of
from normfuse._results import (
    AddLayerNormResult,
    AddRmsNormCastResult,
    AddRmsNormResult,
    LayerNormGradResult,
    LayerNormResult,
    RmsNormGradResult,
    RmsNormResult,
)

Array = Any
"""A NumPy array, a PyTorch tensor, or anything with DLPack."""
Outputs = tuple[Array | None, ...]
Rounding = Literal["unfused", "llama", "once"]
CastMode = Literal["none", "rint", "floor", "ceil", "round", "trunc", "odd"]
Format = Literal["ND", "NCHW", "NHWC", "NC1HWC0"]


def add_rms_norm_cast(
    x1: Array,
    x2: Array,
    gamma: Array,
    epsilon: float = 1e-6,
    *,
    rounding: Rounding = "unfused",
    gamma_offset: float = 0.0,
    out: Outputs | None = None,
) -> AddRmsNormCastResult:
    """Add x1 and x2, RMS-normalise the sum over gamma's axes, and give it in two dtypes.

    Args:
        x1, x2: float16 or bfloat16, alike.
        gamma: In x1's dtype or float32, with the shape of x1's last axes.
        epsilon: Added under the root.
        rounding: "unfused" rounds as separate add, norm and cast would. "llama" also rounds before
            gamma is applied, as Hugging Face's Llama does. "once" rounds only the results.
        gamma_offset: Added to gamma in float32. Gemma uses 1.
        out: For each output, an array to write to, None for a new one, or `SKIP` for none.

    Returns:
        y1 in float32, y2 in x1's dtype, rstd, and the sum x.
    """
    result: AddRmsNormCastResult = call(
        "AddRmsNormCast",
        AddRmsNormCastResult,
        (x1, x2, gamma),
        out,
        epsilon=epsilon,
        rounding=rounding,
        gamma_offset=gamma_offset,
    )
    return result


def add_rms_norm(
    x1: Array,
    x2: Array,
    gamma: Array,
    epsilon: float = 1e-6,
    *,
    rounding: Rounding = "unfused",
    gamma_offset: float = 0.0,
    axes: int | None = None,
    dtype: Any = None,
    out: Outputs | None = None,
) -> AddRmsNormResult:
    """`add_rms_norm_cast` without y1, and for float32 too. Returns y, rstd and the sum x.

    If x1 and x2 differ in dtype, x and y are float32. `axes` and `dtype` are as in `rms_norm`.
    """
    result: AddRmsNormResult = call(
        "AddRmsNorm",
        AddRmsNormResult,
        (x1, x2, gamma),
        out,
        epsilon=epsilon,
        rounding=rounding,
        gamma_offset=gamma_offset,
        axes=axes,
        dtype=optional_name_of(dtype),
    )
    return result


def add_rms_norm_(
    x1: Array,
    x2: Array,
    gamma: Array,
    epsilon: float = 1e-6,
    *,
    rounding: Rounding = "unfused",
    gamma_offset: float = 0.0,
    out: Array | None = None,
) -> AddRmsNormResult:
    """`add_rms_norm` in place: y lands in x1, and the sum in x2. `out` is for rstd."""
    result: AddRmsNormResult = call(
        "AddRmsNorm",
        AddRmsNormResult,
        (x1, x2, gamma),
        (x1, out, x2),
        epsilon=epsilon,
        rounding=rounding,
        gamma_offset=gamma_offset,
        axes=None,
        dtype=None,
    )
    return result


def rms_norm(
    x: Array,
    gamma: Array | None = None,
    epsilon: float = 1e-6,
    *,
    axes: int | None = None,
    rounding: Rounding = "unfused",
    gamma_offset: float = 0.0,
    dtype: Any = None,
    out: Outputs | None = None,
) -> RmsNormResult:
    """Divide each row by its root mean square, and multiply by gamma. Returns y and rstd.

    `axes` is how many trailing axes make a row: by default gamma's, or one. If it is given,
    gamma may have more axes in front, such as [heads, D], which broadcast against x's. `dtype` is
    y's, if that is not x's. The other arguments are those of `add_rms_norm_cast`.
    """
    result: RmsNormResult = call(
        "RmsNorm",
        RmsNormResult,
        (x, gamma),
        out,
        axes=axes,
        epsilon=epsilon,
        rounding=rounding,
        gamma_offset=gamma_offset,
        dtype=optional_name_of(dtype),
    )
    return result


def layer_norm(
    x: Array,
    gamma: Array | None = None,
    beta: Array | None = None,
    epsilon: float = 1e-5,
    *,
    axes: int | None = None,
    gamma_offset: float = 0.0,
    dtype: Any = None,
    out: Outputs | None = None,
) -> LayerNormResult:
    """Centre each row, divide by its deviation, apply gamma and beta. Returns y, mean and rstd.

    `axes`, `gamma_offset` and `dtype` are as in `rms_norm`.
    """
    result: LayerNormResult = call(
        "LayerNorm",
        LayerNormResult,
        (x, gamma, beta),
        out,
        axes=axes,
        epsilon=epsilon,
        gamma_offset=gamma_offset,
        dtype=optional_name_of(dtype),
    )
    return result


def add_layer_norm(
    x1: Array,
    x2: Array,
    gamma: Array,
    beta: Array,
    epsilon: float = 1e-5,
    *,
    bias: Array | None = None,
    rounding: Literal["unfused", "once"] = "unfused",
    gamma_offset: float = 0.0,
    axes: int | None = None,
    dtype: Any = None,
    out: Outputs | None = None,
) -> AddLayerNormResult:
    """`layer_norm` of `(x1 + x2) + bias`. Returns y, mean, rstd and the sum x.

    bias has the shape of gamma or of x1. "unfused" normalises the rounded sum, and "once" the sum
    itself. If x1 and x2 differ in dtype, x and y are float32.
    """
    result: AddLayerNormResult = call(
        "AddLayerNorm",
        AddLayerNormResult,
        (x1, x2, gamma, beta, bias),
        out,
        epsilon=epsilon,
        rounding=rounding,
        gamma_offset=gamma_offset,
        axes=axes,
        dtype=optional_name_of(dtype),
    )
    return result


def rms_norm_grad(
    dy: Array,
    x: Array,
    rstd: Array,
    gamma: Array | None = None,
    *,
    dresidual: Array | None = None,
    axes: int | None = None,
    gamma_offset: float = 0.0,
    out: Outputs | None = None,
) -> RmsNormGradResult:
    """The gradients of the RMS norms, from the forward call's x and rstd. Returns dx and dgamma.

    `dresidual`, the gradient of a sum, is added to dx.
    """
    result: RmsNormGradResult = call(
        "RmsNormGrad",
        RmsNormGradResult,
        (dy, x, rstd, gamma, dresidual),
        out,
        axes=axes,
        gamma_offset=gamma_offset,
    )
    return result


def layer_norm_grad(
    dy: Array,
    x: Array,
    mean: Array,
    rstd: Array,
    gamma: Array | None = None,
    *,
    dresidual: Array | None = None,
    axes: int | None = None,
    gamma_offset: float = 0.0,
    out: Outputs | None = None,
) -> LayerNormGradResult:
    """The gradients of the LayerNorms, as in `rms_norm_grad`. Returns dx, dgamma and dbeta."""
    result: LayerNormGradResult = call(
        "LayerNormGrad",
        LayerNormGradResult,
        (dy, x, mean, rstd, gamma, dresidual),
        out,
        axes=axes,
        gamma_offset=gamma_offset,
    )
    return result


def cast(
    x: Array,
    dtype: Any,
    *,
    mode: CastMode = "none",
    saturate: bool = False,
    out: Array | None = None,
) -> Array:
    """Convert to another dtype, with one rounding.

    Args:
        x: The values.
        dtype: A name such as "bfloat16", or NumPy's or PyTorch's dtype.
        mode: Which neighbour to pick. The default is the nearest, into integers too.
        saturate: Clamp finite values that would overflow to infinity, or wrap around.
        out: The array to write to.
    """
    return call("Cast", None, (x,), out, dtype=name_of(dtype), mode=mode, saturate=saturate)


def trans_data(
    x: Array,
    src: Format,
    dst: Format,
    *,
    channels: int | None = None,
    c0: int | None = None,
    out: Array | None = None,
) -> Array:
    """Convert x, whose shape is in the format `src`, to the format `dst`.

    `channels` is needed to leave NC1HWC0. `c0` is its channels per block: by default 16, or 32 for
    1-byte elements. Padding is zero.
    """
    return call("TransData", None, (x,), out, channels=channels, c0=c0, src=src, format=dst)
