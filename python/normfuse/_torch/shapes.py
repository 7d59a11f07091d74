"""The outputs' shapes and dtypes, for tracing.

The library's own inference cannot carry symbolic lengths. Its checks run when the traced call does.
"""

from typing import Any

import torch
from torch import Tensor

from normfuse._operators import Operator, Port


def empty_output(op: Operator, port: Port, arguments: dict[str, Any]) -> Tensor | None:
    if port.absent_with and arguments[port.absent_with] is not None:
        return None
    first: Tensor = arguments[op.inputs[0].name]
    return first.new_empty(_shape(op, port, arguments), dtype=_dtype(port, arguments))


def _dtype(port: Port, arguments: dict[str, Any]) -> Any:
    if port.dtype_attribute and arguments[port.dtype_attribute] is not None:
        return arguments[port.dtype_attribute]
    if (
        port.dtype_peer
        and arguments[port.dtype_peer].dtype != arguments[str(port.dtype_source)].dtype
    ):
        return torch.float32
    if port.dtype_source:
        return arguments[port.dtype_source].dtype
    (only,) = port.dtypes
    return getattr(torch, only)


def _shape(op: Operator, port: Port, arguments: dict[str, Any]) -> tuple[int, ...]:
    if port.shape_source is None:
        if port.name == "scale":
            return _of_scale(arguments[op.inputs[0].name], arguments["group"])
        return _in_format(**arguments)
    shape: tuple[int, ...] = arguments[port.shape_source].shape
    if port.shape_rule == "same_as":
        return shape
    axes = op.row_axes(arguments)
    leading = len(shape) - axes
    if port.shape_rule == "one_per_row":
        return *shape[:leading], *[1] * axes
    weights = op.weights(arguments)
    return shape[leading:] if weights is None else tuple(weights.shape)


def _of_scale(x: Tensor, group: int | None) -> tuple[int, ...]:
    return *x.shape[:-1], 1 if group is None else x.shape[-1] // group


def _in_format(
    x: Tensor, channels: int | None, c0: int | None, src: str, format: str
) -> tuple[int, ...]:
    if src == format or "ND" in (src, format):
        return x.shape
    if src == "NC1HWC0":
        if channels is None:
            raise ValueError("TransData: channels is not given, but is needed to leave NC1HWC0")
        (n, _, h, w, _), c = x.shape, channels
    else:
        n, c, h, w = x.shape if src == "NCHW" else x.permute(0, 3, 1, 2).shape
    if format != "NC1HWC0":
        return (n, c, h, w) if format == "NCHW" else (n, h, w, c)
    if c0 is None:
        c0 = 32 if x.element_size() == 1 else 16
    return n, (c + c0 - 1) // c0, h, w, c0
