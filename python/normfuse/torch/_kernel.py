"""An operator as a patched module runs it: natively, under autograd, or in Dynamo's graph."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.compiler import is_dynamo_compiling

from normfuse import _core
from normfuse._call import call
from normfuse._operators import OPERATORS, SKIP
from normfuse._torch.library import overload_of
from normfuse.torch._devices import is_on
from normfuse.torch._modes import is_exporting, is_in_a_function_mode, is_in_a_mode, is_transformed
from normfuse.torch._plain_gradients import PLAIN_GRADIENTS
from normfuse.torch._trial import Layout

Inputs = tuple[Any, ...]

_MOST_AXES = 8


class Kernel:
    """The arguments are those of `_core.ModuleKernel`."""

    def __init__(
        self,
        name: str,
        attributes: dict[str, Any],
        roles: str,
        row: tuple[int, ...],
        dtypes: Sequence[tuple[torch.dtype | None, ...]],
        layout: Layout,
    ) -> None:
        self.op = op = OPERATORS[name]
        self.attributes = {
            each.name: attributes.get(each.name, each.default) for each in op.attributes
        }
        self.roles, self.row, self.dtypes, self.layout = roles, row, tuple(dtypes), layout
        self.native = _core.ModuleKernel(name, self.attributes, roles, row, dtypes, layout)

        gradient = OPERATORS[str(op.gradient)]
        self.gradient = overload_of(gradient)
        # The forward call's tensors, by their places among its inputs and statistics.
        names = [port.name for port in (*op.inputs, *op.outputs[1:])]
        self.saved_names = [port.name for port in gradient.inputs if port.name in names]
        self.saved = [names.index(name) for name in self.saved_names]
        # No residual's gradient, and then the attributes.
        self.gradient_tail = (
            *(None for port in gradient.inputs if port.name == "dresidual"),
            *(self.attributes[each.name] for each in gradient.attributes),
        )
        self.gradient_count = len(gradient.outputs)

    def strided_like(self, x: Tensor) -> Tensor | None:
        """Room for the result, unless the original's would be dense too."""
        if self.layout == "dense" or x.is_contiguous():
            return None
        room = torch.empty_like(x)
        return None if room.is_contiguous() else room

    def trace(self, inputs: Inputs, devices: int, **attributes: Any) -> Any:
        """For Dynamo: the result, or None under the conditions in which an eager call declines."""
        if (
            is_exporting()
            or is_transformed()
            or is_in_a_function_mode()
            or not all(t is None or is_ordinary(t, devices) for t in inputs)
            or any(t is not None and _is_elsewhere_or_widened(t, inputs[0]) for t in inputs)
            or tuple(None if t is None else t.dtype for t in inputs) not in self.dtypes
            or not self._fits(inputs)
        ):
            return None
        x = inputs[0]
        strided = self.strided_like(x)
        if strided is None:
            return self._call(inputs, attributes)
        if self.layout == "unknown":
            return None
        # Attention's heads, which are dense the other way round. That needs no copy.
        if x.ndim == 4 and len(self.row) <= 1 and strided.transpose(1, 2).is_contiguous():
            swapped = tuple(
                t if role == "w" else t[(None,) * (4 - t.ndim)].transpose(1, 2)
                for t, role in zip(inputs, self.roles, strict=True)
            )
            return self._call(swapped, attributes).transpose(1, 2)
        return strided.copy_(self._call(inputs, attributes))

    def _fits(self, inputs: Inputs) -> bool:
        x = inputs[0]
        if not max(len(self.row), 1) <= x.ndim <= _MOST_AXES or x.shape[-1] == 0:
            return False
        for t, role in zip(inputs[1:], self.roles[1:], strict=True):
            if t is None:
                continue
            if role == "a":
                lengths = zip(t.shape[-2::-1], x.shape[-2::-1], strict=False)
                if (
                    t.shape != inputs[1].shape
                    or t.ndim > x.ndim
                    or any(a != 1 and a != b for a, b in lengths)
                ):
                    return False
            elif t.shape != (x.shape if role == "x" else self.row) or (
                role == "x" and not (t.is_contiguous() or torch.empty_like(t).is_contiguous())
            ):
                return False
        return bool(x.shape[x.ndim - len(self.row) :] == self.row)

    def _call(self, inputs: Inputs, attributes: dict[str, Any]) -> Any:
        out = (None, *[SKIP] * (len(self.op.outputs) - 1))
        return call(self.op.name, None, inputs, out, **{**self.attributes, **attributes})


def _is_elsewhere_or_widened(tensor: Tensor, x: Tensor) -> bool:
    may_be_widened = x.is_cuda and tensor.dtype != torch.float32
    return tensor.device != x.device or (may_be_widened and torch.is_autocast_enabled("cuda"))


def is_ordinary(x: Any, devices: int) -> bool:
    is_plain = type(x) is Tensor or type(x) is nn.Parameter
    return bool(is_plain and is_on(x, devices) and x.layout == torch.strided and not x.is_nested)


class _Fused(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, kernel: Kernel, *inputs: Any) -> Any:
        y, *statistics = kernel.native.run(inputs, True)
        ctx.kernel = kernel
        tensors = (*inputs, *statistics)
        ctx.save_for_backward(*[tensors[place] for place in kernel.saved])
        return y

    @staticmethod
    def backward(ctx: Any, dy: Tensor) -> Any:
        kernel: Kernel = ctx.kernel
        needed = ctx.needs_input_grad[1:]
        if torch.is_grad_enabled() or is_dynamo_compiling() or is_transformed() or is_in_a_mode():
            saved = dict(zip(kernel.saved_names, ctx.saved_tensors, strict=True))
            gradients = PLAIN_GRADIENTS[kernel.op.name](dy, **saved, **kernel.attributes)
        elif kernel.gradient_count == 1:
            gradients = (kernel.gradient(dy, *ctx.saved_tensors, *kernel.gradient_tail),)
        else:
            skipped = sum(1 << i for i, is_needed in enumerate(needed) if not is_needed)
            gradients = kernel.gradient(
                dy, *ctx.saved_tensors, *kernel.gradient_tail, skipped=skipped
            )
        return None, *[gradients[i] if is_needed else None for i, is_needed in enumerate(needed)]


# Without the Python around it, which is for transforms and takes as long as a row does.
run_with_gradient: Any = vars(torch._C._FunctionBase)["apply"].__get__(None, _Fused)
