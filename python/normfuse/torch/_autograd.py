"""Each operator's gradient: what its forward call saves, and its backward call.

Rounding counts as the identity, as in PyTorch's own operators.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from normfuse import _operators as ops
from normfuse._functions import cast, layer_norm_grad, rms_norm_grad, trans_data
from normfuse.torch._shapes import row_axes

Values = tuple[Any, ...]


def _save_norm(ctx: Any, x: Tensor, statistics: Values, gamma: Tensor | None, axes: int) -> None:
    ctx.save_for_backward(x, *statistics, gamma)
    ctx.mark_non_differentiable(*statistics)
    # An output that nothing used then has None for a gradient, rather than zeros to be read.
    ctx.set_materialize_grads(False)
    ctx.axes = axes


def _save_rms_norm(ctx: Any, inputs: Values, output: Values) -> None:
    x, gamma, axes, _, _, ctx.gamma_offset = inputs
    _save_norm(ctx, x, output[1:], gamma, row_axes(axes, gamma))


def _save_add_rms_norm(ctx: Any, inputs: Values, output: Values) -> None:
    _, _, gamma, _, _, ctx.gamma_offset = inputs
    *_, rstd, x = output
    _save_norm(ctx, x, (rstd,), gamma, gamma.ndim)


def _save_layer_norm(ctx: Any, inputs: Values, output: Values) -> None:
    x, gamma, beta, axes, _ = inputs
    _save_norm(ctx, x, output[1:], gamma, row_axes(axes, gamma, beta))


def _save_add_layer_norm(ctx: Any, inputs: Values, output: Values) -> None:
    _, _, gamma, _, bias, _, _ = inputs
    _save_norm(ctx, output[3], output[1:3], gamma, gamma.ndim)
    ctx.bias_rank = None if bias is None else bias.ndim


def _wanted(ctx: Any, *gradients: Tensor | None) -> Values:
    """One for each argument. Autograd casts a float32 gradient to its weight's dtype."""
    padded = (*gradients, *[None] * len(ctx.needs_input_grad))
    return tuple(
        g if needed else None for needed, g in zip(ctx.needs_input_grad, padded, strict=False)
    )


def _rms_gradients(ctx: Any, dy: Tensor | None, dresidual: Tensor | None) -> Values:
    if dy is None:
        return dresidual, None
    x, rstd, gamma = ctx.saved_tensors
    return rms_norm_grad(
        dy, x, rstd, gamma, dresidual=dresidual, axes=ctx.axes, gamma_offset=ctx.gamma_offset
    )


def _layer_gradients(ctx: Any, dy: Tensor | None, dresidual: Tensor | None) -> Values:
    if dy is None:
        return dresidual, None, None
    return layer_norm_grad(dy, *ctx.saved_tensors, dresidual=dresidual, axes=ctx.axes)


def _rms_norm(ctx: Any, dy: Tensor | None, _drstd: Any) -> Values:
    return _wanted(ctx, *_rms_gradients(ctx, dy, None))


def _add_rms_norm(ctx: Any, dy: Tensor | None, _drstd: Any, dresidual: Tensor | None) -> Values:
    dx, dgamma = _rms_gradients(ctx, dy, dresidual)
    return _wanted(ctx, dx, dx, dgamma)


def _add_rms_norm_cast(ctx: Any, dy1: Tensor | None, dy2: Tensor | None, *rest: Any) -> Values:
    return _add_rms_norm(ctx, dy2 if dy1 is None else dy1 if dy2 is None else dy1 + dy2, *rest)


def _layer_norm(ctx: Any, dy: Tensor | None, *_: Any) -> Values:
    return _wanted(ctx, *_layer_gradients(ctx, dy, None))


def _add_layer_norm(
    ctx: Any, dy: Tensor | None, _dmean: Any, _drstd: Any, dresidual: Tensor | None
) -> Values:
    dx, dgamma, dbeta = _layer_gradients(ctx, dy, dresidual)
    dbias = dx
    if dx is not None and ctx.needs_input_grad[4] and ctx.bias_rank < dx.ndim:
        dbias = dx.sum(tuple(range(dx.ndim - ctx.bias_rank)), dtype=torch.float32)
    return _wanted(ctx, dx, dx, dgamma, dbeta, dbias)


def _save_cast(ctx: Any, inputs: Values, output: Tensor) -> None:
    ctx.dtype = inputs[0].dtype


def _cast(ctx: Any, dy: Tensor) -> Values:
    return _wanted(ctx, cast(dy, ctx.dtype))


def _save_trans_data(ctx: Any, inputs: Values, output: Tensor) -> None:
    x, _, _, src, dst = inputs
    channels = x.shape[3 if src == "NHWC" else 1] if dst == "NC1HWC0" != src else None
    ctx.way_back = (channels, x.shape[4] if src == "NC1HWC0" else None, dst, src)


def _trans_data(ctx: Any, dy: Tensor) -> Values:
    channels, c0, src, dst = ctx.way_back
    return _wanted(ctx, trans_data(dy, src, dst, channels=channels, c0=c0))


def _save_rope(ctx: Any, inputs: Values, output: Tensor) -> None:
    ctx.save_for_backward(*inputs)


def _rope(ctx: Any, dy: Tensor) -> Values:
    """The library has no kernel for this one. Autograd sums over the axes that were broadcast."""
    x, cos, sin = ctx.saved_tensors
    dy = dy.float()
    dx = dcos = dsin = None
    if ctx.needs_input_grad[0]:
        own_first, own_second = (dy * cos).chunk(2, -1)
        other_first, other_second = (dy * sin).chunk(2, -1)
        dx = torch.stack((own_first + other_second, own_second - other_first), -1).flatten(-2)
    first, second = x[..., 0::2], x[..., 1::2]
    if ctx.needs_input_grad[1]:
        dcos = dy * torch.cat((first, second), -1)
    if ctx.needs_input_grad[2]:
        dsin = dy * torch.cat((-second, first), -1)
    return dx, dcos, dsin


def _refuse_second_order(_ctx: Any, *_: Any) -> Values:
    raise NotImplementedError("normfuse's norms have no second-order gradients")


RULES: dict[ops.Operator, tuple[Callable[..., None] | None, Callable[..., Values]]] = {
    ops.ADD_RMS_NORM_CAST: (_save_add_rms_norm, _add_rms_norm_cast),
    ops.ADD_RMS_NORM: (_save_add_rms_norm, _add_rms_norm),
    ops.RMS_NORM: (_save_rms_norm, _rms_norm),
    ops.LAYER_NORM: (_save_layer_norm, _layer_norm),
    ops.ADD_LAYER_NORM: (_save_add_layer_norm, _add_layer_norm),
    ops.RMS_NORM_GRAD: (None, _refuse_second_order),
    ops.LAYER_NORM_GRAD: (None, _refuse_second_order),
    ops.CAST: (_save_cast, _cast),
    ops.TRANS_DATA: (_save_trans_data, _trans_data),
    ops.INTERLEAVE_ROPE: (_save_rope, _rope),
}
