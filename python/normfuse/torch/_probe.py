"""Finding out, from numbers alone, which of the library's norms a module is."""

import copy
import inspect
import math
import warnings
from dataclasses import dataclass, replace
from typing import Any, Literal

import torch
from torch import Tensor, nn
from torch.utils._python_dispatch import _disable_current_modes

from normfuse._functions import Rounding, layer_norm, rms_norm
from normfuse._operators import SKIP

# The input's, and the weights' if there are any.
DTypes = tuple[torch.dtype, torch.dtype | None]

FLOAT_TYPES = (torch.float32, torch.float16, torch.bfloat16)
_OF_EVERY_MODULE = {*vars(nn.Module()), "_normfuse"}
_LEAST_ELEMENTS = 4096
# Two right implementations sum in other orders, which moves a few results by a step. Another
# rounding moves about a quarter of them.
_MOST_UNEQUAL = 0.02


class MismatchError(Exception):
    """Says why a module is none of the library's norms."""


@dataclass(frozen=True)
class Formula:
    """One of the library's norms, and the dtypes in which a module is that norm.

    Pickles of version 0.1.0 name this class and its fields.
    """

    shape: tuple[int, ...]
    parameters: tuple[str, ...]
    is_centred: bool
    epsilon: float
    gamma_offset: float
    rounding: Rounding = "unfused"
    dtypes: tuple[DTypes, ...] = ()

    def settings(self) -> str:
        rms = f", rounding={self.rounding}, gamma_offset={self.gamma_offset:g}"
        return f"eps={self.epsilon:g}{'' if self.is_centred else rms}"

    def attributes(self) -> dict[str, Any]:
        rms = {"rounding": self.rounding, "gamma_offset": self.gamma_offset}
        return {
            "axes": len(self.shape),
            "epsilon": self.epsilon,
            **({} if self.is_centred else rms),
        }

    def __call__(
        self, x: Tensor, weight: Tensor | None = None, bias: Tensor | None = None
    ) -> Tensor:
        y: Tensor = (
            layer_norm(x, weight, bias, out=(None, SKIP, SKIP), **self.attributes())
            if self.is_centred
            else rms_norm(x, weight, out=(None, SKIP), **self.attributes())
        ).y
        return y


# Of the result, for an input whose axes are permuted. None is for anything else.
Layout = Literal["dense", "as the input"] | None


@dataclass(frozen=True)
class Findings:
    formula: Formula
    layout: Layout
    reads: set[str]
    """The attributes that the module read, other than the formula's parameters."""


def row_shape(module: nn.Module) -> tuple[int, ...] | None:
    """What it would normalise, if it is worth a probe. A class's name serves only the report."""
    parameters = dict(module.named_parameters(recurse=False))
    weight = parameters.get("weight")
    declared = getattr(module, "normalized_shape", None)
    if next(module.children(), None) is None and next(module.buffers(), None) is None:
        if not parameters and isinstance(declared, tuple) and declared:
            return declared
        if (
            weight is not None
            and not nn.parameter.is_lazy(weight)
            and (weight.ndim == 1 or declared == weight.shape)
            and all(
                name in ("weight", "bias") and p.shape == weight.shape
                for name, p in parameters.items()
            )
        ):
            return tuple(weight.shape)
    if "norm" in type(module).__name__.lower():
        raise MismatchError("it does not have just a weight and a bias, or else a normalized_shape")
    return None


def identify(
    module: nn.Module, cls: type, shape: tuple[int, ...], *, has_weights: bool
) -> Findings:
    """Raises MismatchError. The module, its parameters and the random state stay as they are."""
    with (
        _disable_current_modes(),
        torch.inference_mode(False),
        torch.no_grad(),
        torch.random.fork_rng(devices=[]),
        torch.autocast("cpu", enabled=False),
        torch.device("cpu"),
        warnings.catch_warnings(),
    ):
        # They would be about the probes, and a filter that raises them would change the verdict.
        warnings.simplefilter("ignore")
        try:
            return _Prober(module, cls, shape, has_weights).identify()
        except (ArithmeticError, IndexError, RuntimeError, ValueError) as error:
            raise MismatchError(f"probing it raises {type(error).__name__}") from error


class _Prober:
    def __init__(
        self, module: nn.Module, cls: Any, shape: tuple[int, ...], has_weights: bool
    ) -> None:
        def note(instance: Any, name: str) -> Any:
            reads.add(name)
            return cls.__getattribute__(instance, name)

        reads: set[str] = set()
        self.reads = reads
        self.noting_class = type(cls.__name__, (cls,), {"__getattribute__": note})
        self.class_names = set(vars(self.noting_class))
        self.has_weights = has_weights
        self.module = module
        self.shape = shape
        self.names = [
            name for name in ("weight", "bias") if module._parameters.get(name) is not None
        ]
        self.generator = torch.Generator().manual_seed(0)

    def identify(self) -> Findings:
        estimate = self.estimate()
        roundings: list[Rounding] = ["unfused"] if estimate.is_centred else ["unfused", "llama"]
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
        layout = self.layout(now)
        unpinned = {"forward", "__class__", "__dict__", *self.names, *_OF_EVERY_MODULE}
        return Findings(replace(best, dtypes=dtypes), layout, self.reads - unpinned)

    def all_dtypes(self) -> list[DTypes]:
        if not self.names:
            return [(dtype, None) for dtype in FLOAT_TYPES]
        mixed: list[DTypes] = [(dtype, torch.float32) for dtype in FLOAT_TYPES[1:]]
        return [*zip(FLOAT_TYPES, FLOAT_TYPES, strict=True), *mixed]

    def run(self, x: Tensor, weights: list[Tensor], *, training: bool = False) -> Tensor:
        own = {k: _copied(v) for k, v in vars(self.module).items() if k not in _OF_EVERY_MODULE}
        before = {name: [value, *_contents(value)] for name, value in own.items()}
        parameters = {**self.module._parameters, **dict(zip(self.names, weights, strict=True))}
        state = {**vars(self.module), **own, "training": training, "_parameters": parameters}
        stand_in: Any = object.__new__(self.noting_class)
        vars(stand_in).update(state)
        given = x.clone()
        try:
            y = type(stand_in).forward(stand_in, given)
        except Exception as error:
            raise MismatchError(
                f"it raises {type(error).__name__} for a probe of shape {list(x.shape)}"
            ) from error
        if not isinstance(y, Tensor) or y.shape != x.shape:
            raise MismatchError("it does not return one tensor of its input's shape")
        if not torch.allclose(given, x, rtol=0, atol=0, equal_nan=True):
            raise MismatchError("it writes to its input")
        if x.is_contiguous() and not y.is_contiguous():
            raise MismatchError("its result is not contiguous")
        if added := vars(self.noting_class).keys() - self.class_names:
            raise MismatchError(f"it changes its class's {min(added)}")
        for name in vars(stand_in).keys() - _OF_EVERY_MODULE:
            value = vars(stand_in)[name]
            if [*map(id, [value, *_contents(value)])] != [*map(id, before.get(name, []))]:
                raise MismatchError(f"it changes its {name}")
        return y

    def estimate(self) -> Formula:
        """With gamma g and rows of +a and -a, the result is `(g + offset) * a / sqrt(a² + eps)`."""

        def response(row: Tensor, gamma: float) -> float:
            weights = [
                torch.full(self.shape, gamma if name == "weight" else 0.0, dtype=torch.float32)
                for name in self.names
            ]
            return float(self.run(torch.stack([row.reshape(self.shape)] * 2), weights).flatten()[0])

        count = math.prod(self.shape)
        ones = torch.ones(count, dtype=torch.float32)
        signs = ones.clone()
        signs[1::2] = -1
        signs[count // 2 * 2 :] = 0
        large, tiny = 2.0**20, 2.0**-60
        at_one = response(signs * large, 1)
        slope = at_one - response(signs * large, 0) if self.names else at_one
        small = response(signs * tiny, 1)
        if not (slope > 0 and at_one * small > 0):
            raise MismatchError("it does not normalise its last axes")
        epsilon = (tiny * at_one / small) ** 2 / slope**2
        return Formula(
            self.shape,
            tuple(self.names),
            is_centred=abs(response(ones, 1)) < 0.5 * abs(at_one),
            epsilon=self.tidy(epsilon),
            gamma_offset=round(at_one / slope - 1, 4) + 0.0,
        )

    def tidy(self, epsilon: float) -> float:
        """The estimate is good to float32. The exact number is usually an attribute."""
        known = [value for value in vars(self.module).values() if isinstance(value, float)]
        for value in (*known, torch.finfo(torch.float32).eps):
            if math.isclose(value, epsilon, rel_tol=1e-5):
                return value
        return float(f"{epsilon:.5g}") if epsilon > 1e-33 else 0.0

    def random(self, shape: tuple[int, ...]) -> Tensor:
        return torch.randn(shape, generator=self.generator, dtype=torch.float32)

    def sample(self, leading: tuple[int, ...], dtypes: DTypes) -> tuple[Tensor, list[Tensor]]:
        """Rows with means, from so small that epsilon rules to so large that a clamp would show."""
        rows = 2 * max(3, _LEAST_ELEMENTS // math.prod(self.shape))
        scales = torch.logspace(-3.5, 3.5, rows, dtype=torch.float32).reshape(
            -1, *[1] * len(self.shape)
        )
        x = ((self.random((rows, *self.shape)) + 0.25) * scales).reshape(*leading, *self.shape)
        return x.to(dtypes[0]), [self.random(self.shape).to(dtypes[1]) for _ in self.names]

    def edges(self, epsilon: float, dtypes: DTypes) -> tuple[Tensor, list[Tensor]]:
        """Rows of zeros, with an outlier, with a NaN and near epsilon, with its own weights."""
        x, weights = self.sample((-1,), (torch.float32, torch.float32))
        rows = x.view(len(x), -1)
        rows[:2] = 0
        rows[1, 0] = 50
        rows[2, -1] = math.nan
        rows[3] = self.random(self.shape).flatten() * math.sqrt(epsilon)
        if self.has_weights:
            weights = [getattr(self.module, name).detach() for name in self.names]
        return x.to(dtypes[0]), [weight.to(dtypes[1], copy=True) for weight in weights]

    def layout(self, dtypes: DTypes) -> Layout:
        weights = [self.random(self.shape).to(dtypes[1]) for _ in self.names]
        is_dense = is_as_input = True
        for leading in (2,), (2, 3), (2, 3, 2):
            rows = self.random((*leading, *self.shape)).to(dtypes[0])
            # A transpose, channels-last, and the view of an image that ConvNeXt normalises.
            for source, place in (1, 0), (1, -1), (-1, 1):
                x = rows.movedim(source, place).contiguous().movedim(place, source)
                try:
                    y = self.run(x, weights)
                except MismatchError:
                    return None
                is_dense &= y.is_contiguous()
                is_as_input &= y.stride() == x.stride()
        return "dense" if is_dense else "as the input" if is_as_input else None

    def compare(self, formula: Formula, dtypes: DTypes) -> str:
        """Why the module is not that formula in these dtypes, or nothing if it is."""
        if (formula.is_centred and formula.gamma_offset) or (
            not formula.is_centred and "bias" in self.names
        ):
            return "it is a norm that the library lacks"
        # Several ranks, since a norm over another axis is the same on a matrix.
        probes = [
            (*self.sample((-1,), dtypes), False, False),
            (*self.sample((2, -1), dtypes), True, False),
            (*self.sample((2, 1, -1), dtypes), False, True),
            (*self.edges(formula.epsilon, dtypes), False, False),
            (*self.sample((-1,), dtypes), True, True),
        ]
        for x, weights, training, autocast in probes:
            try:
                with torch.autocast("cpu", enabled=autocast):
                    theirs = self.run(x, weights, training=training)
            except MismatchError as error:
                return str(error)
            if theirs.dtype != x.dtype:
                return f"it returns {theirs.dtype} for {x.dtype}" + " under autocast" * autocast
            if not _agree(formula(x, *weights), theirs, weights):
                return f"its {x.dtype} results match no formula and rounding of the library's"
        return ""

    def compare_gradients(self, formula: Formula, *, training: bool) -> None:
        x, weights = self.sample((-1,), (torch.float32, torch.float32))
        dy = self.random(tuple(x.shape))
        with torch.enable_grad():
            leaves = [tensor.requires_grad_() for tensor in (x, *weights)]
            wanted = formula(*leaves)
            ours = torch.autograd.grad(wanted, leaves, dy)
            y = self.run(x, weights, training=training)
            theirs = (
                torch.autograd.grad(y, leaves, dy, materialize_grads=True)
                if y.requires_grad
                else ()
            )
        if (
            not theirs
            or not _agree(wanted, y, weights)
            or any((a - b).norm() > 1e-3 * a.norm() for a, b in zip(ours, theirs, strict=True))
        ):
            raise MismatchError("its gradients are not those of a norm")


def _is_record(value: Any) -> bool:
    return hasattr(value, "__dict__") and not (callable(value) or inspect.ismodule(value))


def _copied(value: Any) -> Any:
    """One level deep, so that a probe leaves no trace in the module."""
    if isinstance(value, Tensor):
        return value.detach().clone()
    try:
        return (
            copy.copy(value) if isinstance(value, list | dict | set) or _is_record(value) else value
        )
    except TypeError:  # Such as an open file.
        return value


def _contents(value: Any) -> list[Any]:
    if isinstance(value, Tensor):
        return [value._version]
    if isinstance(value, list | dict | set):
        return list(value.values() if isinstance(value, dict) else value)
    return list(vars(value).values()) if _is_record(value) else []


def _agree(ours: Tensor, theirs: Tensor, weights: list[Tensor]) -> bool:
    rtol = max(2 * torch.finfo(ours.dtype).eps, 1e-5)
    atol = 2e-5 * max([1.0, *(weight.abs().max().item() for weight in weights)])
    if not torch.allclose(ours.float(), theirs.float(), rtol, atol, equal_nan=True):
        return False
    is_unequal = (ours != theirs) & ~ours.isnan()
    return ours.dtype == torch.float32 or is_unequal.float().mean().item() <= _MOST_UNEQUAL
