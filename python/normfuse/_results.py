"""What the functions with several outputs return.

Arrays are of the inputs' kind. `mean` and `rstd` are float32, with 1 on each normalised axis, and
`x` is the sum, which is the next residual.
"""

from typing import Any, NamedTuple


class AddRmsNormCastResult(NamedTuple):
    """The result in float32 (`y1`) and in the inputs' dtype (`y2`), with rstd and the sum."""

    y1: Any
    y2: Any
    rstd: Any
    x: Any


class AddRmsNormResult(NamedTuple):
    """The result, rstd and the sum."""

    y: Any
    rstd: Any
    x: Any


class RmsNormResult(NamedTuple):
    """The result and rstd."""

    y: Any
    rstd: Any


class LayerNormResult(NamedTuple):
    """The result and its statistics."""

    y: Any
    mean: Any
    rstd: Any


class AddLayerNormResult(NamedTuple):
    """The result, its statistics and the sum."""

    y: Any
    mean: Any
    rstd: Any
    x: Any


class QuantizeResult(NamedTuple):
    """The codes, and the float32 scales that give the values back, or None with a fixed scale."""

    q: Any
    scale: Any


class AddRmsNormQuantResult(NamedTuple):
    """The codes, their scales and the sum."""

    q: Any
    scale: Any
    x: Any


class RmsNormGradResult(NamedTuple):
    """The gradients of x, and in float32 of gamma."""

    dx: Any
    dgamma: Any


class LayerNormGradResult(NamedTuple):
    """The gradients of x, and in float32 of gamma and beta."""

    dx: Any
    dgamma: Any
    dbeta: Any


class GatedActivationGradResult(NamedTuple):
    """The gradients of gate and up."""

    dgate: Any
    dup: Any


class GatedRmsNormGradResult(NamedTuple):
    """The gradients of x and gate, and in float32 of gamma."""

    dx: Any
    dgate: Any
    dgamma: Any
