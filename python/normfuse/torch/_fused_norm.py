"""A patched module's call: the kernel where it does what the original would, and else nothing."""

from contextlib import nullcontext
from typing import Any

import torch
from torch import Tensor, nn
from torch.autograd import forward_ad
from torch.compiler import is_dynamo_compiling
from torch.utils._device import DeviceContext

from normfuse import _core
from normfuse._operators import OPERATORS
from normfuse._torch.library import needs_gradient, overload_of
from normfuse.torch._modules import LayerNorm, RMSNorm
from normfuse.torch._patch_report import CallCounts
from normfuse.torch._pins import Pin, first_change
from normfuse.torch._probe import Findings, Formula

_MOST_AXES = 8


class FusedNorm:
    """All that `patch` adds to a module. It does not refer to the module, which may be copied."""

    def __init__(self, findings: Findings, pins: tuple[Pin, ...]) -> None:
        self.formula = formula = findings.formula
        self.layout = findings.layout
        self.pins = pins
        self.counts = CallCounts()
        self.was_in_a_mode = False
        self.stands_for = LayerNorm if formula.is_centred else RMSNorm
        self.has_weight = "weight" in formula.parameters
        self.has_bias = "bias" in formula.parameters
        self.op = OPERATORS["LayerNorm" if formula.is_centred else "RmsNorm"]
        self.attributes = formula.attributes()
        gradient = OPERATORS[str(self.op.gradient)]
        self.gradient = overload_of(gradient)
        # No residual's gradient, and then the attributes.
        self.gradient_tail = (None, *(self.attributes[each.name] for each in gradient.attributes))
        self.dtypes = tuple((x, w, w if self.has_bias else None) for x, w in formula.dtypes)
        self.native = _core.ModuleNorm(
            self.op.name,
            len(self.op.outputs),
            self.attributes,
            formula.shape,
            self.dtypes,
            self.layout == "dense",
        )

    def __deepcopy__(self, memo: Any) -> "FusedNorm":
        twin = object.__new__(FusedNorm)
        vars(twin).update(vars(self), counts=CallCounts())
        return twin

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle holds None, since the class may compute something else where it is loaded."""
        return type(None), ()

    def call(self, module: nn.Module, arguments: tuple[Any, ...], keywords: Any) -> Any:
        """None if the original has to run."""
        if keywords or len(arguments) != 1:
            return self._decline("it is not called with one positional argument")
        if name := first_change(module, self.pins):
            return self._decline(f"its {name} has changed")
        x = arguments[0]
        if is_dynamo_compiling():
            return self._trace(x, *self._weights(module))
        state, parameters = module.__dict__, module._parameters
        if type(parameters) is dict and "_namesake_of" in type(module).__dict__:
            # As `module.weight` would find them, in a tenth of the time.
            weight = state.get("weight", parameters.get("weight")) if self.has_weight else None
            bias = state.get("bias", parameters.get("bias")) if self.has_bias else None
        elif any(hasattr(type(module), name) for name in self.formula.parameters):
            # A parametrization may have effects, so it must not run here and again in the original.
            return self._decline("its weight or bias is computed")
        else:
            weight, bias = self._weights(module)
        y = self.native.call(x, weight, bias)
        if y is NotImplemented and not (self.was_in_a_mode or _has_inference(x, weight)):
            y = _run_with_gradient(self, x, weight, bias)
        elif y is None or y is NotImplemented:
            return self._call_with_care(x, weight, bias)
        self.counts.fused += 1
        return y

    def _weights(self, module: nn.Module) -> tuple[Any, Any]:
        weight = getattr(module, "weight", None) if self.has_weight else None
        return weight, getattr(module, "bias", None) if self.has_bias else None

    def _decline(self, reason: str) -> None:
        # Dynamo would compile again for each count.
        if not is_dynamo_compiling():
            self.counts.fell_back[reason] += 1

    def _call_with_care(self, x: Any, weight: Any, bias: Any) -> Any:
        if (weight is None) == self.has_weight or (bias is None) == self.has_bias:
            return self._decline("its weight or bias is gone")
        if _is_transformed():
            return self._decline("a transform or forward-mode differentiation is active")
        if self._yields_to_a_mode():
            return self._decline("a tracer or a mode is active")
        if reason := self.native.objection(x, weight, bias):
            return self._decline(reason)
        strided = self._strided_like(x)
        if strided is not None and self.layout is None:
            return self._decline("the strides of its result for such an input are not known")
        inputs = x, weight, bias
        is_recorded = needs_gradient(inputs)
        if is_recorded and _has_inference(x, weight):
            return self._decline("autograd cannot save an inference tensor")
        is_profiled = torch._C._autograd._profiler_enabled()
        name = f"normfuse::{self.op.function}"
        with torch.profiler.record_function(name) if is_profiled else nullcontext():
            y = (
                _run_with_gradient(self, *inputs)
                if is_recorded
                else self.native.run(*inputs, False)[0]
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
            self.was_in_a_mode = _is_in_a_mode()
        return self.was_in_a_mode

    def _strided_like(self, x: Tensor) -> Tensor | None:
        """Room for the result, unless the original's would be dense too."""
        if self.layout == "dense" or x.is_contiguous():
            return None
        room = torch.empty_like(x)
        return None if room.is_contiguous() else room

    def _trace(self, x: Any, weight: Any, bias: Any) -> Any:
        """The same conditions, as far as Dynamo knows them."""
        if (
            # Older versions of Dynamo take `is_exporting()` to be always true.
            torch.compiler._is_exporting_flag
            or _is_transformed()
            or _is_in_a_function_mode()
            or not all(t is None or _is_ordinary(t) for t in (x, weight, bias))
            or tuple(None if t is None else t.dtype for t in (x, weight, bias)) not in self.dtypes
            or x.ndim > _MOST_AXES
            or x.shape[-len(self.formula.shape) :] != self.formula.shape
            or any(t is not None and t.shape != self.formula.shape for t in (weight, bias))
        ):
            return None
        strided = self._strided_like(x)
        if strided is None:
            return self.formula(x, weight, bias)
        return None if self.layout is None else strided.copy_(self.formula(x, weight, bias))


def _is_ordinary(x: Any) -> bool:
    is_plain = type(x) is Tensor or type(x) is nn.Parameter
    return bool(is_plain and x.is_cpu and x.layout == torch.strided and not x.is_nested)


def _has_inference(x: Tensor, weight: Tensor | None) -> bool:
    return x.is_inference() or (weight is not None and weight.is_inference())


def _is_transformed() -> bool:
    return torch._C._are_functorch_transforms_active() or forward_ad._current_level >= 0


def _is_in_a_function_mode() -> bool:
    """Other than that of `torch.set_default_device`, which does nothing to a norm."""
    modes = torch.overrides._get_current_function_mode_stack()
    return any(type(mode) is not DeviceContext for mode in modes)


def _is_in_a_mode() -> bool:
    """Whether something expects to see PyTorch's own operators."""
    return bool(
        torch._C._is_tracing()
        or torch._C._len_torch_dispatch_stack()
        or (torch._C._is_torch_function_mode_enabled() and _is_in_a_function_mode())
    )


class _Norm(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, norm: FusedNorm, x: Tensor, weight: Any, bias: Any) -> Any:
        y, *statistics = norm.native.run(x, weight, bias, True)
        ctx.norm = norm
        ctx.save_for_backward(x, weight, *statistics)
        return y

    @staticmethod
    def backward(ctx: Any, dy: Tensor) -> Any:
        norm: FusedNorm = ctx.norm
        x, weight, *statistics = ctx.saved_tensors
        needed = ctx.needs_input_grad
        if torch.is_grad_enabled() or is_dynamo_compiling() or _is_transformed() or _is_in_a_mode():
            gradients = _differentiable_gradients(norm.formula, dy, x, weight)
        else:
            skipped = (0 if needed[2] else 0b10) | (
                0b100 if len(statistics) > 1 and not needed[3] else 0
            )
            gradients = norm.gradient(
                dy, x, *statistics, weight, *norm.gradient_tail, skipped=skipped
            )
        return (
            None,
            gradients[0] if needed[1] else None,
            gradients[1] if needed[2] else None,
            gradients[2] if needed[3] else None,
        )


# Without the Python around it, which is for transforms and takes as long as a row does.
_run_with_gradient: Any = vars(torch._C._FunctionBase)["apply"].__get__(None, _Norm)


def _differentiable_gradients(
    formula: Formula, dy: Tensor, x: Tensor, weight: Tensor | None
) -> tuple[Any, ...]:
    """Of x, the weight and the bias, in PyTorch's operators."""
    axes = tuple(range(-len(formula.shape), 0))

    def centred(rows: Tensor) -> Tensor:
        return rows - rows.mean(axes, keepdim=True) if formula.is_centred else rows

    x, dy = centred(x.float()), dy.float()
    rstd = torch.rsqrt(x.square().mean(axes, keepdim=True) + formula.epsilon)
    normal = x * rstd
    weighed = dy if weight is None else dy * (weight.float() + formula.gamma_offset)
    dx = rstd * (centred(weighed) - normal * (weighed * normal).mean(axes, keepdim=True))
    return dx, (dy * normal).sum_to_size(formula.shape), dy.sum_to_size(formula.shape)
