"""The operators in PyTorch's dispatcher, as `torch.ops.normfuse`."""

from functools import partial
from typing import Any

import torch
from torch.autograd import forward_ad

from normfuse import _core
from normfuse._operators import OPERATORS, Attribute, Operator
from normfuse._torch.autograd import Named, gradient_of
from normfuse._torch.shapes import empty_output

# Each is true while a mode, a transform, a tracer or the profiler has to see every operator.
_WATCHERS = (
    torch._C._is_torch_function_mode_enabled,
    torch._C._len_torch_dispatch_stack,
    torch._C._are_functorch_transforms_active,
    torch._C._is_tracing,
    torch._C._autograd._profiler_enabled,
    lambda: forward_ad._current_level >= 0,
)


def overload_of(op: Operator) -> Any:
    return getattr(torch.ops.normfuse, op.function).default


def run(op: Operator, arguments: Named, skipped: int) -> tuple[Any, ...]:
    """Calls the operator on tensors, by the shortest way that leaves nothing of PyTorch's out."""
    values = [arguments[name] for name in op.arguments]
    inputs = tuple(values[: len(op.inputs)])
    if torch.compiler.is_compiling() or not are_plain(op, inputs):
        results = overload_of(op)(*values, **({"skipped": skipped} if skipped else {}))
    elif needs_gradient(inputs):
        results = REGISTERED[op.name].apply(*values, skipped)
    else:
        results = REGISTERED[op.name].kernel(*values, skipped=skipped)
    return (results,) if len(op.outputs) == 1 else tuple(results)


def are_plain(op: Operator, inputs: tuple[Any, ...]) -> bool:
    is_batch = torch._C._functorch.is_legacy_batchedtensor
    return op.native.has_plain_tensors(inputs) and not any(
        x is not None and is_batch(x) for x in inputs
    )


def needs_gradient(inputs: tuple[Any, ...]) -> bool:
    return torch.is_grad_enabled() and any(x is not None and x.requires_grad for x in inputs)


def _schema_type(op: Operator, attribute: Attribute) -> str:
    name = attribute.kind.__name__
    if attribute.name == "dtype":
        name = "ScalarType"
    elif attribute.kind is int and attribute.name != op.axes_attribute:
        name = "SymInt"
    return name + "?" * attribute.may_be_none


def _schema(op: Operator) -> str:
    arguments = [f"Tensor{'?' * port.optional} {port.name}" for port in op.inputs]
    for each in op.attributes:
        default = f"={each.default}" if each in op.late_attributes else ""
        arguments.append(f"{_schema_type(op, each)} {each.name}{default}")
    if len(op.outputs) > 1:
        arguments.append("*, int skipped=0")
    return f"{op.function}({', '.join(arguments)}) -> ({', '.join('Tensor' for _ in op.outputs)})"


class _Registered:
    """An operator's kernel, shapes and gradient, with the arguments that PyTorch gives them."""

    def __init__(self, op: Operator) -> None:
        self.op = op
        self.gradient = gradient_of(op, run)
        self.kernel = op.native.call_as_kernel
        self.outputs = [port.name for port in op.outputs]
        name = f"normfuse::{op.function}"
        _library.define(_schema(op), tags=(torch.Tag.pt2_compliant_tag,))
        # Compiled and exported code calls the overload, and the dispatcher's way back into Python
        # costs several times what a row does. This comes first, since `_op` is the overload's hash.
        overload = overload_of(op)
        overload._op = partial(op.native.call_as_overload, overload._op)
        # Inductor's cached code names this.
        overload.kernel = self.kernel
        # For every device, so that it is the library that refuses one.
        _library.impl(op.function, self.kernel, "CompositeExplicitAutograd")
        torch.library.register_fake(name, self.fake, lib=_library)
        torch.library.register_autograd(name, self.backward, setup_context=self.save, lib=_library)
        # The same kernel and gradient, at a fraction of what a trip through the dispatcher costs.
        methods = {"forward": staticmethod(self.forward), "backward": staticmethod(self.backward)}
        function: Any = type(op.name, (torch.autograd.Function,), methods)
        self.apply = function.apply

    def fake(self, *values: Any, skipped: int = 0) -> Any:
        arguments = self.op.named(values)
        results = tuple(
            None if skipped >> i & 1 else empty_output(self.op, port, arguments)
            for i, port in enumerate(self.op.outputs)
        )
        return results[0] if len(results) == 1 else results

    def forward(self, ctx: Any, *values: Any) -> Any:
        results = self.kernel(*values[:-1], skipped=values[-1])
        self.save(ctx, values, results)
        return results

    def save(self, ctx: Any, inputs: Any, output: Any, keyword_only_inputs: Any = None) -> None:
        values = self.op.named(inputs)
        values.update(zip(self.outputs, output if len(self.outputs) > 1 else [output], strict=True))
        self.gradient.save(ctx, values)

    def backward(self, ctx: Any, *incoming: Any) -> tuple[Any, ...]:
        needs = ctx.needs_input_grad
        wanted = {port.name for port, needed in zip(self.op.inputs, needs, strict=False) if needed}
        found = self.gradient.backward(ctx, dict(zip(self.outputs, incoming, strict=True)), wanted)
        gradients = [found.get(port.name) for port in self.op.inputs]
        return *gradients, *[None] * (len(needs) - len(gradients))


_core.bind_torch(_WATCHERS)
_library = torch.library.Library("normfuse", "DEF")
REGISTERED = {name: _Registered(op) for name, op in OPERATORS.items()}
