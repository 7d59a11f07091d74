"""PyTorch: the plain formula, its built-in operators, and the formula compiled."""

import ctypes
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from cases import C0, EPSILON, GROUP, Array, Case, Runners, inputs_of, outputs_of
from torch import Tensor
from torch._inductor import config
from torch.nn import functional

VERSION = torch.__version__
# Its own test of the compiler can fail under conda, and it then writes scalar code without a word.
config.cpp.vec_isa_ok = True
# Its code calls Sleef, which conda has as a library apart.
for sleef in Path(sys.prefix).glob("lib/libsleef.so"):
    ctypes.CDLL(str(sleef), ctypes.RTLD_GLOBAL)


def tensor_of(array: Array) -> Tensor:
    return torch.from_numpy(array.view(f"i{array.itemsize}")).view(getattr(torch, array.dtype.name))


def tensors_of(case: Case) -> dict[str, Tensor]:
    tensors = {name: tensor_of(array) for name, array in inputs_of(case).items()}
    if case.op.endswith("qkv"):
        tensors["x"] = tensors["x"][:, : case.shape[1]]
    return tensors


def _rms_formula(x: Tensor, gamma: Tensor) -> Tensor:
    v = x.float()
    return (v * torch.rsqrt(v.pow(2).mean(-1, keepdim=True) + EPSILON) * gamma).to(x.dtype)


def _rms_built_in(x: Tensor, gamma: Tensor) -> Tensor:
    return functional.rms_norm(x, gamma.shape, gamma, EPSILON)


def _rms_family(op: str, norm: Callable[[Tensor, Tensor], Tensor]) -> Callable[..., Any]:
    def with_add(x: Tensor, gamma: Tensor, residual: Tensor) -> tuple[Tensor, ...]:
        total = x + residual
        y = norm(total, gamma)
        return (y, total, y.float()) if op == "AddRmsNormCast" else (y, total)

    return with_add if op.startswith("Add") else norm


def _layer_norm(x: Tensor, gamma: Tensor, beta: Tensor) -> Tensor:
    return functional.layer_norm(x, gamma.shape, gamma, beta, EPSILON)


def _rms_grad(x: Tensor, gamma: Tensor, dy: Tensor, _mean: Tensor, rstd: Tensor) -> Any:
    h = x * rstd
    g = dy.float() * gamma
    return ((g - h * (g * h).mean(-1, keepdim=True)) * rstd).to(x.dtype), (dy * h).sum(0)


def _layer_grad(
    x: Tensor, gamma: Tensor, beta: Tensor, dy: Tensor, mean: Tensor, rstd: Tensor
) -> Any:
    return torch.ops.aten.native_layer_norm_backward.default(
        dy, x, gamma.shape, mean, rstd, gamma, beta, [True, True, True]
    )


def _gated(gate: Tensor, up: Tensor) -> Tensor:
    return functional.silu(gate) * up


def _rope(x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    first, second = x.chunk(2, -1)
    return x * cos + torch.cat((-second, first), -1) * sin


def _permuted(op: str, x: Tensor) -> Tensor:
    if op.endswith("NHWC"):
        return x.permute(0, 2, 3, 1)
    return x.unflatten(1, (-1, C0)).permute(0, 1, 3, 4, 2)


def _quantised(y: Tensor, is_fp8: bool) -> tuple[Tensor, Tensor]:
    v = y.float().unflatten(-1, (-1, GROUP if is_fp8 else y.shape[-1]))
    largest = 448 if is_fp8 else 127
    scale = (v.abs().amax(-1, keepdim=True) / largest).clamp_min(2.0**-126)
    quotient = (v / scale).clamp(-largest, largest)
    codes = quotient.to(torch.float8_e4m3fn) if is_fp8 else quotient.round().to(torch.int8)
    return codes.flatten(-2), scale.squeeze(-1)


def _quantising(op: str, norm: Callable[[Tensor, Tensor], Tensor]) -> Callable[..., Any]:
    parts: dict[str, Callable[..., Any]] = {
        "": lambda x: x,
        "RmsNorm": norm,
        "AddRmsNorm": _rms_family("AddRmsNorm", norm),
        "LayerNorm": _layer_norm,
        "GatedActivation": _gated,
    }
    part, is_fp8 = parts[op.partition("Quant")[0]], op.endswith("fp8")

    def function(*arguments: Tensor) -> tuple[Tensor, ...]:
        results = part(*arguments)
        y, *others = results if isinstance(results, tuple) else (results,)
        return *_quantised(y, is_fp8), *others

    return function


def _compiled(function: Callable[..., Any], arguments: list[Tensor]) -> Callable[[], Any]:
    torch.compiler.reset()
    compiled = torch.compile(function, dynamic=False)
    return lambda: compiled(*arguments)


def _mappings(case: Case, x: Tensor) -> Runners:
    out = tensor_of(outputs_of(case)[0])
    source = x if case.op.startswith("Cast") else _permuted(case.op, x)

    def function(x: Tensor) -> Tensor:
        return x.to(out.dtype) if case.op.startswith("Cast") else _permuted(case.op, x).contiguous()

    return {
        "PyTorch built-in": lambda: out.copy_(source),
        "torch.compile": _compiled(function, [x]),
    }


def runners(case: Case) -> Runners:
    op, tensors = case.op, tensors_of(case)
    arguments = list(tensors.values())
    if op.startswith(("Cast", "TransData")):
        return _mappings(case, tensors["x"])
    if "Quant" in op:
        formula, built_in = _quantising(op, _rms_formula), _quantising(op, _rms_built_in)
        return {
            "PyTorch eager": lambda: built_in(*arguments),
            "torch.compile": _compiled(formula, arguments),
        }
    if op in ("GatedActivation", "Rope"):
        plain = _rope if op == "Rope" else _gated
        return {
            "PyTorch eager": lambda: plain(*arguments),
            "torch.compile": _compiled(plain, arguments),
        }
    if op == "RmsNormGrad":
        leaves = [tensors[name].detach().requires_grad_() for name in ("x", "gamma")]
        y = _rms_built_in(*leaves)
        return {
            "PyTorch eager": lambda: _rms_grad(*arguments),
            "PyTorch built-in": lambda: torch.autograd.grad(
                y, leaves, tensors["dy"], retain_graph=True
            ),
            "torch.compile": _compiled(_rms_grad, arguments),
        }
    if op.startswith("LayerNorm"):
        function = _layer_grad if op == "LayerNormGrad" else _layer_norm
        # With float32 weights, the built-in gradient takes float32 statistics.
        own = [t.float() if t.ndim == 1 and op == "LayerNormGrad" else t for t in arguments]
        return {
            "PyTorch built-in": lambda: function(*own),
            "torch.compile": _compiled(function, own),
        }
    formula, built_in = _rms_family(op, _rms_formula), _rms_family(op, _rms_built_in)
    return {
        "PyTorch eager": lambda: formula(*arguments),
        "PyTorch built-in": lambda: built_in(*arguments),
        "torch.compile": _compiled(formula, arguments),
    }
