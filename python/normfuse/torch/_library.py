"""The operators in PyTorch's dispatcher, as `torch.ops.normfuse`."""

from collections.abc import Callable
from typing import Any

import torch
from torch.autograd import forward_ad

from normfuse import _core, _operators
from normfuse._dtypes import name_of
from normfuse._operators import Operator
from normfuse.torch import _autograd, _shapes

_SCHEMA_TYPES = {"axes?": "int?", "c0?": "SymInt?", "channels?": "SymInt?", "dtype": "ScalarType"}

# Each is true while a mode, a transform, a tracer or the profiler has to see every operator.
_WATCHERS = (
    torch._C._is_torch_function_mode_enabled,
    torch._C._len_torch_dispatch_stack,
    torch._C._are_functorch_transforms_active,
    torch._C._is_tracing,
    torch._C._autograd._profiler_enabled,
    lambda: forward_ad._current_level >= 0,
)


def _schema(op: Operator) -> str:
    tensors = [f"Tensor? {name[:-1]}" if "?" in name else f"Tensor {name}" for name in op.inputs]
    attributes = [
        f"{_SCHEMA_TYPES.get(name, _operators.KINDS[name].__name__)} {name.rstrip('?')}"
        for name in op.attributes
    ]
    results = ", ".join("Tensor" for _ in op.outputs)
    return f"{op.function}({', '.join(tensors + attributes)}) -> ({results})"


def _kernel(op: Operator) -> Callable[..., Any]:
    run = op.native.call_as_kernel
    count = len(op.inputs)
    if op is _operators.CAST:
        return lambda x, dtype, *rest: run((x,), (name_of(dtype), *rest))
    return lambda *arguments: run(arguments[:count], arguments[count:])


def _eager_function(op: Operator) -> Callable[..., Any]:
    """The same kernel and gradient, at a fraction of what a trip through the dispatcher costs."""
    kernel = _kernel(op)
    save, backward = _autograd.RULES[op]

    def forward(ctx: Any, *arguments: Any) -> Any:
        results = kernel(*arguments)
        if save is not None:
            save(ctx, arguments, results)
        return results

    methods = {"forward": staticmethod(forward), "backward": staticmethod(backward)}
    function: Any = type(op.name, (torch.autograd.Function,), methods)
    apply: Callable[..., Any] = function.apply
    return apply


def _register(op: Operator) -> None:
    name = f"normfuse::{op.function}"
    _library.define(_schema(op), tags=(torch.Tag.pt2_compliant_tag,))
    # For every device, so that it is the library that refuses one.
    _library.impl(op.function, _kernel(op), "CompositeExplicitAutograd")
    torch.library.register_fake(name, _shapes.RULES[op], lib=_library)
    save, backward = _autograd.RULES[op]
    torch.library.register_autograd(name, backward, setup_context=save, lib=_library)


_core.bind_torch(_WATCHERS)
_library = torch.library.Library("normfuse", "DEF")
for _op in _operators.ALL:
    _register(_op)
EAGER_FUNCTIONS = {op: _eager_function(op) for op in _operators.ALL}
