"""A place in a patched module where a kernel runs, if it does what the original would."""

from contextlib import nullcontext
from typing import Any

import torch
from torch.compiler import is_dynamo_compiling

from normfuse._torch.library import needs_gradient
from normfuse.torch._kernel import Inputs, Kernel, run_with_gradient
from normfuse.torch._modes import is_exporting, is_in_a_function_mode, is_in_a_mode, is_transformed
from normfuse.torch._patch_report import CallCounts


class FusedCall:
    """Its methods return None if the original has to run."""

    __slots__ = ("counts", "devices", "last_objection", "was_in_a_mode")

    def __init__(self, counts: CallCounts, devices: int) -> None:
        self.counts = counts
        self.devices = devices
        self.was_in_a_mode = False
        self.last_objection = ""

    def run(self, kernel: Kernel, inputs: Inputs) -> Any:
        if is_dynamo_compiling():
            return kernel.trace(inputs, self.devices)
        y = kernel.native.call(inputs, self.devices)
        if y is NotImplemented and not (self.was_in_a_mode or _has_inference(inputs)):
            y = run_with_gradient(kernel, *inputs)
        elif y is None or y is NotImplemented:
            return self._run_with_care(kernel, inputs)
        self.counts.fused += 1
        return y

    def decline(self, reason: str) -> Any:
        # Dynamo would compile again for each count.
        if not is_dynamo_compiling():
            self.counts.fell_back[reason] += 1

    def settle(self, objection: str) -> str:
        """The objection that holds, which in a checkpoint's second run is that of the first."""
        if is_dynamo_compiling():
            return objection
        if objection != self.last_objection and not _is_second_run():
            self.last_objection = objection
        return self.last_objection

    def is_traced(self) -> bool:
        """Whether something must see the original's operators, in their order."""
        if is_dynamo_compiling():
            return is_exporting() or is_in_a_function_mode()
        return self._yields_to_a_mode()

    def _run_with_care(self, kernel: Kernel, inputs: Inputs) -> Any:
        if is_transformed():
            return self.decline("a transform or forward-mode differentiation is active")
        if self._yields_to_a_mode():
            return self.decline("a tracer or a mode is active")
        if reason := kernel.native.objection(inputs, self.devices):
            return self.decline(reason)
        strided = kernel.strided_like(inputs[0])
        if strided is not None and kernel.layout == "unknown":
            return self.decline("the strides of its result for such an input are not known")
        is_recorded = needs_gradient(inputs)
        if is_recorded and _has_inference(inputs):
            return self.decline("autograd cannot save an inference tensor")
        is_profiled = torch._C._autograd._profiler_enabled()
        name = f"normfuse::{kernel.op.function}"
        with torch.profiler.record_function(name) if is_profiled else nullcontext():
            y = (
                run_with_gradient(kernel, *inputs)
                if is_recorded
                else kernel.native.run(inputs, False)[0]
            )
        self.counts.fused += 1
        return y if strided is None or not y.is_contiguous() else strided.copy_(y)

    def _yields_to_a_mode(self) -> bool:
        if not _is_second_run():
            self.was_in_a_mode = is_in_a_mode()
        return self.was_in_a_mode


def _is_second_run() -> bool:
    """Of a checkpoint. That must save what the first did, whichever had a mode or a hook."""
    return (
        torch._C._current_graph_task_id() >= 0
        and torch._C._autograd._top_saved_tensors_default_hooks(True) is not None
    )


def _has_inference(inputs: Inputs) -> bool:
    return any(each is not None and each.is_inference() for each in inputs)
