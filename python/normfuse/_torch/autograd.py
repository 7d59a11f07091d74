"""Each operator's gradient: what its forward call saves, and its backward call.

Rounding counts as the identity, as in PyTorch's own operators.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from normfuse._operators import OPERATORS, Operator

Named = dict[str, Any]
Run = Callable[[Operator, Named, int], tuple[Any, ...]]
"""Calls an operator with those arguments, and skips the outputs whose bits are set."""


class Gradient:
    """For an operator that has none."""

    saved: tuple[str, ...] = ()
    """The inputs and outputs that `save` keeps."""

    def __init__(self, op: Operator, run: Run) -> None:
        self.op = op
        self.run = run

    def save(self, ctx: Any, values: Named) -> None:
        """`values` has the forward call's arguments and outputs."""

    def backward(self, ctx: Any, incoming: Named, wanted: set[str]) -> Named:
        """From the outputs' gradients to those of the wanted inputs.

        Autograd casts each to its input's dtype.
        """
        if any(other.gradient == self.op.name for other in OPERATORS.values()):
            raise NotImplementedError("normfuse's norms have no second-order gradients")
        raise NotImplementedError(f"{self.op.name} has no gradient")


class _ByOperator(Gradient):
    """For an operator whose description names its gradient. Their ports meet by name.

    `dy` is the gradient of the results, and `dresidual` that of an output `x`. The other inputs
    and the attributes are the forward call's. Each output is the gradient of what follows its `d`.
    """

    def __init__(self, op: Operator, run: Run) -> None:
        super().__init__(op, run)
        self.gradient = OPERATORS[str(op.gradient)]
        self.saved = tuple(
            p.name for p in self.gradient.inputs if p.name not in ("dy", "dresidual")
        )
        self.statistics = [p.name for p in op.outputs if p.shape_rule == "one_per_row"]
        self.results = [p.name for p in op.outputs if p.name not in ("x", *self.statistics)]
        own = [port.name for port in self.gradient.outputs]
        # An input with no gradient of its own is an addend of x.
        self.sources = {p.name: f"d{p.name}" if f"d{p.name}" in own else "dx" for p in op.inputs}

    def save(self, ctx: Any, values: Named) -> None:
        for port in self.op.outputs:
            if port.name in self.saved and values[port.name] is None:
                raise ValueError(
                    f"{self.op.name}: {port.name} is skipped, but the gradient needs it"
                )
        ctx.save_for_backward(*[values[name] for name in self.saved])
        ctx.mark_non_differentiable(*[values[name] for name in self.statistics])
        # An output that nothing used then has None for a gradient, rather than zeros to be read.
        ctx.set_materialize_grads(False)
        ctx.attributes = {each.name: values.get(each.name) for each in self.gradient.attributes}
        ctx.attributes[self.gradient.axes_attribute] = self.op.row_axes(values)
        ctx.ranks = {name: values[name].ndim for name in self.sources if values[name] is not None}

    def backward(self, ctx: Any, incoming: Named, wanted: set[str]) -> Named:
        dys = [incoming[name] for name in self.results if incoming[name] is not None]
        found = {"dx": incoming.get("x")}
        if dys:
            needed = {self.sources[name] for name in wanted}
            names = [port.name for port in self.gradient.outputs]
            arguments = dict(
                zip(self.saved, ctx.saved_tensors, strict=True),
                dy=sum(dys[1:], dys[0]),
                dresidual=incoming.get("x"),
                **ctx.attributes,
            )
            skipped = sum(1 << i for i, name in enumerate(names) if name not in needed)
            found = dict(zip(names, self.run(self.gradient, arguments, skipped), strict=True))
        return {name: _summed_to(ctx.ranks[name], found.get(self.sources[name])) for name in wanted}


def _summed_to(rank: int, gradient: Tensor | None) -> Tensor | None:
    if gradient is None or gradient.ndim == rank:
        return gradient
    return gradient.sum(tuple(range(gradient.ndim - rank)), dtype=torch.float32)


class _OfCast(Gradient):
    def save(self, ctx: Any, values: Named) -> None:
        ctx.way_back = {"dtype": values["x"].dtype, "mode": "none", "saturate": False}

    def backward(self, ctx: Any, incoming: Named, wanted: set[str]) -> Named:
        return {"x": self.run(self.op, {"x": incoming["y"], **ctx.way_back}, 0)[0]}


class _OfTransData(_OfCast):
    def save(self, ctx: Any, values: Named) -> None:
        shape, src, dst = values["x"].shape, values["src"], values["format"]
        ctx.way_back = {
            "channels": shape[3 if src == "NHWC" else 1] if dst == "NC1HWC0" != src else None,
            "c0": shape[4] if src == "NC1HWC0" else None,
            "src": dst,
            "format": src,
        }


class _OfInterleaveRope(Gradient):
    """The library has no kernel for this one. Autograd sums over the axes that were broadcast."""

    saved = ("x", "cos", "sin")

    def save(self, ctx: Any, values: Named) -> None:
        ctx.save_for_backward(*[values[name] for name in self.saved])

    def backward(self, ctx: Any, incoming: Named, wanted: set[str]) -> Named:
        x, cos, sin = ctx.saved_tensors
        dy = incoming["y"].float()
        found = {}
        if "x" in wanted:
            own_first, own_second = (dy * cos).chunk(2, -1)
            other_first, other_second = (dy * sin).chunk(2, -1)
            pairs = torch.stack((own_first + other_second, own_second - other_first), -1)
            found["x"] = pairs.flatten(-2)
        first, second = x[..., 0::2], x[..., 1::2]
        if "cos" in wanted:
            found["cos"] = dy * torch.cat((first, second), -1)
        if "sin" in wanted:
            found["sin"] = dy * torch.cat((-second, first), -1)
        return found


_BY_HAND = {"Cast": _OfCast, "InterleaveRope": _OfInterleaveRope, "TransData": _OfTransData}


def gradient_of(op: Operator, run: Run) -> Gradient:
    return (_ByOperator if op.gradient else _BY_HAND.get(op.name, Gradient))(op, run)
