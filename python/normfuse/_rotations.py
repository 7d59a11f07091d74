"""A function for each rotary position embedding."""

from typing import Literal

from normfuse._call import call
from normfuse._functions import Array, Outputs, Rounding
from normfuse._results import RmsNormResult

RopeStyle = Literal["half", "pairs"]
RopeRounding = Literal["unfused", "once"]


def rope(
    x: Array,
    cos: Array,
    sin: Array,
    *,
    style: RopeStyle = "half",
    rotary_dim: int | None = None,
    rounding: RopeRounding = "unfused",
    out: Array | None = None,
) -> Array:
    """Turn pairs of columns on x's last axis: `x * cos + turned(x) * sin`.

    Args:
        x: The queries or keys.
        cos, sin: In x's dtype or float32, with an entry for each turned column or for each pair.
            Their other axes broadcast against x's.
        style: "half" pairs the two halves of the turned columns, as Llama does. "pairs" pairs
            neighbours, as GPT-J does.
        rotary_dim: How many leading columns are turned, if not all. The others are copied.
        rounding: "unfused" rounds both products and their sum, and "once" only the sum.
        out: The array to write to. It may be x, or a slot of a KV cache.
    """
    return call(
        "Rope", None, (x, cos, sin), out, style=style, rotary_dim=rotary_dim, rounding=rounding
    )


def rope_grad(
    dy: Array,
    cos: Array,
    sin: Array,
    *,
    style: RopeStyle = "half",
    rotary_dim: int | None = None,
    out: Array | None = None,
) -> Array:
    """The gradient of `rope`'s x."""
    return call("RopeGrad", None, (dy, cos, sin), out, style=style, rotary_dim=rotary_dim)


def rms_norm_rope(
    x: Array,
    gamma: Array | None,
    cos: Array,
    sin: Array,
    epsilon: float = 1e-6,
    *,
    rounding: Rounding = "unfused",
    gamma_offset: float = 0.0,
    style: RopeStyle = "half",
    rotary_dim: int | None = None,
    rope_rounding: RopeRounding = "unfused",
    out: Outputs | None = None,
) -> RmsNormResult:
    """`rms_norm` over the last axis and then `rope`, with their bits. Returns y and rstd."""
    result: RmsNormResult = call(
        "RmsNormRope",
        RmsNormResult,
        (x, gamma, cos, sin),
        out,
        epsilon=epsilon,
        rounding=rounding,
        gamma_offset=gamma_offset,
        style=style,
        rotary_dim=rotary_dim,
        rope_rounding=rope_rounding,
    )
    return result


def interleave_rope(x: Array, cos: Array, sin: Array, *, out: Array | None = None) -> Array:
    """Rotary position embedding of x [B, N, S, D], whose pairs are neighbours.

    cos and sin have x's shape, or 1 on any axis but the last. The result has the pairs' first
    members in the first half of each row, and their second members in the other.
    """
    return call("InterleaveRope", None, (x, cos, sin), out)
