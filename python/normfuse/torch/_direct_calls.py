"""Making Inductor's code call the kernels themselves.

By then PyTorch has seen to gradients, modes and subclasses. Asking again takes nearly as long as
the rest of a call on one row, once a matrix product has emptied the caches.
"""

from collections.abc import Callable
from typing import Any

from torch import Tensor

from normfuse._operators import OPERATORS


def _write_call(node: Any, write_line: Callable[[str], None]) -> None:
    callee = overload = node.python_kernel_name
    inputs = (each.meta.get("val") for each in node.fx_node.all_input_nodes)
    if not any(isinstance(x, Tensor) and x.is_neg() for x in inputs):
        callee = (
            f"({overload} if torch.autograd.profiler._is_profiler_enabled else {overload}.kernel)"
        )
    # Inductor names those that have their default, in order. The kernel has a name only for one.
    named = [
        each if each.startswith("skipped=") else each.partition("=")[2]
        for each in node.codegen_kwargs()
    ]
    arguments = ", ".join([*node.codegen_args(), *named])
    write_line(f"{node.get_name()} = {callee}({arguments})")


def register() -> None:
    try:
        from torch._inductor.codegen.custom_extern_kernel_codegen import (
            CUSTOM_EXTERN_KERNEL_CODEGEN,
            CustomCodegen,
        )
    except ModuleNotFoundError:  # PyTorch 2.10 has no such hook, so its code calls the operators.
        return
    for op in OPERATORS.values():
        if len(op.inputs) > 1:
            name = f"torch.ops.normfuse.{op.function}.default"
            CUSTOM_EXTERN_KERNEL_CODEGEN[name] = CustomCodegen(python=_write_call)
