"""The outputs' shapes and dtypes, for tracing.

The library's own inference cannot carry symbolic lengths. Its checks run when the traced call does.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from normfuse import _operators as ops


def row_axes(axes: int | None, *weights: Any) -> int:
    """How many trailing axes a call normalises."""
    ranks = (len(weight.shape) for weight in weights if weight is not None)
    return next(ranks, 1 if axes is None else axes)


def _like(x: Tensor, dtype: torch.dtype | None = None) -> Tensor:
    return x.new_empty(x.shape, dtype=dtype)


def _per_row(x: Tensor, axes: int) -> Tensor:
    return x.new_empty((*x.shape[: x.ndim - axes], *[1] * axes), dtype=torch.float32)


def _one_row(x: Tensor, axes: int) -> Tensor:
    return x.new_empty(x.shape[x.ndim - axes :], dtype=torch.float32)


def _add_rms_norm(x1: Tensor, _x2: Tensor, gamma: Tensor, *_: Any) -> tuple[Tensor, ...]:
    return _like(x1), _per_row(x1, gamma.ndim), _like(x1)


def _add_rms_norm_cast(x1: Tensor, *rest: Any) -> tuple[Tensor, ...]:
    return _like(x1, torch.float32), *_add_rms_norm(x1, *rest)


def _rms_norm(x: Tensor, gamma: Any, axes: int | None, *_: Any) -> tuple[Tensor, ...]:
    return _like(x), _per_row(x, row_axes(axes, gamma))


def _layer_norm(x: Tensor, gamma: Any, beta: Any, axes: int | None, *_: Any) -> tuple[Tensor, ...]:
    axes = row_axes(axes, gamma, beta)
    return _like(x), _per_row(x, axes), _per_row(x, axes)


def _add_layer_norm(x1: Tensor, _x2: Tensor, gamma: Tensor, *_: Any) -> tuple[Tensor, ...]:
    return *_layer_norm(x1, gamma, None, None), _like(x1)


def _rms_norm_grad(
    _dy: Tensor, x: Tensor, _rstd: Tensor, gamma: Any, _dresidual: Any, axes: int | None, *_: Any
) -> tuple[Tensor, ...]:
    return _like(x), _one_row(x, row_axes(axes, gamma))


def _layer_norm_grad(dy: Tensor, x: Tensor, _mean: Tensor, *rest: Any) -> tuple[Tensor, ...]:
    dx, dgamma = _rms_norm_grad(dy, x, *rest)
    return dx, dgamma, _like(dgamma)


def _trans_data(x: Tensor, channels: int | None, c0: int | None, src: str, dst: str) -> Tensor:
    if src == dst or "ND" in (src, dst):
        return _like(x)
    if src == "NC1HWC0":
        if channels is None:
            raise ValueError("TransData: channels is not given, but is needed to leave NC1HWC0")
        (n, _, h, w, _), c = x.shape, channels
    else:
        n, c, h, w = x.shape if src == "NCHW" else x.permute(0, 3, 1, 2).shape
    if dst != "NC1HWC0":
        return x.new_empty((n, c, h, w) if dst == "NCHW" else (n, h, w, c))
    if c0 is None:
        c0 = 32 if x.element_size() == 1 else 16
    return x.new_empty((n, (c + c0 - 1) // c0, h, w, c0))


RULES: dict[ops.Operator, Callable[..., Any]] = {
    ops.ADD_RMS_NORM_CAST: _add_rms_norm_cast,
    ops.ADD_RMS_NORM: _add_rms_norm,
    ops.RMS_NORM: _rms_norm,
    ops.LAYER_NORM: _layer_norm,
    ops.ADD_LAYER_NORM: _add_layer_norm,
    ops.RMS_NORM_GRAD: _rms_norm_grad,
    ops.LAYER_NORM_GRAD: _layer_norm_grad,
    ops.CAST: lambda x, dtype, *_: _like(x, dtype),
    ops.TRANS_DATA: _trans_data,
    ops.INTERLEAVE_ROPE: lambda x, *_: _like(x),
}
