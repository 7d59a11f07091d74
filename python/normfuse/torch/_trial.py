"""Running a user's code on made-up numbers, so that it leaves no trace."""

import copy
import inspect
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Literal

import torch
from torch import Tensor, nn
from torch.utils._python_dispatch import _disable_current_modes

FLOAT_TYPES = (torch.float32, torch.float16, torch.bfloat16)
_OF_EVERY_MODULE = {*vars(nn.Module()), "_normfuse"}
# Two right implementations sum in other orders, which moves a few results by a step. Another
# rounding moves about a quarter of them.
_MOST_UNEQUAL = 0.02

# Of the result, for an input whose axes are permuted.
Layout = Literal["dense", "as the input", "unknown"]


class MismatchError(Exception):
    """Says why some code is none of the library's formulas."""


@contextmanager
def probing() -> Iterator[None]:
    """Whatever state PyTorch is in, and without a change to the random state."""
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
            yield
        except (ArithmeticError, IndexError, RuntimeError, ValueError) as error:
            raise MismatchError(f"probing it raises {type(error).__name__}") from error


def attempt(function: Callable[..., Any], inputs: Sequence[Tensor]) -> Any:
    given = [x.clone() for x in inputs]
    try:
        result = function(*given)
    except Exception as error:
        raise MismatchError(
            f"it raises {type(error).__name__} for a probe of shape {list(inputs[0].shape)}"
        ) from error
    for before, after in zip(inputs, given, strict=True):
        if after._version != 0 or not torch.allclose(after, before, 0, 0, equal_nan=True):
            raise MismatchError("it writes to its input")
    return result


def check_like(x: Tensor, y: Any) -> Tensor:
    if not isinstance(y, Tensor) or y.shape != x.shape:
        raise MismatchError("it does not return one tensor of its input's shape")
    if x.is_contiguous() and not y.is_contiguous():
        raise MismatchError("its result is not contiguous")
    return y


class ModuleTrial:
    """Runs the `forward` of `cls` on copies of a module, and notes which attributes it reads."""

    def __init__(self, module: nn.Module, cls: Any) -> None:
        def note(instance: Any, name: str) -> Any:
            noted.add(name)
            return cls.__getattribute__(instance, name)

        noted: set[str] = set()
        self.noted = noted
        self.noting_class = type(cls.__name__, (cls,), {"__getattribute__": note})
        self.class_names = set(vars(self.noting_class))
        self.module = module

    def reads(self) -> set[str]:
        return self.noted - {"forward", "__class__", "__dict__", *_OF_EVERY_MODULE}

    def run(
        self, inputs: Sequence[Tensor], weights: dict[str, Tensor], *, training: bool
    ) -> Tensor:
        own = {k: _copied(v) for k, v in vars(self.module).items() if k not in _OF_EVERY_MODULE}
        before = {name: [value, *_contents(value)] for name, value in own.items()}
        buffers = {name: _copied(value) for name, value in self.module._buffers.items()}
        stand_in: Any = object.__new__(self.noting_class)
        vars(stand_in).update(vars(self.module), **own, training=training, _buffers=buffers)
        vars(stand_in)["_parameters"] = {**self.module._parameters, **weights}
        y = attempt(lambda *given: type(stand_in).forward(stand_in, *given), inputs)
        check_like(inputs[0], y)
        if added := vars(self.noting_class).keys() - self.class_names:
            raise MismatchError(f"it changes its class's {min(added)}")
        for name in vars(stand_in).keys() - _OF_EVERY_MODULE:
            value = vars(stand_in)[name]
            if [*map(id, [value, *_contents(value)])] != [*map(id, before.get(name, []))]:
                raise MismatchError(f"it changes its {name}")
        result: Tensor = y
        return result


def layout_of(pairs: Sequence[tuple[Tensor, Tensor]]) -> Layout:
    """From permuted inputs and their results."""
    if all(y.is_contiguous() for _, y in pairs):
        return "dense"
    return "as the input" if all(y.stride() == x.stride() for x, y in pairs) else "unknown"


def agree(ours: Tensor, theirs: Tensor, scale: float = 1.0) -> bool:
    """`scale` is the size of the results, if that is above 1."""
    rtol = max(2 * torch.finfo(ours.dtype).eps, 1e-5)
    if ours.dtype != theirs.dtype or not torch.allclose(
        ours.float(), theirs.float(), rtol, 2e-5 * scale, equal_nan=True
    ):
        return False
    is_unequal = (ours != theirs) & ~ours.isnan()
    return ours.dtype == torch.float32 or is_unequal.float().mean().item() <= _MOST_UNEQUAL


def gradients_agree(
    ours: Callable[..., Tensor], theirs: Callable[..., Tensor], inputs: Sequence[Tensor]
) -> bool:
    with torch.enable_grad():
        leaves = [x.clone().requires_grad_() for x in inputs]
        wanted, y = ours(*leaves), theirs(*leaves)
        if not y.requires_grad:
            return False
        dy = torch.randn(y.shape, generator=torch.Generator().manual_seed(1), dtype=y.dtype)
        pairs = zip(
            (wanted, *torch.autograd.grad(wanted, leaves, dy)),
            (y, *torch.autograd.grad(y, leaves, dy, materialize_grads=True)),
            strict=True,
        )
    return all((a - b).norm() <= 1e-3 * a.norm() for a, b in pairs)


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
