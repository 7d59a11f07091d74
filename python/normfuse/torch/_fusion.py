"""Rewriting add -> norm (-> cast) into one operator.

This works on the forward graph that AOTAutograd has traced, not on Dynamo's. There, autocast and
grad modes are resolved, the backward graph is already made, and nothing is written in place but
inputs, at the very end. So a node stands for one value, wherever it is read.
"""

import operator
import re
from typing import Any

import torch
from torch import Tensor
from torch.fx import GraphModule, Node
from torch.fx.experimental.symbolic_shapes import statically_known_true, sym_eq

from normfuse._operators import OPERATORS, Operator
from normfuse._torch.library import overload_of
from normfuse.torch._fusion_report import FusionReport

_NORMS = {overload_of(OPERATORS[name]): OPERATORS[name] for name in ("RmsNorm", "LayerNorm")}

_OPERATORS = {overload_of(op): op for op in OPERATORS.values() if len(op.outputs) > 1}


class _RefusalError(Exception):
    """Says why a norm stays as it is."""


def fuse(root: GraphModule, report: FusionReport) -> None:
    """In place, and in subgraphs too, such as the branches of `torch.cond`."""
    for module in root.modules():
        if not isinstance(module, GraphModule):
            continue
        for norm in [node for node in module.graph.nodes if node.target in _NORMS]:
            name = name_of(norm)
            try:
                report.fused.append((name, _fuse_norm(norm).function))
            except _RefusalError as error:
                report.left.append((name, str(error)))
        for node in module.graph.nodes:
            if node.target in _OPERATORS:
                _skip_unread_outputs(node)
        module.graph.lint()
        module.recompile()


def name_of(norm: Node) -> str:
    paths = [path for path, _ in norm.meta.get("nn_module_stack", {}).values()]
    if not paths:
        return norm.name
    # Dynamo's paths are expressions, such as L['self'].layers[0].norm. Under a decorator, the
    # model is L['args'][0].
    dotted = re.sub(r"(?:\._modules)?\['?([^]']*)'?\]", r".\1", paths[-1])
    return re.sub(r"^[LG]\.((self|args\.0)\b\.?)?", "", dotted)


def _fuse_norm(norm: Node) -> Operator:
    plain = _NORMS[norm.target]
    arguments: dict[str, Any] = dict(zip(plain.arguments, norm.args, strict=True))
    add = arguments.pop("x")
    _check_add(add)
    _check_weights(add, arguments)

    cast = None
    if plain.name == "LayerNorm":
        op = OPERATORS["AddLayerNorm"]
    else:
        cast = _widening_cast(norm)
        op = OPERATORS["AddRmsNorm" if cast is None else "AddRmsNormCast"]
    # Without an add, "once" is the same as "unfused". With one, it would skip the sum's rounding.
    if arguments.get("rounding", "once") == "once":
        arguments["rounding"] = "unfused"
    arguments.update(x1=add.args[0], x2=add.args[1], bias=None)
    _replace(add, norm, cast, op, [arguments[name] for name in op.arguments])
    return op


def _value(argument: Any) -> Any:
    return argument.meta.get("val") if isinstance(argument, Node) else argument


def _check_add(add: Node) -> None:
    if add.meta.get("is_fused_sum"):
        raise _RefusalError("another norm has taken its add")
    if str(add.target) != "aten.add.Tensor":
        raise _RefusalError("its input does not come straight from an add")
    alpha = add.kwargs.get("alpha", 1)
    if isinstance(alpha, Node) or alpha != 1:
        raise _RefusalError("the add's alpha is not 1")
    x1, x2 = map(_value, add.args)
    if not (isinstance(x1, Tensor) and isinstance(x2, Tensor)):
        raise _RefusalError("the add is of a number")
    if x1.device.type != "cpu" or x2.device.type != "cpu":
        raise _RefusalError("the add is not on the CPU")
    if x1.dtype != x2.dtype:
        raise _RefusalError(f"the add mixes {x1.dtype} and {x2.dtype}")
    # For every length that the compiled code will accept, not just for the example's.
    if x1.ndim != x2.ndim or not statically_known_true(sym_eq(x1.shape, x2.shape)):
        raise _RefusalError("the add may broadcast")
    # The fused sum is contiguous, and a view or the caller may count on the add's strides.
    if len(add.users) > 1 and not is_contiguous(_value(add)):
        raise _RefusalError("the sum is not contiguous, and something else reads it")


def is_contiguous(tensor: Tensor) -> bool:
    """Unlike the method, this adds no guard."""
    strides = zip(
        tensor.shape, tensor.stride(), tensor.new_empty(tensor.shape).stride(), strict=True
    )
    return all(
        statically_known_true(length == 1) or statically_known_true(stride == wanted)
        for length, stride, wanted in strides
    )


def _check_weights(add: Node, arguments: dict[str, Any]) -> None:
    for name in "gamma", "beta":
        if name in arguments and arguments[name] is None:
            raise _RefusalError(f"it has no {name}, which the fused operator needs")
    # The norm raises an error for this, which must not be lost.
    if arguments["axes"] not in (None, _value(arguments["gamma"]).ndim):
        raise _RefusalError("axes is not gamma's rank")
    first_reader = min(add.users)
    if any(isinstance(a, Node) and (a is add or a >= first_reader) for a in arguments.values()):
        raise _RefusalError("the sum is needed before the weights are known")


def _widening_cast(norm: Node) -> Node | None:
    if _value(norm.args[0]).dtype not in (torch.float16, torch.bfloat16):
        return None
    readers = (reader for output in norm.users if output.args[1] == 0 for reader in output.users)
    return min(filter(_is_cast_to_float32, readers), default=None)


def _is_cast_to_float32(node: Node) -> bool:
    if node.target is overload_of(OPERATORS["Cast"]):
        return node.args[1:3] == (torch.float32, "none")
    # Operators such as silu widen their input too, which Inductor does with no float32 tensor.
    return (
        str(node.target) == "prims.convert_element_type.default"
        and node.args[1] == torch.float32
        and str(node.meta.get("original_aten")) == "aten._to_copy.default"
    )


def _replace(add: Node, norm: Node, cast: Node | None, op: Operator, arguments: list[Any]) -> None:
    graph = norm.graph
    example = _value(add)
    with example.fake_mode:
        values = overload_of(op)(*map(_value, arguments))
    with graph.inserting_before(min(add.users)):
        fused = graph.call_function(overload_of(op), tuple(arguments))
        outputs = [graph.call_function(operator.getitem, (fused, i)) for i in range(len(values))]
    origin = {k: v for k, v in norm.meta.items() if k in ("nn_module_stack", "stack_trace")}
    for node, value in zip((fused, *outputs), (values, *values), strict=True):
        node.meta.update(origin, val=value)
    outputs[-1].meta["is_fused_sum"] = True

    # The norm's outputs come in their own order, after the cast's and before the sum.
    if cast is not None:
        _substitute(cast, outputs.pop(0))
    for output in list(norm.users):
        index: Any = output.args[1]
        _substitute(output, outputs[index])
    graph.erase_node(norm)
    _substitute(add, outputs[-1])


def _skip_unread_outputs(node: Node) -> None:
    ports = _OPERATORS[node.target].outputs
    if any(user.target is not operator.getitem for user in node.users):
        return
    for unread in [user for user in node.users if not user.users]:
        node.graph.erase_node(unread)
    read = {user.args[1] for user in node.users}
    skipped = [i for i, port in enumerate(ports) if port.optional and i not in read]
    if read and skipped:
        node.kwargs = {"skipped": sum(1 << i for i in skipped)}
        node.meta["val"] = tuple(None if i in skipped else v for i, v in enumerate(_value(node)))


def _substitute(old: Node, new: Node) -> None:
    old.replace_all_uses_with(new)
    old.graph.erase_node(old)
