"""A function for each operator that multiplies by an activated gate."""

from typing import Any, Literal

from normfuse._call import call
from normfuse._dtypes import optional_name_of
from normfuse._functions import Array, Outputs, Rounding
from normfuse._results import GatedActivationGradResult, GatedRmsNormGradResult, RmsNormResult

Activation = Literal["silu", "sigmoid", "gelu", "gelu_tanh"]
GateOrder = Literal["after", "before"]


def gated_activation(
    gate: Array,
    up: Array,
    *,
    activation: Activation = "silu",
    rounding: Literal["unfused", "once"] = "unfused",
    out: Array | None = None,
) -> Array:
    """`activation(gate) * up`, as in SwiGLU. Pass a packed projection as two views.

    "unfused" rounds the activation and the product, as separate operators do, and "once" only the
    product.
    """
    return call("GatedActivation", None, (gate, up), out, activation=activation, rounding=rounding)


def gated_activation_grad(
    dy: Array,
    gate: Array,
    up: Array,
    *,
    activation: Activation = "silu",
    out: Outputs | None = None,
) -> GatedActivationGradResult:
    """The gradients of `gated_activation`, from its inputs. Returns dgate and dup."""
    result: GatedActivationGradResult = call(
        "GatedActivationGrad", GatedActivationGradResult, (dy, gate, up), out, activation=activation
    )
    return result


def gated_rms_norm(
    x: Array,
    gate: Array,
    gamma: Array | None = None,
    epsilon: float = 1e-6,
    *,
    order: GateOrder = "after",
    activation: Activation = "silu",
    rounding: Rounding = "unfused",
    axes: int | None = None,
    dtype: Any = None,
    out: Outputs | None = None,
) -> RmsNormResult:
    """`rms_norm` with an activated gate. Returns y and rstd.

    Args:
        x, gamma, epsilon, rounding, axes, dtype, out: As in `rms_norm`.
        gate: With x's shape, in any of the three float dtypes.
        order: "after" multiplies the norm's result by the gate, as Qwen3-Next does. "before"
            multiplies its input, as Mamba2 does.
        activation: What is done to the gate first.
    """
    result: RmsNormResult = call(
        "GatedRmsNorm",
        RmsNormResult,
        (x, gate, gamma),
        out,
        epsilon=epsilon,
        order=order,
        activation=activation,
        rounding=rounding,
        axes=axes,
        dtype=optional_name_of(dtype),
    )
    return result


def gated_rms_norm_grad(
    dy: Array,
    x: Array,
    gate: Array,
    rstd: Array,
    gamma: Array | None = None,
    *,
    order: GateOrder = "after",
    activation: Activation = "silu",
    axes: int | None = None,
    out: Outputs | None = None,
) -> GatedRmsNormGradResult:
    """The gradients of `gated_rms_norm`, from its inputs and rstd. Returns dx, dgate and dgamma."""
    result: GatedRmsNormGradResult = call(
        "GatedRmsNormGrad",
        GatedRmsNormGradResult,
        (dy, x, gate, rstd, gamma),
        out,
        order=order,
        activation=activation,
        axes=axes,
    )
    return result
