"""normfuse, on PyTorch's tensors."""

from functools import partial
from typing import Any

import torch
from cases import EPSILON, GROUP, Case, Runners, outputs_of
from with_torch import tensor_of, tensors_of

import normfuse
import normfuse.torch
from normfuse._operators import OPERATORS

VERSION = f"{normfuse.__version__} ({normfuse.targets()[0]})"


def runners(case: Case) -> Runners:
    op, t = case.op, tensors_of(case)
    room = [tensor_of(array) for array in outputs_of(case)]
    mean, rstd = torch.empty(2, case.shape[0], 1)
    function: Any
    out: Any
    arguments: tuple[Any, ...]
    if "Quant" in op:
        function, out = getattr(normfuse, OPERATORS[op.split()[0]].function), tuple(room)
        if op.endswith("fp8"):
            function = partial(function, dtype="float8_e4m3fn", group=GROUP)
        arguments = tuple(t[name] for name in ("x", "residual", "up", "gamma", "beta") if name in t)
        arguments += (EPSILON,) * ("Norm" in op)
    elif op in ("GatedActivation", "Rope"):
        function, out = getattr(normfuse, OPERATORS[op].function), room[0]
        arguments = tuple(t.values())
    elif op.startswith("Add"):
        function = normfuse.add_rms_norm_cast if op.endswith("Cast") else normfuse.add_rms_norm
        arguments = (t["x"], t["residual"], t["gamma"], EPSILON)
        out = (*room[2:], room[0], rstd, room[1])
    elif op == "RmsNorm":
        function, arguments, out = normfuse.rms_norm, (t["x"], t["gamma"], EPSILON), (*room, rstd)
    elif op == "RmsNormGrad":
        function, out = normfuse.rms_norm_grad, tuple(room)
        arguments = (t["dy"], t["x"], t["rstd"], t["gamma"])
    elif op == "LayerNormGrad":
        function, out = normfuse.layer_norm_grad, tuple(room)
        arguments = (t["dy"], t["x"], t["mean"], t["rstd"], t["gamma"])
    elif op.startswith("LayerNorm"):
        function, out = normfuse.layer_norm, (*room, mean, rstd)
        arguments = (t["x"], t["gamma"], t["beta"], EPSILON)
    elif op.startswith("Cast"):
        function, arguments, out = normfuse.cast, (t["x"], room[0].dtype), room[0]
    else:
        function, arguments, out = normfuse.trans_data, (t["x"], "NCHW", op.split()[-1]), room[0]
    return {
        "out=": partial(function, *arguments, out=out),
        "allocating": partial(function, *arguments),
    }


def in_order(results: Any) -> Any:
    """As the peers give them."""
    if isinstance(results, normfuse.AddRmsNormCastResult):
        return results.y2, results.x, results.y1
    if isinstance(results, normfuse.AddRmsNormResult):
        return results.y, results.x
    return results.y if hasattr(results, "y") else results
