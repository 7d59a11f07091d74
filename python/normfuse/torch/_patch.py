"""Making a model's norms run the library's kernels, and undoing it."""

import inspect

from torch import nn

from normfuse.torch._fused_norm import FusedNorm
from normfuse.torch._modules import LayerNorm, RMSNorm
from normfuse.torch._patch_report import PatchReport
from normfuse.torch._patched import examine, fused_norm_of, install, restore
from normfuse.torch._pins import first_change
from normfuse.torch._probe import FLOAT_TYPES, Formula, MismatchError, row_shape


def patch(model: nn.Module) -> PatchReport:
    """Make this model's norms run the fused kernels. Each stays the same object.

    Each module is probed with numbers for its formula, epsilon, rounding and gamma offset, and is
    left alone unless all match. A patched one runs its own `forward` for any call that the probe
    did not cover.
    """
    report = PatchReport()
    found: list[tuple[nn.Module, FusedNorm]] = []
    for name, module in _named_modules(model):
        try:
            if shape := row_shape(module):
                _check_can_patch(module)
                norm = examine(module, shape)
                found.append((module, norm))
                report.swapped[name] = _describe(module, norm.kernel.formula)
                report.calls[name] = norm.counts
        except MismatchError as error:
            report.left[name] = f"{type(module).__name__}: {error}"
    # Only now, so that an error or an interrupt leaves the model as it was.
    for module, norm in found:
        install(module, norm)
    return report


def unpatch(model: nn.Module) -> None:
    """Undo `patch`. Whatever else has been done to the model since stays."""
    for _, module in _named_modules(model):
        restore(module)


def _named_modules(model: nn.Module) -> list[tuple[str, nn.Module]]:
    if not isinstance(model, nn.Module):
        raise TypeError(f"model has type {type(model).__name__}, but must be a torch.nn.Module")
    return list(model.named_modules())


def _check_can_patch(module: nn.Module) -> None:
    if norm := fused_norm_of(module):
        is_ours = not first_change(module, norm.kernel.pins)
    else:
        is_ours = isinstance(module, RMSNorm | LayerNorm)
    if is_ours:
        raise MismatchError("it is the library's already")
    if "forward" in vars(module):
        raise MismatchError("something has replaced its forward")
    if not inspect.ismethod(module.forward):
        raise MismatchError("its forward is not a Python method")
    if len(inspect.signature(module.forward).parameters) != 1:
        raise MismatchError("it takes more than one argument")
    dtypes = {parameter.dtype for parameter in module.parameters()}
    if len(dtypes) > 1 or not dtypes <= set(FLOAT_TYPES):
        raise MismatchError(f"its parameters are {' and '.join(sorted(map(str, dtypes)))}")
    for parameter in module.parameters():
        if parameter.device.type != "cpu":
            raise MismatchError(f"it is on {parameter.device}")
        if type(parameter) is not nn.Parameter:
            raise MismatchError(f"it has a parameter of type {type(parameter).__name__}")


def _describe(module: nn.Module, formula: Formula) -> str:
    dtypes = ", ".join(
        f"{x}" if weight in (x, None) else f"{x} with {weight} weights"
        for x, weight in formula.dtypes
    )
    kind = "LayerNorm" if formula.is_centred else "RMSNorm"
    change = f"{type(module).__name__} -> {kind}({formula.settings()})"
    return f"{change} for {dtypes.replace('torch.', '')}"
