"""Swapping a model's norms for the library's, and back."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, field

from torch import nn

from normfuse.torch._modules import LayerNorm, RMSNorm
from normfuse.torch._probe import FLOAT_TYPES, Formula, MismatchError, identify
from normfuse.torch._stand_in import StandIn, stand_in_for
from normfuse.torch._summary import summary


@dataclass(frozen=True)
class PatchReport:
    """What `patch` did, by the modules' names. Printed, it is a summary."""

    swapped: dict[str, str] = field(default_factory=dict)
    """What each has become."""
    left: dict[str, str] = field(default_factory=dict)
    """Why each that looks like a norm was not swapped."""

    def __str__(self) -> str:
        return summary(swapped=self.swapped.items(), left=self.left.items())


def patch(model: nn.Module) -> PatchReport:
    """Swap this model's norms for the fused ones, keeping their parameters.

    Each module is probed with numbers for its formula, epsilon, rounding and gamma offset, and is
    left alone unless all match. A swapped one hands the original any call in other dtypes than
    those that matched, or on another device.
    """
    report = PatchReport()

    def replacement(name: str, module: nn.Module) -> nn.Module:
        try:
            shape = _row_shape(module)
            if shape is None:
                return module
            _check_can_swap(module, is_root=module is model)
            formula = identify(module, shape)
        except MismatchError as error:
            report.left[name] = f"{type(module).__name__}: {error}"
            return module
        report.swapped[name] = _describe(module, formula)
        return stand_in_for(module, formula)

    _replace_modules(model, replacement)
    return report


def unpatch(model: nn.Module) -> None:
    """Put back the modules that `patch` swapped, with the parameters as they are now."""

    def replacement(_name: str, module: nn.Module) -> nn.Module:
        return module.retire() if isinstance(module, StandIn) else module

    _replace_modules(model, replacement)


def _replace_modules(model: nn.Module, replacement: Callable[[str, nn.Module], nn.Module]) -> None:
    """All are decided before any is replaced. A module that is used twice stays one module."""
    if not isinstance(model, nn.Module):
        raise TypeError(f"model has type {type(model).__name__}, but must be a torch.nn.Module")
    modules = list(model.named_modules())
    new = {id(module): replacement(name, module) for name, module in modules}
    for _, parent in modules:
        for name, child in parent._modules.items():
            if child is not None:
                parent._modules[name] = new[id(child)]


def _row_shape(module: nn.Module) -> tuple[int, ...] | None:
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


def _check_can_swap(module: nn.Module, *, is_root: bool) -> None:
    if isinstance(module, RMSNorm | LayerNorm):
        raise MismatchError("it is the library's already")
    if is_root:
        raise MismatchError("it has no parent to be swapped in")
    if "forward" in vars(module):
        raise MismatchError("something has replaced its forward")
    if len(inspect.signature(module.forward).parameters) != 1:
        raise MismatchError("it takes more than one argument")
    overridden = (
        name
        for name in _STATE_METHODS
        if getattr(type(module), name) is not getattr(nn.Module, name)
    )
    if name := next(overridden, None):
        raise MismatchError(f"it has its own {name}")
    dtypes = {parameter.dtype for parameter in module.parameters()}
    if len(dtypes) > 1 or not dtypes <= set(FLOAT_TYPES):
        raise MismatchError(f"its parameters are {' and '.join(sorted(map(str, dtypes)))}")
    for parameter in module.parameters():
        if parameter.device.type != "cpu":
            raise MismatchError(f"it is on {parameter.device}")


# A stand-in would not have these.
_STATE_METHODS = (
    "__call__",
    "_apply",
    "_load_from_state_dict",
    "_save_to_state_dict",
    "get_extra_state",
    "train",
)


def _describe(module: nn.Module, formula: Formula) -> str:
    dtypes = ", ".join(
        f"{x}" if weight in (x, None) else f"{x} with {weight} weights"
        for x, weight in formula.dtypes
    )
    kind = "LayerNorm" if formula.is_centred else "RMSNorm"
    change = f"{type(module).__name__} -> {kind}({formula.settings()})"
    return f"{change} for {dtypes.replace('torch.', '')}"
