"""A call of a rotation in a module's method, run by the kernel."""

from functools import cache
from typing import Any

import torch
from torch.compiler import is_dynamo_compiling

from normfuse._rotations import RopeStyle
from normfuse.torch._callees import function_behind
from normfuse.torch._candidates import Candidate
from normfuse.torch._fused_call import FusedCall
from normfuse.torch._kernel import Kernel, is_ordinary
from normfuse.torch._patch_report import CallCounts, name_dtypes
from normfuse.torch._rotation_probe import Rotation, identify_rotation
from normfuse.torch._trial import FLOAT_TYPES, Layout


class Turning:
    """What the probe found of a function. Raises MismatchError."""

    def __init__(self, callee: Any, candidate: Candidate) -> None:
        function, self.guard = function_behind(callee)
        self.rotation = rotation = identify_rotation(function, candidate)
        self.variables: tuple[Any, ...] = tuple(candidate.variables())
        self.table_count = rotation.table_count()
        self.axes = {(rank, table_rank): axis for rank, table_rank, axis in rotation.placings}
        self.ways = {
            (dtype, torch.complex64 if rotation.tables == "complex" else of_tables): (
                way,
                _kernel(rotation.style, way == "once", rotation.layout, None),
            )
            for dtype, of_tables, way in rotation.arithmetic
        }
        self.shortcut = _shortcut(rotation, self.variables)

    def __str__(self) -> str:
        dtypes = name_dtypes([each[:2] for each in self.rotation.arithmetic], "tables")
        return f"rope(style={self.rotation.style}) for {dtypes}"

    def site(self, counts: CallCounts, devices: int) -> "RotationSite":
        return RotationSite(self, counts, devices)


def _shortcut(rotation: Rotation, variables: tuple[Any, ...]) -> Any:
    """The usual call in inference, as one native function and its second argument; or None."""
    if (
        variables != tuple(range(len(variables)))
        or rotation.tables != "cos, sin"
        or rotation.angles == "per pair, in the first half"
        or rotation.is_backwards
        or rotation.sorts_pairs
    ):
        return None
    usual = "once" if rotation.arithmetic[-1][2] == "once" else "unfused"
    dtypes = [
        (x, table, table)
        for x, table, way in rotation.arithmetic
        if way == usual or x == torch.float32
    ]
    kernel = Kernel(
        "Rope", {"style": rotation.style, "rounding": usual}, "xaa", (), dtypes, rotation.layout
    )
    rank, table_rank, axis = rotation.placings[0]
    return kernel.native.turn_each, (
        rank,
        table_rank,
        -1 if axis is None else axis,
        1 + (rotation.angles == "per pair"),
    )


@cache
def _kernel(style: RopeStyle, rounds_once: bool, layout: Layout, turned: int | None) -> Kernel:
    attributes = {
        "style": style,
        "rounding": "once" if rounds_once else "unfused",
        "rotary_dim": turned,
    }
    dtypes = [(x, table, table) for x in FLOAT_TYPES for table in (x, torch.float32)]
    return Kernel("Rope", attributes, "xaa", (), dtypes, layout)


class RotationSite(FusedCall):
    __slots__ = ("found",)

    def __init__(self, found: Turning, counts: CallCounts, devices: int) -> None:
        super().__init__(counts, devices)
        self.found = found

    def start(self, callee: Any, /, *arguments: Any, **keywords: Any) -> Any:
        found = self.found
        if reason := self.settle(found.guard.objection(callee)):
            self.decline(reason)
            return callee(*arguments, **keywords)
        if not is_dynamo_compiling() and found.shortcut:
            turn_each, placing = found.shortcut
            count = len(found.variables)
            if (ys := turn_each(arguments[:count], placing, self.devices)) is not None:
                self.counts.fused += count - 2
                return ys
        ys = self._turn(
            [arguments[key] if type(key) is int else keywords[key] for key in found.variables]
        )
        return callee(*arguments, **keywords) if ys is None else ys

    def _turn(self, tensors: list[Any]) -> Any:
        found = self.found
        rotation = found.rotation
        # Before any view is made, which a tracer would record.
        if self.is_traced():
            return self.decline("a tracer or a mode is active")
        for each in tensors:
            if not is_ordinary(each, self.devices):
                return self.decline(
                    "an argument is not an ordinary tensor on a device that it serves"
                )
        xs, tables = tensors[: -found.table_count], tensors[-found.table_count :]
        table, other = tables[0], tables[-1]
        ranks = xs[0].ndim, table.ndim
        way = found.ways.get((xs[0].dtype, table.dtype))
        if way is None or any(x.dtype != xs[0].dtype for x in xs):
            return self.decline("it is not the library's formula in these dtypes")
        if ranks not in found.axes or table.shape != other.shape:
            return self.decline("its shapes are not those that were probed")
        if (table.requires_grad or other.requires_grad) and torch.is_grad_enabled():
            return self.decline("its angles need a gradient")
        cos, sin, turned = rotation.cos_and_sin(tables, found.axes[ranks])
        ys = []
        for x in xs:
            y = self._turn_one(x, cos, sin, turned, way) if x.ndim == ranks[0] else None
            if y is None:
                return None
            ys.append(y)
        return ys[0] if len(ys) == 1 else tuple(ys)

    def _turn_one(self, x: Any, cos: Any, sin: Any, turned: int, way: tuple[Any, Kernel]) -> Any:
        rotation = self.found.rotation
        arithmetic, kernel = way
        width = x.shape[-1]
        if turned % 2 or not (turned == width or (rotation.is_partial and 0 < turned < width)):
            return self.decline("its shapes are not those that were probed")
        inputs = rotation.prepared(x, arithmetic), cos, sin
        if turned == width:
            return self.run(kernel, inputs)
        if is_dynamo_compiling():
            return kernel.trace(inputs, self.devices, rotary_dim=turned)
        return self.run(
            _kernel(rotation.style, arithmetic == "once", rotation.layout, turned), inputs
        )
