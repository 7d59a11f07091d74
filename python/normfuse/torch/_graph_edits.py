"""Reading and editing the graphs in which the backend fuses."""

import operator
from typing import Any

from torch.fx import Node

from normfuse._operators import Operator
from normfuse._torch.library import overload_of


class RefusalError(Exception):
    """Says why an operator stays as it is."""


def value_of(argument: Any) -> Any:
    return argument.meta.get("val") if isinstance(argument, Node) else argument


def outputs_of(node: Node, index: int) -> list[Node]:
    """Those nodes that pick that output, and are read."""
    return [output for output in node.users if output.args[1] == index and output.users]


def insert(op: Operator, arguments: dict[str, Any], place: Node, origin: Node) -> list[Node]:
    """Before `place`. Returns the node, and then its outputs."""
    graph, ordered = place.graph, tuple(arguments[name] for name in op.arguments)
    with value_of(ordered[0]).fake_mode:
        values = overload_of(op)(*map(value_of, ordered))
    with graph.inserting_before(place):
        fused = graph.call_function(overload_of(op), ordered)
        outputs = [graph.call_function(operator.getitem, (fused, i)) for i in range(len(values))]
    names = {k: v for k, v in origin.meta.items() if k in ("nn_module_stack", "stack_trace")}
    for node, value in zip((fused, *outputs), (values, *values), strict=True):
        node.meta.update(names, val=value)
    return [fused, *outputs]


def substitute(old: Node, new: Node) -> None:
    old.replace_all_uses_with(new)
    old.graph.erase_node(old)
