"""How the operators run on DTensors: each rank on its own rows."""

from functools import partial
from typing import Any

import torch
from torch.distributed.tensor import Partial, Placement, Replicate, Shard
from torch.distributed.tensor.experimental import register_sharding

from normfuse import _operators as ops
from normfuse.torch._shapes import row_axes

Strategy = tuple[list[Placement], list[Placement | None]]


def _shardable_axes(op: ops.Operator, arguments: dict[str, Any]) -> int:
    """How many leading axes can be cut without cutting a row."""
    rank = len(next(iter(arguments.values())).shape)
    if op is ops.CAST:
        return rank
    if op is ops.TRANS_DATA:
        return min(rank, 1)
    return rank - row_axes(
        arguments.get("axes?"), *map(arguments.get, ("gamma", "gamma?", "beta?"))
    )


def _strategies(op: ops.Operator, *values: Any) -> list[Strategy]:
    arguments = dict(zip(op.inputs + op.attributes, values, strict=True))
    shape = values[0].shape

    def input_placement(name: str, axis: int | None) -> Placement | None:
        if name not in op.inputs or arguments[name] is None:
            return None
        own = arguments[name].shape
        # Weights lack the axis, and rope's angles may be broadcast along it.
        has_axis = axis is not None and len(own) == len(shape) and own[axis] == shape[axis]
        return Shard(axis) if axis is not None and has_axis else Replicate()

    def output_placement(name: str, axis: int | None) -> Placement:
        if axis is None:
            return Replicate()
        return Partial() if name in ("dgamma", "dbeta") else Shard(axis)

    return [
        (
            [output_placement(name, axis) for name in op.outputs],
            [input_placement(name, axis) for name in arguments],
        )
        for axis in (None, *range(_shardable_axes(op, arguments)))
    ]


for _op in ops.ALL:
    register_sharding(getattr(torch.ops.normfuse, _op.function).default)(partial(_strategies, _op))
