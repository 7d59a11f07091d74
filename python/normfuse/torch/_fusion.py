"""Rewriting add -> norm -> cast or quantize, and norm -> rope, into one operator.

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
from normfuse.torch._graph_edits import RefusalError, insert, outputs_of, substitute, value_of
from normfuse.torch._quantize_fusion import QUANTISABLE, fuse_quantize
from normfuse.torch._trial import FLOAT_TYPES

_NORMS = {overload_of(OPERATORS[name]): OPERATORS[name] for name in ("RmsNorm", "LayerNorm")}

_OPERATORS = {overload_of(op): op for op in OPERATORS.values() if len(op.outputs) > 1}


def fuse(root: GraphModule, report: FusionReport) -> None:
    """In place, and in subgraphs too, such as the branches of `torch.cond`."""
    for module in root.modules():
        if not isinstance(module, GraphModule):
            continue
        for node in [each for each in module.graph.nodes if each.target in QUANTISABLE]:
            name = name_of(node)
            fused, why = _fuse_norm(node) if node.target in _NORMS else (None, None)
            try:
                fused = fuse_quantize(fused or node) or fused
            except RefusalError as error:
                why = str(error)
            if fused is not None:
                report.fused.append((name, _OPERATORS[fused.target].function))
            elif why is not None:
                report.left.append((name, why))
        for node in module.graph.nodes:
            if node.target in _OPERATORS:
                _skip_unread_outputs(node)
        module.graph.lint()
        module.recompile()


def _fuse_norm(norm: Node) -> tuple[Node | None, str | None]:
    """What it has become, if anything, and why it has taken no add."""
    try:
        fused = _fuse_add(norm)
    except RefusalError as error:
        return _fuse_rope(norm) or (norm if _take_narrowing(norm) else None), str(error)
    _take_narrowing(fused)
    return fused, None


def name_of(norm: Node) -> str:
    paths = [path for path, _ in norm.meta.get("nn_module_stack", {}).values()]
    if not paths:
        return norm.name
    # Dynamo's paths are expressions, such as L['self'].layers[0].norm. Under a decorator, the
    # model is L['args'][0].
    dotted = re.sub(r"(?:\._modules)?\['?([^]']*)'?\]", r".\1", paths[-1])
    return re.sub(r"^[LG]\.((self|args\.0)\b\.?)?", "", dotted)


def _fuse_add(norm: Node) -> Node:
    plain = _NORMS[norm.target]
    arguments = plain.named(norm.args)
    add = arguments.pop("x")
    _check_add(add)
    _check_weights(add, arguments)

    cast = None
    if plain.name == "LayerNorm":
        op = OPERATORS["AddLayerNorm"]
    else:
        cast = _widening_cast(norm) if _suits_add_rms_norm_cast(add, arguments) else None
        op = OPERATORS["AddRmsNorm" if cast is None else "AddRmsNormCast"]
    # Without an add, "once" is the same as "unfused". With one, it would skip the sum's rounding.
    if arguments.get("rounding", "once") == "once":
        arguments["rounding"] = "unfused"
    arguments.update(x1=add.args[0], x2=add.args[1], bias=None)
    return _replace(add, norm, cast, op, arguments)


def _check_add(add: Node) -> None:
    if add.meta.get("is_fused_sum"):
        raise RefusalError("another norm has taken its add")
    if str(add.target) != "aten.add.Tensor":
        raise RefusalError("its input does not come straight from an add")
    alpha = add.kwargs.get("alpha", 1)
    if isinstance(alpha, Node) or alpha != 1:
        raise RefusalError("the add's alpha is not 1")
    x1, x2 = map(value_of, add.args)
    if not (isinstance(x1, Tensor) and isinstance(x2, Tensor)):
        raise RefusalError("the add is of a number")
    if x1.device.type != "cpu" or x2.device.type != "cpu":
        raise RefusalError("the add is not on the CPU")
    if x1.dtype not in FLOAT_TYPES or x2.dtype not in FLOAT_TYPES:
        raise RefusalError(f"the add mixes {x1.dtype} and {x2.dtype}")
    # For every length that the compiled code will accept, not just for the example's.
    if x1.ndim != x2.ndim or not statically_known_true(sym_eq(x1.shape, x2.shape)):
        raise RefusalError("the add may broadcast")
    # The fused sum is contiguous, and a view or the caller may count on the add's strides.
    if len(add.users) > 1 and not is_contiguous(value_of(add)):
        raise RefusalError("the sum is not contiguous, and something else reads it")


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
            raise RefusalError(f"it has no {name}, which the fused operator needs")
    first_reader = min(add.users)
    if any(isinstance(a, Node) and (a is add or a >= first_reader) for a in arguments.values()):
        raise RefusalError("the sum is needed before the weights are known")


def _suits_add_rms_norm_cast(add: Node, arguments: dict[str, Any]) -> bool:
    dtype, gamma = value_of(add).dtype, value_of(arguments["gamma"])
    return (
        dtype != torch.float32
        and arguments["dtype"] in (None, dtype)
        and gamma.dtype in (dtype, torch.float32)
        and arguments["axes"] in (None, gamma.ndim)
    )


def _readers_of_y(norm: Node) -> list[Node]:
    return [reader for output in outputs_of(norm, 0) for reader in output.users]


def _cast_to(node: Node) -> Any:
    """The dtype, if it is a plain cast."""
    if node.target is overload_of(OPERATORS["Cast"]):
        is_plain = node.args[2] == "none" and (node.args[1] == torch.float32 or not node.args[3])
        return node.args[1] if is_plain else None
    # Operators such as silu widen their input too, which Inductor does with no float32 tensor.
    is_written = str(node.meta.get("original_aten")) == "aten._to_copy.default"
    return (
        node.args[1]
        if is_written and str(node.target) == "prims.convert_element_type.default"
        else None
    )


def _widening_cast(norm: Node) -> Node | None:
    return min(
        (each for each in _readers_of_y(norm) if _cast_to(each) == torch.float32), default=None
    )


def _take_narrowing(norm: Node) -> bool:
    """Where a float32 y is read by nothing but casts to one 16-bit dtype, as under autocast."""
    op, casts = _OPERATORS[norm.target], _readers_of_y(norm)
    dtypes = set(map(_cast_to, casts))
    if (
        "dtype" not in op.arguments
        or value_of(norm)[0].dtype != torch.float32
        or dtypes not in ({torch.float16}, {torch.bfloat16})
    ):
        return False
    norm.args = tuple({**op.named(norm.args), "dtype": dtypes.pop()}.values())
    # Inductor would pair these with the arguments, of which there are now more.
    norm.meta.pop("eager_input_vals", None)
    norm.meta["val"] = (value_of(casts[0]), *value_of(norm)[1:])
    for cast in casts:
        y: Any = cast.args[0]
        y.meta["val"] = value_of(norm)[0]
        substitute(cast, y)
    return True


def _replace(
    add: Node, norm: Node, cast: Node | None, op: Operator, arguments: dict[str, Any]
) -> Node:
    fused, *outputs = insert(op, arguments, min(add.users), norm)
    outputs[-1].meta["is_fused_sum"] = True
    # The norm's outputs come in their own order, after the cast's and before the sum.
    if cast is not None:
        substitute(cast, outputs.pop(0))
    for output in list(norm.users):
        index: Any = output.args[1]
        substitute(output, outputs[index])
    norm.graph.erase_node(norm)
    substitute(add, outputs[-1])
    return fused


def _fuse_rope(norm: Node) -> Node | None:
    """Permutations of the leading axes may lie between the two, as attention has them."""
    plain, rope = _NORMS[norm.target], OPERATORS["Rope"]
    arguments = plain.named(norm.args)
    x = value_of(arguments["x"])
    gamma = value_of(arguments["gamma"])
    if (
        plain.name != "RmsNorm"
        or arguments["axes"] not in (None, 1)
        or arguments["dtype"] not in (None, x.dtype)
        or (gamma is not None and gamma.ndim != 1)
        or x.device.type != "cpu"
    ):
        return None
    chain, order = outputs_of(norm, 0), list(range(x.ndim))
    while len(chain) > 0 and len(chain[-1].users) == 1 and len(outputs_of(norm, 0)) == 1:
        chain.append(reader := next(iter(chain[-1].users)))
        if reader.target is not torch.ops.aten.permute.default:
            break
        order = [order[axis] for axis in reader.args[1]]  # type: ignore[index, union-attr]
    if len(chain) < 2 or chain[-1].target is not overload_of(rope) or order[-1] != x.ndim - 1:
        return None
    turn, rstds = chain[-1], outputs_of(norm, 1)
    is_permuted = order != sorted(order)
    # The backward graph counts on the strides of the rstd that it is given.
    if chain[-2] in turn.args[1:] or any(is_permuted or min(each.users) < turn for each in rstds):
        return None

    if is_permuted:
        with norm.graph.inserting_before(turn), x.fake_mode:
            arguments["x"] = norm.graph.call_function(
                torch.ops.aten.permute.default, (arguments["x"], order)
            )
            arguments["x"].meta["val"] = x.permute(order)
    of_rope = rope.named(turn.args)
    arguments = {**of_rope, **arguments, "rope_rounding": of_rope["rounding"]}
    fused, y, rstd = insert(OPERATORS["RmsNormRope"], arguments, turn, norm)
    substitute(turn, y)
    for node in reversed(chain[:-1]):
        norm.graph.erase_node(node)
    for output in list(norm.users):
        substitute(output, rstd)
    norm.graph.erase_node(norm)
    return fused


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
        node.meta["val"] = tuple(None if i in skipped else v for i, v in enumerate(value_of(node)))
