"""Turning `F.rms_norm` and `F.layer_norm` into the library's, where an add can then be fused.

This works on Dynamo's graph, since AOTAutograd takes them apart.
"""

import operator
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.fx import GraphModule, Node
from torch.fx.experimental.symbolic_shapes import statically_known_true, sym_eq

from normfuse._operators import OPERATORS
from normfuse._torch.library import overload_of
from normfuse.torch._fusion import is_contiguous, name_of
from normfuse.torch._fusion_report import FusionReport
from normfuse.torch._modules import DEFAULT_EPS
from normfuse.torch._trial import FLOAT_TYPES

_RMS_NORM = "RmsNorm", {"input": None, "normalized_shape": None, "weight": None, "eps": None}
_LAYER_NORM = (
    "LayerNorm",
    {"input": None, "normalized_shape": None, "weight": None, "bias": None, "eps": 1e-5},
)
# With the arguments in order, and their defaults.
_NORMS: dict[Any, tuple[str, dict[str, Any]]] = {
    F.rms_norm: _RMS_NORM,
    torch.rms_norm: _RMS_NORM,
    F.layer_norm: _LAYER_NORM,
    torch.layer_norm: _LAYER_NORM,
}
_ADDS = (operator.add, operator.iadd, torch.add, "add", "add_")


def adopt(root: GraphModule, report: FusionReport) -> None:
    """In place, and in subgraphs too."""
    for module in root.modules():
        if not isinstance(module, GraphModule):
            continue
        for node in [node for node in module.graph.nodes if node.target in _NORMS]:
            name, defaults = _NORMS[node.target]
            given = {**defaults, **dict(zip(defaults, node.args, strict=False)), **node.kwargs}
            if reason := _objection(node, given):
                report.left.append((name_of(node), f"{reason}, so it is left to Inductor"))
            else:
                _replace(node, name, given)
        module.recompile()


def _example(argument: Any) -> Any:
    return argument.meta.get("example_value") if isinstance(argument, Node) else argument


def _objection(norm: Node, given: dict[str, Any]) -> str:
    add, x = given["input"], _example(given["input"])
    if add.target not in _ADDS or len(add.args) != 2 or add.kwargs:
        return "it is PyTorch's, and no plain add comes straight before it"
    weights = [_example(given[name]) for name in ("weight", "bias") if name in given]
    if any(weight is None for weight in weights):
        return "it lacks a weight or a bias"
    addends = list(map(_example, add.args))
    tensors = [x, *addends, *weights]
    if not all(isinstance(t, Tensor) and t.is_cpu and not _is_subclass(t) for t in tensors):
        return "not all its operands are plain tensors on the CPU"
    if (
        any(t.dtype not in FLOAT_TYPES for t in addends)
        # An add in place keeps the first addend's dtype, where the fused one would widen it.
        or x.dtype != torch.promote_types(*(t.dtype for t in addends))
        or _example(norm).dtype != x.dtype
        or {weight.dtype for weight in weights} not in ({x.dtype}, {torch.float32})
    ):
        return "no fused operator has its dtypes"
    if not all(
        t.ndim == x.ndim and statically_known_true(sym_eq(t.shape, x.shape)) for t in addends
    ):
        return "the add may broadcast"
    if not is_contiguous(x) or x.ndim > 8 or statically_known_true(x.numel() == 0):
        return "the sum is not contiguous, is empty or has over 8 axes"
    if isinstance(given["eps"], int | float) and not 0 <= given["eps"] < 1e30:
        return "the library refuses its eps"
    return ""


def _is_subclass(example: Tensor) -> bool:
    return type(example) is not torch._subclasses.FakeTensor


def _replace(norm: Node, name: str, given: dict[str, Any]) -> None:
    op = OPERATORS[name]
    arguments = {
        "x": given["input"],
        "gamma": given["weight"],
        "beta": given.get("bias"),
        "axes": None,
        "dtype": None,
        "epsilon": DEFAULT_EPS if given["eps"] is None else given["eps"],
        "rounding": "unfused",
        "gamma_offset": 0.0,
    }
    with norm.graph.inserting_before(norm):
        ours = norm.graph.call_function(overload_of(op), tuple(arguments[a] for a in op.arguments))
    ours.meta = {key: value for key, value in norm.meta.items() if key != "example_value"}
    norm.target, norm.args, norm.kwargs = operator.getitem, (ours, 0), {}
