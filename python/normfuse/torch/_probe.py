"""Finding out, from numbers alone, which of the library's norms a module is."""

import copy
import math
import warnings
from dataclasses import dataclass, replace

import torch
from torch import Tensor, nn

from normfuse._functions import Rounding, layer_norm, rms_norm

# The input's, and the weights' if there are any.
DTypes = tuple[torch.dtype, torch.dtype | None]

FLOAT_TYPES = (torch.float32, torch.float16, torch.bfloat16)
_LEAST_ELEMENTS = 4096
# Two right implementations sum in other orders, which moves a few results by a step. Another
# rounding moves about a quarter of them.
_MOST_UNEQUAL = 0.02


class MismatchError(Exception):
    """Says why a module is none of the library's norms."""


@dataclass(frozen=True)
class Formula:
    """One of the library's norms, and the dtypes in which a module is that norm."""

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

    def __call__(
        self, x: Tensor, weight: Tensor | None = None, bias: Tensor | None = None
    ) -> Tensor:
        axes = len(self.shape)
        if self.is_centred:
            y: Tensor = layer_norm(x, weight, bias, self.epsilon, axes=axes).y
            return y
        result: Tensor = rms_norm(
            x,
            weight,
            self.epsilon,
            axes=axes,
            rounding=self.rounding,
            gamma_offset=self.gamma_offset,
        ).y
        return result


def identify(module: nn.Module, shape: tuple[int, ...]) -> Formula:
    """Raises MismatchError. The module, its parameters and the random state stay as they are."""
    with (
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
            return _Prober(module, shape).identify()
        except (ArithmeticError, IndexError, RuntimeError, ValueError) as error:
            raise MismatchError(f"probing it raises {type(error).__name__}") from error


class _Prober:
    def __init__(self, module: nn.Module, shape: tuple[int, ...]) -> None:
        self.module = module
        self.shape = shape
        self.names = [
            name for name in ("weight", "bias") if module._parameters.get(name) is not None
        ]
        self.generator = torch.Generator().manual_seed(0)

    def identify(self) -> Formula:
        estimate = self.estimate()
        roundings: list[Rounding] = ["unfused"] if estimate.is_centred else ["unfused", "llama"]
        candidates = [replace(estimate, rounding=rounding) for rounding in roundings]
        reasons = {
            formula: {dtypes: self.compare(formula, dtypes) for dtypes in self.all_dtypes()}
            for formula in candidates
        }
        own = self.module._parameters["weight"].dtype if self.names else torch.float32  # type: ignore[union-attr]
        now = (own, own if self.names else None)
        best = min(
            candidates, key=lambda f: (bool(reasons[f][now]), sum(map(bool, reasons[f].values())))
        )
        if reasons[best][now]:
            raise MismatchError(reasons[best][now])
        self.compare_gradients(best)
        return replace(best, dtypes=tuple(d for d, reason in reasons[best].items() if not reason))

    def all_dtypes(self) -> list[DTypes]:
        if not self.names:
            return [(dtype, None) for dtype in FLOAT_TYPES]
        mixed: list[DTypes] = [(dtype, torch.float32) for dtype in FLOAT_TYPES[1:]]
        return [*zip(FLOAT_TYPES, FLOAT_TYPES, strict=True), *mixed]

    def run(self, x: Tensor, weights: list[Tensor], *, training: bool = False) -> Tensor:
        stand_in = copy.copy(self.module)
        for name, value in vars(self.module).items():
            if type(value) in (list, dict, set):
                stand_in.__dict__[name] = copy.copy(value)
        stand_in.training = training
        stand_in.__dict__["_parameters"] = {
            **self.module._parameters,
            **dict(zip(self.names, weights, strict=True)),
        }
        given = x.clone()
        try:
            y = stand_in.forward(given)
        except Exception as error:
            raise MismatchError(
                f"it raises {type(error).__name__} for a probe of shape {list(x.shape)}"
            ) from error
        if not isinstance(y, Tensor) or y.shape != x.shape:
            raise MismatchError("it does not return one tensor of its input's shape")
        if not torch.allclose(given, x, rtol=0, atol=0, equal_nan=True):
            raise MismatchError("it writes to its input")
        return y

    def estimate(self) -> Formula:
        """With gamma g and rows of +a and -a, the result is `(g + offset) * a / sqrt(a² + eps)`."""

        def response(row: Tensor, gamma: float) -> float:
            weights = [
                torch.full(self.shape, gamma if name == "weight" else 0.0, dtype=torch.float32)
                for name in self.names
            ]
            return float(
                self.run(row.reshape(1, *self.shape).expand(2, *self.shape), weights).flatten()[0]
            )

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
        x, _ = self.sample((-1,), (torch.float32, torch.float32))
        rows = x.view(len(x), -1)
        rows[:2] = 0
        rows[1, 0] = 50
        rows[2, -1] = math.nan
        rows[3] = self.random(self.shape).flatten() * math.sqrt(epsilon)
        return x.to(dtypes[0]), [
            getattr(self.module, name).detach().to(dtypes[1], copy=True) for name in self.names
        ]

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

    def compare_gradients(self, formula: Formula) -> None:
        x, weights = self.sample((-1,), (torch.float32, torch.float32))
        dy = self.random(tuple(x.shape))
        with torch.enable_grad():
            leaves = [tensor.requires_grad_() for tensor in (x, *weights)]
            ours = torch.autograd.grad(formula(*leaves), leaves, dy)
            y = self.run(x, weights)
            theirs = (
                torch.autograd.grad(y, leaves, dy, materialize_grads=True)
                if y.requires_grad
                else ()
            )
        if not theirs or any(
            (a - b).norm() > 1e-3 * a.norm() for a, b in zip(ours, theirs, strict=True)
        ):
            raise MismatchError("its gradients are not those of a norm")


def _agree(ours: Tensor, theirs: Tensor, weights: list[Tensor]) -> bool:
    rtol = max(2 * torch.finfo(ours.dtype).eps, 1e-5)
    atol = 2e-5 * max([1.0, *(weight.abs().max().item() for weight in weights)])
    if not torch.allclose(ours.float(), theirs.float(), rtol, atol, equal_nan=True):
        return False
    is_unequal = (ours != theirs) & ~ours.isnan()
    return ours.dtype == torch.float32 or is_unequal.float().mean().item() <= _MOST_UNEQUAL
