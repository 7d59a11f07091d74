"""Making a model run the library's kernels, and undoing it."""

import inspect
from collections.abc import Iterable

from torch import nn

from normfuse.torch._devices import CPU, bits_of, is_on
from normfuse.torch._fused_norm import FusedNorm
from normfuse.torch._fused_sites import FusedSites, SiteFinder
from normfuse.torch._modules import LayerNorm, RMSNorm
from normfuse.torch._patch_report import PatchReport, name_dtypes
from normfuse.torch._patched import examine, examine_sites, fused_norm_of, install, restore
from normfuse.torch._pins import first_change
from normfuse.torch._probe import Formula, is_named_like_a_norm, row_shape
from normfuse.torch._trial import FLOAT_TYPES, MismatchError


def patch(
    model: nn.Module, *, norms_only: bool = False, devices: str | Iterable[str] = "cpu"
) -> PatchReport:
    """Make this model's norms, rotations and gated activations run the fused kernels.

    Each is probed with numbers for its formula and rounding, and is left alone unless all match.
    Every module stays the same object, and runs its own code for any call that the probe did not
    cover. With `norms_only`, rotations and gated activations are not looked for.

    `devices` names where the kernels are to run: "cpu", "cuda" or both.
    """
    allowed = bits_of(devices)
    report = PatchReport()
    found: list[tuple[nn.Module, FusedNorm | FusedSites]] = []
    finder = SiteFinder(allowed)
    for name, module in _named_modules(model):
        fused: FusedNorm | FusedSites | None = _examine_norm(module, name, report, allowed)
        if not (fused or norms_only or fused_norm_of(module)):
            fused, reasons = examine_sites(module, finder)
            if fused:
                report.rewritten[name] = f"{type(module).__name__}: {fused}"
            if reasons:
                report.passed_over[name] = f"{type(module).__name__}: {'; '.join(reasons)}"
        if fused:
            found.append((module, fused))
            report.calls[name] = fused.counts
    # Only now, so that an error or an interrupt leaves the model as it was.
    for module, each in found:
        install(module, each)
    return report


def _examine_norm(
    module: nn.Module, name: str, report: PatchReport, devices: int
) -> FusedNorm | None:
    has_a_norms_looks = is_named_like_a_norm(module)
    try:
        shape = row_shape(module)
        if shape is None:
            return None
        has_a_norms_looks |= len(shape) == 1 or hasattr(module, "normalized_shape")
        _check_can_patch(module, devices)
        # The probes run on the CPU.
        has_weights = all(parameter.is_cpu for parameter in module.parameters())
        norm = examine(module, shape, devices, has_weights=has_weights)
    except MismatchError as error:
        if has_a_norms_looks:
            report.left[name] = f"{type(module).__name__}: {error}"
        return None
    report.swapped[name] = _describe(module, norm.kernel.formula)
    return norm


def unpatch(model: nn.Module) -> None:
    """Undo `patch`. Whatever else has been done to the model since stays."""
    for _, module in _named_modules(model):
        restore(module)


def _named_modules(model: nn.Module) -> list[tuple[str, nn.Module]]:
    if not isinstance(model, nn.Module):
        raise TypeError(f"model has type {type(model).__name__}, but must be a torch.nn.Module")
    return list(model.named_modules())


def _check_can_patch(module: nn.Module, devices: int) -> None:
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
    if len(inspect.signature(module.forward).parameters) not in (1, 2):
        raise MismatchError("it takes more than an input and a gate")
    dtypes = {parameter.dtype for parameter in module.parameters()}
    if len(dtypes) > 1 or not dtypes <= set(FLOAT_TYPES):
        raise MismatchError(f"its parameters are {' and '.join(sorted(map(str, dtypes)))}")
    for parameter in module.parameters():
        if not is_on(parameter, devices | CPU):
            raise MismatchError(f"it is on {parameter.device}")
        if type(parameter) is not nn.Parameter:
            raise MismatchError(f"it has a parameter of type {type(parameter).__name__}")


def _describe(module: nn.Module, formula: Formula) -> str:
    kind = "GatedRMSNorm" if formula.order else "LayerNorm" if formula.is_centred else "RMSNorm"
    change = f"{type(module).__name__} -> {kind}({formula.settings()})"
    return f"{change} for {name_dtypes(formula.dtypes, 'weights')}"
