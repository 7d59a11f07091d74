"""What `patch` adds to a norm."""

from typing import Any
from weakref import WeakSet

from torch import nn
from torch.compiler import is_dynamo_compiling

from normfuse import _core
from normfuse.torch._fused_call import FusedCall
from normfuse.torch._kernel import Inputs, Kernel, is_ordinary
from normfuse.torch._modules import LayerNorm, RMSNorm
from normfuse.torch._patch_report import CallCounts
from normfuse.torch._pins import Pin, first_change
from normfuse.torch._probe import Findings


class NormKernel(Kernel):
    def __init__(self, findings: Findings, pins: tuple[Pin, ...]) -> None:
        self.formula = formula = findings.formula
        self.pins = pins
        self.pins_hold = _core.Pins(pins).hold
        self.has_weight = "weight" in formula.parameters
        self.has_bias = "bias" in formula.parameters
        self.is_centred = formula.is_centred
        self.arguments = 2 if formula.order else 1
        self.group = formula.group if formula.cuts_last_axis() else None
        dtypes: list[tuple[Any, ...]] = [*formula.dtypes]
        if formula.order:
            dtypes = [(x, gate, w) for x, w in dtypes for gate in (x, w or x)]
        elif formula.is_centred:
            dtypes = [(x, w, w if self.has_bias else None) for x, w in dtypes]
        row = (formula.shape[0] // self.group, self.group) if self.group else formula.shape
        roles = "xxw" if formula.order else "xww" if formula.is_centred else "xw"
        super().__init__(
            formula.operator(), formula.attributes(), roles, row, dtypes, findings.layout
        )


_in_use: WeakSet[NormKernel] = WeakSet()


def kernel_for(findings: Findings, pins: tuple[Pin, ...]) -> NormKernel:
    """Modules that are alike share one, and so its plans and Dynamo's guards on it."""
    wanted = findings.formula, findings.layout, pins
    for kernel in _in_use:
        if (kernel.formula, kernel.layout, kernel.pins) == wanted:
            return kernel
    _in_use.add(kernel := NormKernel(findings, pins))
    return kernel


class FusedNorm(FusedCall):
    """It does not refer to the module, which may be copied."""

    __slots__ = ("kernel", "stands_for")

    def __init__(self, kernel: NormKernel, devices: int) -> None:
        super().__init__(CallCounts(), devices)
        self.kernel = kernel
        self.stands_for = (
            None if kernel.formula.order else LayerNorm if kernel.is_centred else RMSNorm
        )

    def __deepcopy__(self, memo: Any) -> "FusedNorm":
        return FusedNorm(self.kernel, self.devices)

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle holds None, since the class may compute something else where it is loaded."""
        return type(None), ()

    def call(self, module: nn.Module, arguments: tuple[Any, ...], keywords: Any) -> Any:
        """None if the original has to run."""
        kernel = self.kernel
        if keywords or len(arguments) != kernel.arguments:
            return self.decline("it is not called with all its arguments by position")
        is_compiling = is_dynamo_compiling()
        if (is_compiling or not kernel.pins_hold(module)) and (
            name := first_change(module, kernel.pins)
        ):
            return self.decline(f"its {name} has changed")
        if is_compiling:
            weight, bias = _weights_of(module, kernel)
        elif (
            type(parameters := module._parameters) is dict
            and "_namesake_of" in type(module).__dict__
        ):
            # As `module.weight` would find them, in a tenth of the time.
            state = module.__dict__
            weight = state.get("weight", parameters.get("weight")) if kernel.has_weight else None
            bias = state.get("bias", parameters.get("bias")) if kernel.has_bias else None
        elif any(hasattr(type(module), name) for name in kernel.formula.parameters):
            # A parametrization may have effects, so it must not run here and again in the original.
            return self.decline("its weight or bias is computed")
        else:
            weight, bias = _weights_of(module, kernel)
        if (weight is None) == kernel.has_weight or (bias is None) == kernel.has_bias:
            return self.decline("its weight or bias is gone")
        inputs = (*arguments, weight, bias) if kernel.is_centred else (*arguments, weight)
        return self.run(kernel, inputs) if kernel.group is None else self._run_in_groups(inputs)

    def _run_in_groups(self, inputs: Inputs) -> Any:
        # Before any view is made, which a tracer would record.
        if self.is_traced():
            return self.decline("a tracer or a mode is active")
        width = self.kernel.formula.shape
        if not all(
            t is None or (is_ordinary(t, self.devices) and t.shape[-1:] == width) for t in inputs
        ):
            return self.decline("its arguments are not those that were probed")
        cut = tuple(None if t is None else t.unflatten(-1, self.kernel.row) for t in inputs)
        y = self.run(self.kernel, cut)
        return None if y is None else y.flatten(-2)


def _weights_of(module: nn.Module, kernel: NormKernel) -> tuple[Any, Any]:
    weight = getattr(module, "weight", None) if kernel.has_weight else None
    return weight, getattr(module, "bias", None) if kernel.has_bias else None
