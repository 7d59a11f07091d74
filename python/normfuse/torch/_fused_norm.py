"""A patched module's call: the kernel where it does what the original would, and else nothing."""

from contextlib import nullcontext
from typing import Any

import torch
from torch import Tensor, nn
from torch.compiler import is_dynamo_compiling

from normfuse._torch.library import needs_gradient
from normfuse.torch._modes import is_in_a_mode, is_transformed
from normfuse.torch._modules import LayerNorm, RMSNorm
from normfuse.torch._norm_kernel import NormKernel, run_with_gradient
from normfuse.torch._patch_report import CallCounts
from normfuse.torch._pins import first_change


class FusedNorm:
    """All that `patch` adds to a module. It does not refer to the module, which may be copied."""

    __slots__ = ("counts", "kernel", "stands_for", "was_in_a_mode")

    def __init__(self, kernel: NormKernel) -> None:
        self.kernel = kernel
        self.counts = CallCounts()
        self.was_in_a_mode = False
        self.stands_for = LayerNorm if kernel.formula.is_centred else RMSNorm

    def __deepcopy__(self, memo: Any) -> "FusedNorm":
        return FusedNorm(self.kernel)

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle holds None, since the class may compute something else where it is loaded."""
        return type(None), ()

    def call(self, module: nn.Module, arguments: tuple[Any, ...], keywords: Any) -> Any:
        """None if the original has to run."""
        if keywords or len(arguments) != 1:
            return self._decline("it is not called with one positional argument")
        kernel, x = self.kernel, arguments[0]
        if is_dynamo_compiling():
            return kernel.trace(module, x)
        if name := first_change(module, kernel.pins):
            return self._decline(f"its {name} has changed")
        state, parameters = module.__dict__, module._parameters
        if type(parameters) is dict and "_namesake_of" in type(module).__dict__:
            # As `module.weight` would find them, in a tenth of the time.
            weight = state.get("weight", parameters.get("weight")) if kernel.has_weight else None
            bias = state.get("bias", parameters.get("bias")) if kernel.has_bias else None
        elif any(hasattr(type(module), name) for name in kernel.formula.parameters):
            # A parametrization may have effects, so it must not run here and again in the original.
            return self._decline("its weight or bias is computed")
        else:
            weight, bias = kernel.weights(module)
        y = kernel.native.call(x, weight, bias)
        if y is NotImplemented and not (self.was_in_a_mode or _has_inference(x, weight)):
            y = run_with_gradient(kernel, x, weight, bias)
        elif y is None or y is NotImplemented:
            return self._call_with_care(x, weight, bias)
        self.counts.fused += 1
        return y

    def _decline(self, reason: str) -> None:
        # Dynamo would compile again for each count.
        if not is_dynamo_compiling():
            self.counts.fell_back[reason] += 1

    def _call_with_care(self, x: Any, weight: Any, bias: Any) -> Any:
        kernel = self.kernel
        if (weight is None) == kernel.has_weight or (bias is None) == kernel.has_bias:
            return self._decline("its weight or bias is gone")
        if is_transformed():
            return self._decline("a transform or forward-mode differentiation is active")
        if self._yields_to_a_mode():
            return self._decline("a tracer or a mode is active")
        if reason := kernel.native.objection(x, weight, bias):
            return self._decline(reason)
        strided = kernel.strided_like(x)
        if strided is not None and kernel.layout is None:
            return self._decline("the strides of its result for such an input are not known")
        inputs = x, weight, bias
        is_recorded = needs_gradient(inputs)
        if is_recorded and _has_inference(x, weight):
            return self._decline("autograd cannot save an inference tensor")
        is_profiled = torch._C._autograd._profiler_enabled()
        name = f"normfuse::{kernel.op.function}"
        with torch.profiler.record_function(name) if is_profiled else nullcontext():
            y = (
                run_with_gradient(kernel, *inputs)
                if is_recorded
                else kernel.native.run(*inputs, False)[0]
            )
        self.counts.fused += 1
        return y if strided is None else strided.copy_(y)

    def _yields_to_a_mode(self) -> bool:
        """A checkpoint's second run must save what its first did, whichever had the mode."""
        is_second_run = (
            torch._C._current_graph_task_id() >= 0
            and torch._C._autograd._top_saved_tensors_default_hooks(True) is not None
        )
        if not is_second_run:
            self.was_in_a_mode = is_in_a_mode()
        return self.was_in_a_mode


def _has_inference(x: Tensor, weight: Tensor | None) -> bool:
    return x.is_inference() or (weight is not None and weight.is_inference())
