"""The gradient kernels in PyTorch's operators, for second derivatives and for what must see them.

Each takes dy, what the kernel would, and the forward call's attributes.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor


def _activated(gate: Tensor, activation: str) -> tuple[Tensor, Tensor]:
    """And the slope."""
    if activation == "gelu":
        share = (1 + torch.erf(gate / math.sqrt(2))) / 2
        return gate * share, share + gate * torch.exp(-gate.square() / 2) / math.sqrt(2 * math.pi)
    linear, cubic = (math.sqrt(8 / math.pi), 0.044715) if activation == "gelu_tanh" else (1, 0)
    share = torch.sigmoid(linear * gate * (1 + cubic * gate * gate))
    slope = share * (1 - share) * linear * (1 + 3 * cubic * gate * gate)
    return (share, slope) if activation == "sigmoid" else (gate * share, share + gate * slope)


def _of_gated_activation(dy: Tensor, gate: Tensor, up: Tensor, activation: str, **_: Any) -> Any:
    activated, slope = _activated(gate.float(), activation)
    return dy * slope * up, dy * activated


def _of_norm(
    dy: Tensor,
    x: Tensor,
    gamma: Tensor | None,
    axes: int,
    epsilon: float,
    gamma_offset: float = 0.0,
    is_centred: bool = False,
    **_: Any,
) -> Any:
    """Also returns the normalised x."""
    row = tuple(range(-axes, 0))

    def centred(rows: Tensor) -> Tensor:
        return rows - rows.mean(row, keepdim=True) if is_centred else rows

    x, dy = centred(x.float()), dy.float()
    rstd = torch.rsqrt(x.square().mean(row, keepdim=True) + epsilon)
    normal = x * rstd
    weighed = dy if gamma is None else dy * (gamma.float() + gamma_offset)
    dx = rstd * (centred(weighed) - normal * (weighed * normal).mean(row, keepdim=True))
    shape = x.shape[-axes:] if gamma is None else gamma.shape
    return dx, (dy * normal).sum_to_size(shape), dy.sum_to_size(shape), normal


def _of_gated_norm(
    dy: Tensor, x: Tensor, gate: Tensor, gamma: Any, order: str, activation: str, **norm: Any
) -> Any:
    activated, slope = _activated(gate.float(), activation)
    if order == "before":
        inner, dgamma, _, _ = _of_norm(dy, x * activated, gamma, **norm)
        return inner * activated, inner * x * slope, dgamma
    dx, dgamma, _, normal = _of_norm(dy * activated, x, gamma, **norm)
    return dx, dy * slope * (normal if gamma is None else normal * gamma), dgamma


def _of_rope(
    dy: Tensor, cos: Tensor, sin: Tensor, style: str, rotary_dim: int | None, **_: Any
) -> Any:
    turned = rotary_dim or dy.shape[-1]
    axis, lengths = (-2, (2, -1)) if style == "half" else (-1, (-1, 2))
    cos, sin = (
        each.unflatten(-1, lengths) if each.shape[-1] == turned else each.unsqueeze(axis)
        for each in (cos, sin)
    )
    pairs = dy[..., :turned].float().unflatten(-1, lengths)
    first, second = (pairs * sin).unbind(axis)
    dx = pairs * cos + torch.stack((second, -first), axis)
    return (torch.cat((dx.flatten(-2), dy[..., turned:]), -1),)


PLAIN_GRADIENTS: dict[str, Callable[..., Any]] = {
    "GatedActivation": _of_gated_activation,
    "GatedRmsNorm": _of_gated_norm,
    "LayerNorm": partial(_of_norm, is_centred=True),
    "RmsNorm": _of_norm,
    "Rope": _of_rope,
}
