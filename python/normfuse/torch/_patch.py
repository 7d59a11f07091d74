"""Swapping a model's norms for the library's, and back."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from torch import Tensor, nn

from normfuse.torch._modules import LayerNorm, RMSNorm
from normfuse.torch._probe import FLOAT_TYPES, Formula, MismatchError, identify


@dataclass(frozen=True)
class PatchReport:
    """What `patch` did, by the modules' names. Printed, it is a summary."""

    swapped: dict[str, str] = field(default_factory=dict)
    """What each has become."""
    left: dict[str, str] = field(default_factory=dict)
    """Why each that looks like a norm was not swapped."""

    def __str__(self) -> str:
        lines = []
        for title, entries in ("swapped", self.swapped), ("left", self.left):
            lines.append(f"{title} {len(entries)}")
            for text in dict.fromkeys(entries.values()):
                first, *others = (name for name, other in entries.items() if other == text)
                more = f" and {len(others)} more" if others else ""
                lines.append(f"  {first or 'the model'}{more}: {text}")
        return "\n".join(lines)


class _StandIn(nn.Module):
    """Shares the original's parameters and hooks, and hands it the calls that were not probed."""

    original: nn.Module
    formula: Formula

    def take_over(self, original: nn.Module, formula: Formula) -> None:
        # The very same dicts, so that both follow `to`, `load_state_dict` and a hook's handle.
        self.__dict__.update({name: getattr(original, name) for name in vars(nn.Module())})
        # Not as a submodule, which would be in the state dict.
        self.__dict__.update(original=original, formula=formula)

    def __getattr__(self, name: str) -> Any:
        try:
            return super().__getattr__(name)
        except AttributeError:
            if name.startswith("__") or "original" not in self.__dict__:
                raise
            return None if name in ("weight", "bias") else getattr(self.original, name)

    def forward(self, *arguments: Any, **keywords: Any) -> Any:
        if len(arguments) == 1 and not keywords and isinstance(x := arguments[0], Tensor):
            weight, bias = self._parameters.get("weight"), self._parameters.get("bias")
            formula = self.formula
            if (
                (x.dtype, None if weight is None else weight.dtype) in formula.dtypes
                and x.is_cpu
                and not x.is_nested
                and x.shape[-len(formula.shape) :] == formula.shape
            ):
                return formula(x, weight, bias)
        self.original.training = self.training
        return self.original.forward(*arguments, **keywords)


class PatchedRMSNorm(_StandIn, RMSNorm):
    pass


class PatchedLayerNorm(_StandIn, LayerNorm):
    pass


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
            stand_in = _stand_in(module, identify(module, shape))
        except MismatchError as error:
            report.left[name] = f"{type(module).__name__}: {error}"
            return module
        report.swapped[name] = _describe(module, stand_in.formula)
        return stand_in

    _replace_modules(model, replacement)
    return report


def unpatch(model: nn.Module) -> None:
    """Put back the modules that `patch` swapped, with the parameters as they are now."""

    def replacement(_name: str, module: nn.Module) -> nn.Module:
        if not isinstance(module, _StandIn):
            return module
        module.original.training = module.training
        return module.original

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


def _stand_in(module: nn.Module, formula: Formula) -> _StandIn:
    shape, is_affine = list(formula.shape), next(module.parameters(), None) is not None
    stand_in: _StandIn
    if formula.is_centred:
        stand_in = PatchedLayerNorm(shape, formula.epsilon, is_affine, device="meta")
    else:
        stand_in = PatchedRMSNorm(
            shape,
            formula.epsilon,
            is_affine,
            "meta",
            rounding=formula.rounding,
            gamma_offset=formula.gamma_offset,
        )
    stand_in.take_over(module, formula)
    return stand_in


def _describe(module: nn.Module, formula: Formula) -> str:
    settings = f"eps={formula.epsilon:g}"
    if not formula.is_centred:
        settings += f", rounding={formula.rounding}, gamma_offset={formula.gamma_offset:g}"
    dtypes = ", ".join(
        f"{x}" if weight in (x, None) else f"{x} with {weight} weights"
        for x, weight in formula.dtypes
    )
    kind = "LayerNorm" if formula.is_centred else "RMSNorm"
    return f"{type(module).__name__} -> {kind}({settings}) for {dtypes.replace('torch.', '')}"
