"""Rewriting an operator and the `quantize` after it into one, with the same bits."""

from typing import Any

import torch
from torch.fx import Node

from normfuse._operators import OPERATORS, Operator
from normfuse._torch.library import overload_of
from normfuse.torch._graph_edits import RefusalError, insert, outputs_of, substitute, value_of

_QUANTIZE = OPERATORS["Quantize"]
QUANTISABLE = {overload_of(op): op for op in OPERATORS.values() if f"{op.name}Quant" in OPERATORS}


def fuse_quantize(producer: Node) -> Node | None:
    """None if no `quantize` reads its result."""
    op = QUANTISABLE.get(producer.target)
    if op is None:
        return None
    results = [producer] if len(op.outputs) == 1 else outputs_of(producer, 0)
    readers = [reader for result in results for reader in result.users]
    quantize = next((each for each in readers if each.target is overload_of(_QUANTIZE)), None)
    if quantize is None:
        return None
    if len(readers) > 1 or any(each in results for each in quantize.args[1:]):
        raise RefusalError("something beside quantize reads its result")
    sums: list[Node] = []
    for index, port in enumerate(op.outputs[1:], 1):
        if port.name == "x":
            sums = outputs_of(producer, index)
        elif outputs_of(producer, index):
            raise RefusalError(f"its {port.name} is needed, which the quantising operator lacks")
    place = min([quantize, *[reader for each in sums for reader in each.users]])
    if any(
        isinstance(each, Node) and (each in sums or each >= place) for each in quantize.args[1:]
    ):
        raise RefusalError("the sum is needed before the calibration is known")

    own = op.named(producer.args)
    own["rounding"] = _rounding_of(op, own, value_of(results[0]).dtype)
    of_quantize = {k: v for k, v in _QUANTIZE.named(quantize.args).items() if k != "x"}
    arguments = {"beta": None, **own, **of_quantize}
    fused, *outputs = insert(OPERATORS[f"{op.name}Quant"], arguments, place, producer)
    for output in list(quantize.users):
        index = output.args[1]  # type: ignore[assignment]
        substitute(output, outputs[index])
    producer.graph.erase_node(quantize)
    for each in sums:
        outputs[-1].meta["is_fused_sum"] = True
        substitute(each, outputs[-1])
    for unread in (*producer.users, producer):
        producer.graph.erase_node(unread)
    return fused


def _rounding_of(op: Operator, arguments: dict[str, Any], result: torch.dtype) -> str:
    """The fused "once" rounds nothing, and the others round the result to x's dtype."""
    dtypes = {value_of(arguments[k]).dtype for k in ("x", "x1", "x2", "gate") if k in arguments}
    own = dtypes.pop() if len(dtypes) == 1 else torch.float32
    rounding: str = arguments.get("rounding", "unfused")
    # Without an add or a gate, "unfused" and "once" are the same.
    if own == torch.float32 or ("x" in arguments and rounding != "llama"):
        rounding = "unfused" if result == own else "once"
    if result != (torch.float32 if rounding == "once" else own):
        raise RefusalError("no rounding of the quantising operator has its bits")
    return rounding
