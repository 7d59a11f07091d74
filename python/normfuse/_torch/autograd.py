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
            raise NotImplementedError("normfuse's kernels have no second-order gradients")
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
        ctx.attributes = {
            each.name: values.get(each.name, each.default) for each in self.gradient.attributes
        }
        if self.gradient.axes_attribute:
            ctx.attributes[self.gradient.axes_attribute] = self.op.row_axes(values)
        ctx.shapes = {name: values[name].shape for name in self.sources if values[name] is not None}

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
            if "beta" in wanted:
                arguments["gamma"] = _as_wide_as(ctx.shapes["beta"], arguments)
            skipped = sum(1 << i for i, name in enumerate(names) if name not in needed)
            found = dict(zip(names, self.run(self.gradient, arguments, skipped), strict=True))
        return {
            name: _summed_to(ctx.shapes[name], found.get(self.sources[name])) for name in wanted
        }


def _as_wide_as(beta: torch.Size, arguments: Named) -> Any:
    """dbeta has gamma's shape, so gamma must differ by row wherever beta does."""
    gamma = arguments["gamma"]
    if len(beta) == arguments["axes"]:
        return gamma
    gamma = arguments["x"].new_ones(()) if gamma is None else gamma
    return gamma.expand(torch.broadcast_shapes(gamma.shape, beta))


def _summed_to(shape: torch.Size, gradient: Tensor | None) -> Tensor | None:
    if gradient is None or gradient.shape == shape:
        return gradient
    return gradient.float().sum_to_size(shape)


class _OfRope(Gradient):
    """The kernel gives x's. Those of cos and sin, which few want, come from PyTorch's operators."""

    saved: tuple[str, ...] = ("x", "cos", "sin")

    def save(self, ctx: Any, values: Named) -> None:
        needs_x = values["cos"].requires_grad or values["sin"].requires_grad
        ctx.save_for_backward(values["x"] if needs_x else None, values["cos"], values["sin"])
        ctx.attributes = {each.name: values[each.name] for each in self.op.attributes}

    def backward(self, ctx: Any, incoming: Named, wanted: set[str]) -> Named:
        found = self.turn_back(ctx, incoming["y"], *ctx.saved_tensors)
        return {name: found[name] for name in wanted}

    def turn_back(self, ctx: Any, dy: Tensor, x: Tensor | None, cos: Tensor, sin: Tensor) -> Named:
        arguments = {"dy": dy, "cos": cos, "sin": sin, **ctx.attributes}
        found = {"x": self.run(OPERATORS["RopeGrad"], arguments, 0)[0]}
        if x is None:
            return found
        turned = ctx.attributes["rotary_dim"] or x.shape[-1]
        # The members of each pair get an axis of their own.
        axis, lengths = (-2, (2, -1)) if ctx.attributes["style"] == "half" else (-1, (-1, 2))
        dy, x = (each[..., :turned].float().unflatten(-1, lengths) for each in (dy, x))
        first, second = x.chunk(2, axis)
        for name, terms in ("cos", dy * x), ("sin", dy * torch.cat((-second, first), axis)):
            per_angle = terms.flatten(-2) if cos.shape[-1] == turned else terms.sum(axis)
            found[name] = per_angle.sum_to_size(cos.shape)
        return found


class _OfRmsNormRope(_OfRope):
    """RopeGrad and then RmsNormGrad, so it has the bits of its parts too."""

    saved = ("x", "gamma", "rstd", "cos", "sin")

    def save(self, ctx: Any, values: Named) -> None:
        if values["rstd"] is None:
            raise ValueError(f"{self.op.name}: rstd is skipped, but the gradient needs it")
        ctx.save_for_backward(*[values[name] for name in self.saved])
        ctx.mark_non_differentiable(values["rstd"])
        ctx.attributes = {each.name: values[each.name] for each in self.op.attributes}

    def backward(self, ctx: Any, incoming: Named, wanted: set[str]) -> Named:
        x, gamma, rstd, cos, sin = ctx.saved_tensors
        norm = {"x": x, "gamma": gamma, "axes": 1, "dtype": None, **ctx.attributes}
        normed = self.run(OPERATORS["RmsNorm"], norm, 0)[0] if wanted & {"cos", "sin"} else None
        found = self.turn_back(ctx, incoming["y"], normed, cos, sin)
        norm.update(dy=found["x"], rstd=rstd, dresidual=None)
        skipped = 0 if "gamma" in wanted else 0b10
        found["x"], found["gamma"] = self.run(OPERATORS["RmsNormGrad"], norm, skipped)
        return {name: found[name] for name in wanted}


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


_BY_HAND: dict[str, type[Gradient]] = {
    "Cast": _OfCast,
    "InterleaveRope": _OfInterleaveRope,
    "RmsNormRope": _OfRmsNormRope,
    "Rope": _OfRope,
    "TransData": _OfTransData,
}


def gradient_of(op: Operator, run: Run) -> Gradient:
    return _BY_HAND.get(op.name, _ByOperator if op.gradient else Gradient)(op, run)
