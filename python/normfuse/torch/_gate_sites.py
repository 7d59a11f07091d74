"""`act(gate) * up` in a module's method: finding out what `act` is, and running both as one."""

from functools import cache
from typing import Any, get_args

import torch
from torch import Tensor, nn
from torch.compiler import is_dynamo_compiling

from normfuse import _core
from normfuse._gates import Activation, gated_activation
from normfuse.torch._callees import Guard, function_behind
from normfuse.torch._candidates import Candidate
from normfuse.torch._fused_call import FusedCall
from normfuse.torch._kernel import Kernel
from normfuse.torch._patch_report import CallCounts, name_dtypes
from normfuse.torch._pins import pin
from normfuse.torch._purity import is_pure
from normfuse.torch._trial import (
    FLOAT_TYPES,
    MismatchError,
    ModuleTrial,
    agree,
    attempt,
    check_like,
    gradients_agree,
    probing,
)


class Gating:
    """What the probe found of an activation."""

    def __init__(self, kernel: Kernel, guard: Guard) -> None:
        self.kernel, self.guard = kernel, guard

    def __str__(self) -> str:
        dtypes = name_dtypes(self.kernel.dtypes, "projections")
        return f"gated_activation(activation={self.kernel.attributes['activation']}) for {dtypes}"

    def site(self, counts: CallCounts, devices: int) -> "GateSite":
        return GateSite(self, counts, devices)


class GateSite(FusedCall):
    """The activation waits for the other factor. What is to be called then, or None if it has been,
    goes from `start` to `times` with its arguments and the gate's version.
    """

    __slots__ = ("found",)

    def __init__(self, found: Gating, counts: CallCounts, devices: int) -> None:
        super().__init__(counts, devices)
        self.found = found

    def start(
        self, exposed: Any, callee: Any, gate: Any, /, *constants: Any, **keywords: Any
    ) -> Any:
        """`exposed` has the variables that the code before the product might write through."""
        version = None
        if type(gate) is not Tensor or (is_dynamo_compiling() and self.is_traced()):
            reason = "a tracer, a mode or a tensor subclass is active"
        else:
            reason = self.settle(self.found.guard.objection(callee))
        if exposed and not reason:
            if is_dynamo_compiling():
                # The compiler drops it if nothing writes.
                gate = gate.clone()
            elif _core.may_overlap(gate, exposed):
                reason = "its gate might be overwritten before the product"
            elif not gate.is_inference():
                version = gate._version
        if reason:
            self.decline(reason)
            return None, callee(gate, *constants, **keywords), (), {}, None
        return callee, gate, constants, keywords, version

    def times(self, started: Any, up: Any, is_left: bool = True) -> Any:
        callee, gate, constants, keywords, version = started
        if version is not None and gate._version != version:
            raise RuntimeError(
                "normfuse: a gate was overwritten between its activation and the product; unpatch"
                " the model, and patch it with norms_only=True"
            )
        if callee is not None:
            if (y := self.run(self.found.kernel, (gate, up))) is not None:
                return y
            gate = callee(gate, *constants, **keywords)
        return gate * up if is_left else up * gate

    def times_from_right(self, up: Any, started: Any) -> Any:
        return self.times(started, up, is_left=False)


def _is_stateless(module: nn.Module) -> bool:
    return not (module._parameters or module._buffers or module._modules)


def examine_activation(callee: Any, candidate: Candidate) -> Gating:
    """Raises MismatchError."""
    if not isinstance(callee, nn.Module):
        _, guard = function_behind(callee)

        def call(gate: Tensor, training: bool) -> Tensor:
            return check_like(gate, attempt(lambda given: candidate.call(callee, given), [gate]))

        return Gating(_identify(call), guard)

    cls = type(callee)
    if not _is_stateless(callee) or len(candidate.arguments) > 1:
        raise MismatchError("it has more than the gate to go by")
    if cls.__call__ is not nn.Module.__call__ or not is_pure(cls.forward, cls):
        raise MismatchError("it is not plain arithmetic")
    trial = ModuleTrial(callee, cls)
    kernel = _identify(lambda gate, training: trial.run([gate], {}, training=training))
    pins = ((None, ("__class__",), cls), *pin(callee, cls, trial.reads()))
    return Gating(kernel, Guard(pins, cls))


def _identify(activate: Any) -> Kernel:
    with probing():
        generator = torch.Generator().manual_seed(0)
        gate, up = torch.randn(2, 2, 16, 128, generator=generator, dtype=torch.float32)
        # The first is dense in each activation's bend, and the second would show a clamp.
        wide = gate.flatten(0, 1) * torch.logspace(-3, 3.5, 128, dtype=torch.float32)

        def matches(activation: Activation, dtype: torch.dtype) -> bool:
            for x, training, autocast in (
                (gate, False, False),
                (gate, True, True),
                (wide, False, False),
            ):
                x, y = x.to(dtype), up.view(x.shape).to(dtype)
                with torch.autocast("cpu", enabled=autocast):
                    theirs = activate(x, training) * y
                ours = gated_activation(x, y, activation=activation)
                # In a GELU's tail PyTorch's own results have few good bits.
                is_in_tail = (x < -3) & (ours.float() - theirs.float()).abs().lt(1e-4)
                if not agree(ours, theirs.where(~is_in_tail, ours.to(theirs.dtype))):
                    return False
            return True

        found = [each for each in get_args(Activation) if matches(each, torch.float32)]
        if not found:
            raise MismatchError("it is none of the library's activations")
        if not gradients_agree(
            lambda x, y: gated_activation(x, y, activation=found[0]),
            lambda x, y: activate(x, True) * y,
            [3 * gate, up],
        ):
            raise MismatchError("its gradient is not that of its formula")
        return _kernel(found[0], tuple(each for each in FLOAT_TYPES if matches(found[0], each)))


@cache
def _kernel(activation: Activation, dtypes: tuple[torch.dtype, ...]) -> Kernel:
    pairs = [(dtype, dtype) for dtype in dtypes]
    return Kernel("GatedActivation", {"activation": activation}, "xx", (), pairs, "unknown")
