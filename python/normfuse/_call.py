"""How a function's arguments reach its operator."""

import sys
from typing import Any

from normfuse._operators import OPERATORS


def call(name: str, result: Any, inputs: tuple[Any, ...], out: Any, **attributes: Any) -> Any:
    """`result` is the named tuple for the outputs, or None if there is one."""
    op = OPERATORS[name]
    torch = sys.modules.get("torch")
    if torch is None or not torch.compiler.is_dynamo_compiling():
        results = op.native.call(inputs, attributes, out, result)
        if results is not NotImplemented:
            return results
    from normfuse._torch.dispatch import dispatch

    results = dispatch(op, inputs, attributes, out)
    return results[0] if result is None else result(*results)
