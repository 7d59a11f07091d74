"""How the operators run on DTensors: each rank on its own rows."""

from functools import partial
from typing import Any

from torch.distributed.tensor import Partial, Placement, Replicate, Shard
from torch.distributed.tensor.experimental import register_sharding

from normfuse._operators import OPERATORS, Operator
from normfuse._torch.library import overload_of

Strategy = tuple[list[Placement | None], list[Placement | None]]


def _shardable_axes(op: Operator, arguments: dict[str, Any], rank: int) -> int:
    """How many leading axes can be cut without cutting a row."""
    if op.rows_input:
        return rank - op.row_axes(arguments)
    # The batch, which every format has first.
    if op.outputs[0].shape_rule == "inferred":
        return min(rank, 1)
    return rank if len(op.inputs) == 1 else rank - 1


def _strategies(op: Operator, *values: Any, skipped: int = 0) -> list[Strategy]:
    arguments = op.named(values)
    shape = values[0].shape

    def input_placement(tensor: Any, axis: int | None) -> Placement | None:
        if tensor is None:
            return None
        own = tensor.shape
        if axis is None:
            return Replicate()
        # Weights may lack the axis, and they or rope's angles may be broadcast along it.
        own_axis = axis + len(own) - len(shape)
        return Shard(own_axis) if own_axis >= 0 and own[own_axis] == shape[axis] else Replicate()

    def output_placement(index: int, axis: int | None) -> Placement | None:
        displacing = op.outputs[index].absent_with
        if skipped >> index & 1 or (displacing and arguments[displacing] is not None):
            return None
        if axis is None:
            return Replicate()
        if op.outputs[index].shape_rule != "trailing_axes":
            return Shard(axis)
        of_weights = input_placement(op.weights(arguments), axis)
        return of_weights if isinstance(of_weights, Shard) else Partial()

    return [
        (
            [output_placement(index, axis) for index in range(len(op.outputs))],
            [input_placement(tensor, axis) for tensor in values[: len(op.inputs)]]
            + [None] * (len(values) - len(op.inputs)),
        )
        for axis in (None, *range(_shardable_axes(op, arguments, len(shape))))
    ]


for _op in OPERATORS.values():
    register_sharding(overload_of(_op))(partial(_strategies, _op))
