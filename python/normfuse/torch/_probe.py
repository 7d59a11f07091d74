"""Finding out, from numbers alone, which of the library's norms a module is."""

import inspect
import math
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor, nn

from normfuse._functions import Rounding, layer_norm, rms_norm
from normfuse._gates import Activation, GateOrder, gated_rms_norm
from normfuse._operators import SKIP
from normfuse.torch._purity import is_pure
from normfuse.torch._trial import (
    FLOAT_TYPES,
    Layout,
    MismatchError,
    ModuleTrial,
    agree,
    gradients_agree,
    layout_of,
    probing,
)

# The input's, and the weights' if there are any. A gate may have either.
DTypes = tuple[torch.dtype, torch.dtype | None]

_LEAST_ELEMENTS = 4096
# For a module that takes any.
_WIDTHS = (192, 20000, 50)
# There silu is the identity, and sigmoid is 1.
_OPEN_GATE = 32.0


@dataclass(frozen=True)
class Formula:
    """One of the library's norms, and the dtypes in which a module is that norm.

    Pickles of version 0.1.0 name this class and its first seven fields.
    """

    shape: tuple[int, ...]
    """The weights', and so x's last axes. Empty for a module that takes any width."""
    parameters: tuple[str, ...]
    is_centred: bool
    epsilon: float
    gamma_offset: float
    rounding: Rounding = "unfused"
    dtypes: tuple[DTypes, ...] = ()
    group: int | None = None
    """How many columns of the last axis are normalised together, if that is not all of `shape`."""
    order: GateOrder | None = None
    """None if there is no gate."""
    activation: Activation = "silu"

    def operator(self) -> str:
        return "GatedRmsNorm" if self.order else "LayerNorm" if self.is_centred else "RmsNorm"

    def settings(self) -> str:
        shown = {"eps": self.epsilon, **self.attributes(), "group": self.group}
        del shown["axes"], shown["epsilon"]
        if self.is_centred and not self.gamma_offset:
            del shown["gamma_offset"]
        return ", ".join(
            f"{name}={value:g}" if isinstance(value, float) else f"{name}={value}"
            for name, value in shown.items()
            if value is not None
        )

    def attributes(self) -> dict[str, Any]:
        axes = 1 if self.group else max(len(self.shape), 1)
        found: dict[str, Any] = {"axes": axes, "epsilon": self.epsilon}
        if not self.is_centred:
            found["rounding"] = self.rounding
        if self.order:
            return {**found, "order": self.order, "activation": self.activation}
        return {**found, "gamma_offset": self.gamma_offset}

    def cuts_last_axis(self) -> bool:
        return self.group is not None and self.group != self.shape[-1]

    def __call__(self, x: Tensor, *others: Tensor) -> Tensor:
        """`others` are the gate, if there is one, and the parameters."""
        inputs = [x, *others]
        if self.cuts_last_axis():
            inputs = [each.unflatten(-1, (-1, self.group)) for each in inputs]
        norm: Any = gated_rms_norm if self.order else layer_norm if self.is_centred else rms_norm
        out = (None, SKIP, SKIP) if self.is_centred else (None, SKIP)
        y: Tensor = norm(*inputs, out=out, **self.attributes()).y
        return y.view(x.shape)


@dataclass(frozen=True)
class Findings:
    formula: Formula
    layout: Layout
    reads: set[str]
    """The attributes that the module read, other than the formula's parameters."""


def is_named_like_a_norm(module: nn.Module) -> bool:
    """A class's name serves only the report."""
    return "norm" in type(module).__name__.lower()


def row_shape(module: nn.Module) -> tuple[int, ...] | None:
    """What it would normalise, if it is worth a probe. Empty if nothing says how wide that is."""
    parameters = dict(module.named_parameters(recurse=False))
    weight = parameters.get("weight")
    declared = getattr(module, "normalized_shape", None)
    if next(module.children(), None) is None:
        has_buffers = next(module.buffers(), None) is not None
        if not parameters and isinstance(declared, tuple) and declared and not has_buffers:
            return declared
        if (
            weight is not None
            and not has_buffers
            and not nn.parameter.is_lazy(weight)
            and all(
                name in ("weight", "bias") and p.shape == weight.shape
                for name, p in parameters.items()
            )
        ):
            if weight.ndim == 1 or declared == weight.shape:
                return tuple(weight.shape)
            if weight.ndim == 2 and _may_be_a_norm(module):
                return tuple(weight.shape)
        if not parameters and _may_be_a_norm(module):
            return ()
    if is_named_like_a_norm(module):
        raise MismatchError("it does not have just a weight and a bias, or is not plain arithmetic")
    return None


def _may_be_a_norm(module: nn.Module) -> bool:
    """For one that has no norm's looks, and so may be anything. It has to take a root."""
    roots = {"rsqrt", "sqrt", "pow", "norm", "vector_norm", "std", "rms_norm", "layer_norm"}
    return is_pure(inspect.unwrap(type(module).forward), type(module), must_name_one_of=roots)


def identify(
    module: nn.Module, cls: type, shape: tuple[int, ...], *, has_weights: bool
) -> Findings:
    """Raises MismatchError. The module, its parameters and the random state stay as they are."""
    with probing():
        return _Prober(module, cls, shape, has_weights).identify()


class _Prober:
    def __init__(
        self, module: nn.Module, cls: Any, shape: tuple[int, ...], has_weights: bool
    ) -> None:
        self.trial = ModuleTrial(module, cls)
        self.has_weights = has_weights
        self.module = module
        self.takes_any_width = not shape
        self.shape = shape or _WIDTHS[:1]
        self.names = [
            name for name in ("weight", "bias") if module._parameters.get(name) is not None
        ]
        self.gates = len(inspect.signature(cls.forward).parameters) - 2
        self.generator = torch.Generator().manual_seed(0)

    def identify(self) -> Findings:
        estimate = self.estimate()
        roundings: list[Rounding] = ["unfused"] if estimate.is_centred else ["unfused", "llama"]
        if self.gates:
            roundings.append("once")
        candidates = [replace(estimate, rounding=rounding) for rounding in roundings]
        reasons = {
            formula: {dtypes: self.compare(formula, dtypes) for dtypes in self.all_dtypes()}
            for formula in candidates
        }
        own = self.module._parameters["weight"].dtype if self.names else torch.float32  # type: ignore[union-attr]
        own = own if own in FLOAT_TYPES else torch.float32
        now = (own, own if self.names else None)
        best = min(
            candidates, key=lambda f: (bool(reasons[f][now]), sum(map(bool, reasons[f].values())))
        )
        if reasons[best][now]:
            raise MismatchError(reasons[best][now])
        for training in False, True:
            self.compare_gradients(best, training=training)
        dtypes = tuple(each for each, reason in reasons[best].items() if not reason)
        if self.takes_any_width:
            for width in _WIDTHS[1:]:
                self.shape = (width,)
                if best.group or self.compare(best, now):
                    raise MismatchError("it is a norm only at some widths")
            best = replace(best, shape=())
        reads = self.trial.reads() - set(self.names)
        return Findings(replace(best, dtypes=dtypes), self.layout(now), reads)

    def all_dtypes(self) -> list[DTypes]:
        if not self.names:
            return [(dtype, None) for dtype in FLOAT_TYPES]
        mixed: list[DTypes] = [(dtype, torch.float32) for dtype in FLOAT_TYPES[1:]]
        if self.gates:
            mixed += [(torch.float32, dtype) for dtype in FLOAT_TYPES[1:]]
        return [*zip(FLOAT_TYPES, FLOAT_TYPES, strict=True), *mixed]

    def run(self, *inputs: Tensor, training: bool = False) -> Tensor:
        """The inputs are those of a Formula."""
        weights = dict(zip(self.names, inputs[1 + self.gates :], strict=True))
        return self.trial.run(inputs[: 1 + self.gates], weights, training=training)

    def respond(self, row: Tensor, gamma: float, gate: float = _OPEN_GATE) -> Tensor:
        x = torch.stack([row.reshape(self.shape)] * 2)
        weights = [
            torch.full(self.shape, gamma if name == "weight" else 0.0, dtype=torch.float32)
            for name in self.names
        ]
        return self.run(x, *[torch.full_like(x, gate)] * self.gates, *weights)[0].flatten()

    def estimate(self) -> Formula:
        """With gamma g and rows of +a and -a, the result is `(g + offset) * a / sqrt(a² + eps)`."""

        def response(row: Tensor, gamma: float, gate: float = _OPEN_GATE) -> float:
            return float(self.respond(row, gamma, gate)[0])

        count = math.prod(self.shape)
        ones = torch.ones(count, dtype=torch.float32)
        large, tiny = 2.0**20, 2.0**-60
        group = self.find_group(count)
        signs = torch.ones(group, dtype=torch.float32)
        signs[1::2] = -1
        signs[group // 2 * 2 :] = 0
        signs = signs.repeat(count // group)
        at_one = response(signs * large, 1)
        slope = at_one - response(signs * large, 0) if self.names else at_one
        small = response(signs * tiny, 1)
        if not (slope > 0 and at_one * small > 0):
            raise MismatchError("it does not normalise its last axes")
        epsilon = (tiny * at_one / small) ** 2 / slope**2
        formula = Formula(
            self.shape,
            tuple(self.names),
            is_centred=abs(response(ones, 1)) < 0.5 * abs(at_one),
            epsilon=self.tidy(epsilon),
            gamma_offset=round(at_one / slope - 1, 4) + 0.0,
            group=None if group == count else group,
        )
        if not self.gates:
            return formula
        # Before the norm an even gate cancels, but where epsilon rules it does not.
        is_after = abs(response(signs * large, 1, 1) / at_one - 1) > 0.01
        is_sigmoid = abs(response(signs * tiny, 1, 2 * _OPEN_GATE) / small - 1) < 0.01
        return replace(
            formula,
            epsilon=self.tidy(epsilon if is_sigmoid else epsilon * _OPEN_GATE**2),
            order="after" if is_after else "before",
            activation="sigmoid" if is_sigmoid else "silu",
        )

    def find_group(self, count: int) -> int:
        """How many elements feel a change of the first."""
        row = self.random((count,))
        before = self.respond(row, 1)
        row[0] = 1000
        changed = (self.respond(row, 1) != before).nonzero()
        group = int(changed.max()) + 1 if len(changed) else count
        is_regular = group > 1 and (
            count % group == 0 if len(self.shape) == 1 else group == self.shape[-1]
        )
        return group if is_regular else count

    def tidy(self, epsilon: float) -> float:
        """The estimate is good to float32. The exact number is usually an attribute."""
        known = [value for value in vars(self.module).values() if isinstance(value, float)]
        for value in (*known, torch.finfo(torch.float32).eps):
            if math.isclose(value, epsilon, rel_tol=1e-5):
                return value
        return float(f"{epsilon:.5g}") if epsilon > 1e-33 else 0.0

    def random(self, shape: tuple[int, ...]) -> Tensor:
        return torch.randn(shape, generator=self.generator, dtype=torch.float32)

    def sample(self, leading: tuple[int, ...], dtypes: DTypes) -> list[Tensor]:
        """Rows with means, from so small that epsilon rules to so large that a clamp would show."""
        rows = 2 * max(3, _LEAST_ELEMENTS // math.prod(self.shape))
        scales = torch.logspace(-3.5, 3.5, rows, dtype=torch.float32).reshape(
            -1, *[1] * len(self.shape)
        )
        x = ((self.random((rows, *self.shape)) + 0.25) * scales).reshape(*leading, *self.shape)
        gates = [
            (2 * self.random(x.shape)).to(dtypes[len(leading) % 2] or dtypes[0])
            for _ in range(self.gates)
        ]
        return [
            x.to(dtypes[0]),
            *gates,
            *(self.random(self.shape).to(dtypes[1]) for _ in self.names),
        ]

    def edges(self, epsilon: float, dtypes: DTypes) -> list[Tensor]:
        """Rows of zeros, with an outlier, with a NaN and near epsilon, with its own weights."""
        x, *others = self.sample((-1,), (torch.float32, torch.float32))
        rows = x.view(len(x), -1)
        rows[:2] = 0
        rows[1, 0] = 50
        rows[2, -1] = math.nan
        rows[3] = self.random(self.shape).flatten() * math.sqrt(epsilon)
        gates, weights = others[: self.gates], others[self.gates :]
        if self.has_weights:
            weights = [getattr(self.module, name).detach() for name in self.names]
        return [
            *(each.to(dtypes[0]) for each in (x, *gates)),
            *(weight.to(dtypes[1], copy=True) for weight in weights),
        ]

    def layout(self, dtypes: DTypes) -> Layout:
        weights = [self.random(self.shape).to(dtypes[1]) for _ in self.names]
        pairs = []
        for leading in (2,), (2, 3), (2, 3, 2):
            rows = self.random((*leading, *self.shape)).to(dtypes[0])
            # A transpose, channels-last, and the view of an image that ConvNeXt normalises.
            for source, place in (1, 0), (1, -1), (-1, 1):
                x = rows.movedim(source, place).contiguous().movedim(place, source)
                try:
                    pairs.append((x, self.run(x, *[rows] * self.gates, *weights)))
                except MismatchError:
                    return "unknown"
        return layout_of(pairs)

    def compare(self, formula: Formula, dtypes: DTypes) -> str:
        """Why the module is not that formula in these dtypes, or nothing if it is."""
        if (self.gates and (formula.is_centred or formula.gamma_offset)) or (
            not formula.is_centred and "bias" in self.names
        ):
            return "it is a norm that the library lacks"
        # Several ranks, since a norm over another axis is the same on a matrix. Gated norms are
        # apt to take no more than three axes.
        probes = [
            (self.sample((-1,), dtypes), False, False),
            (self.sample((2, -1), dtypes), True, False),
            (self.sample((2, -1) if self.gates else (2, 1, -1), dtypes), False, True),
            (self.edges(formula.epsilon, dtypes), False, False),
            (self.sample((-1,), dtypes), True, True),
        ]
        for inputs, training, autocast in probes:
            try:
                with torch.autocast("cpu", enabled=autocast):
                    theirs = self.run(*inputs, training=training)
            except MismatchError as error:
                return str(error)
            if theirs.dtype != dtypes[0]:
                return f"it returns {theirs.dtype} for {dtypes[0]}" + " under autocast" * autocast
            scale = max([1.0, *(each.abs().max().item() for each in inputs[1:])])
            if not agree(formula(*inputs), theirs, scale):
                return f"its {dtypes[0]} results match no formula and rounding of the library's"
        return ""

    def compare_gradients(self, formula: Formula, *, training: bool) -> None:
        inputs = self.sample((-1,), (torch.float32, torch.float32))
        if not gradients_agree(
            formula, lambda *leaves: self.run(*leaves, training=training), inputs
        ):
            raise MismatchError("its gradients are not those of a norm")
