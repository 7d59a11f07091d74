"""What a probe found, ready to run: natively, under autograd, or in Dynamo's graph."""

from typing import Any
from weakref import WeakSet

import torch
from torch import Tensor, nn
from torch.compiler import is_dynamo_compiling

from normfuse import _core
from normfuse._operators import OPERATORS
from normfuse._torch.library import overload_of
from normfuse.torch._modes import is_exporting, is_in_a_function_mode, is_in_a_mode, is_transformed
from normfuse.torch._pins import Pin, first_change
from normfuse.torch._probe import Findings, Formula

_MOST_AXES = 8


class NormKernel:
    def __init__(self, findings: Findings, pins: tuple[Pin, ...]) -> None:
        self.formula = formula = findings.formula
        self.layout = findings.layout
        self.pins = pins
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

    def weights(self, module: nn.Module) -> tuple[Any, Any]:
        weight = getattr(module, "weight", None) if self.has_weight else None
        return weight, getattr(module, "bias", None) if self.has_bias else None

    def strided_like(self, x: Tensor) -> Tensor | None:
        """Room for the result, unless the original's would be dense too."""
        if self.layout == "dense" or x.is_contiguous():
            return None
        room = torch.empty_like(x)
        return None if room.is_contiguous() else room

    def trace(self, module: nn.Module, x: Any) -> Any:
        """For Dynamo: the result, or None under the conditions in which an eager call declines."""
        if first_change(module, self.pins):
            return None
        weight, bias = self.weights(module)
        if (
            is_exporting()
            or is_transformed()
            or is_in_a_function_mode()
            or not all(t is None or _is_ordinary(t) for t in (x, weight, bias))
            or tuple(None if t is None else t.dtype for t in (x, weight, bias)) not in self.dtypes
            or x.ndim > _MOST_AXES
            or x.shape[-len(self.formula.shape) :] != self.formula.shape
            or any(t is not None and t.shape != self.formula.shape for t in (weight, bias))
        ):
            return None
        strided = self.strided_like(x)
        if strided is None:
            return self.formula(x, weight, bias)
        return None if self.layout is None else strided.copy_(self.formula(x, weight, bias))


def _is_ordinary(x: Any) -> bool:
    is_plain = type(x) is Tensor or type(x) is nn.Parameter
    return bool(is_plain and x.is_cpu and x.layout == torch.strided and not x.is_nested)


_in_use: WeakSet[NormKernel] = WeakSet()


def kernel_for(findings: Findings, pins: tuple[Pin, ...]) -> NormKernel:
    """Modules that are alike share one, and so its plans and Dynamo's guards on it."""
    for kernel in _in_use:
        if (kernel.formula, kernel.layout, kernel.pins) == (
            findings.formula,
            findings.layout,
            pins,
        ):
            return kernel
    _in_use.add(kernel := NormKernel(findings, pins))
    return kernel


class _Norm(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, kernel: NormKernel, x: Tensor, weight: Any, bias: Any) -> Any:
        y, *statistics = kernel.native.run(x, weight, bias, True)
        ctx.kernel = kernel
        ctx.save_for_backward(x, weight, *statistics)
        return y

    @staticmethod
    def backward(ctx: Any, dy: Tensor) -> Any:
        kernel: NormKernel = ctx.kernel
        x, weight, *statistics = ctx.saved_tensors
        needed = ctx.needs_input_grad
        if torch.is_grad_enabled() or is_dynamo_compiling() or is_transformed() or is_in_a_mode():
            gradients = _differentiable_gradients(kernel.formula, dy, x, weight)
        else:
            skipped = (0 if needed[2] else 0b10) | (
                0b100 if len(statistics) > 1 and not needed[3] else 0
            )
            gradients = kernel.gradient(
                dy, x, *statistics, weight, *kernel.gradient_tail, skipped=skipped
            )
        return (
            None,
            gradients[0] if needed[1] else None,
            gradients[1] if needed[2] else None,
            gradients[2] if needed[3] else None,
        )


# Without the Python around it, which is for transforms and takes as long as a row does.
run_with_gradient: Any = vars(torch._C._FunctionBase)["apply"].__get__(None, _Norm)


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
