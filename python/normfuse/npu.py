"""torch_npu's norms, rotations, SwiGLU and quantisation, on CPU tensors.

With `import normfuse.npu as torch_npu`, a model's code for them runs with no NPU.
"""

import itertools
import os
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

import normfuse
from normfuse._torch.dispatch import check_target

__all__ = [
    "npu_add_layer_norm",
    "npu_add_rms_norm",
    "npu_add_rms_norm_cast",
    "npu_add_rms_norm_dynamic_quant",
    "npu_add_rms_norm_quant",
    "npu_add_rms_norm_v2",
    "npu_apply_rotary_pos_emb",
    "npu_dynamic_quant",
    "npu_gemma_rms_norm",
    "npu_interleave_rope",
    "npu_rms_norm",
    "npu_rms_norm_backward",
    "npu_rms_norm_quant",
    "npu_rotary_mul",
    "npu_rotary_mul_backward",
    "npu_swiglu",
    "npu_swiglu_backward",
]

_Tensors = tuple[Tensor, ...]


def _require(name: str, value: object, *served: object) -> None:
    if value not in served:
        raise ValueError(f"{name} is {value!r}, but must be {' or '.join(map(repr, served))}")


def _rounding() -> Any:
    value = os.environ.get("NORMFUSE_ROUNDING") or "unfused"
    _require("NORMFUSE_ROUNDING", value, "unfused", "llama", "once")
    return value


def npu_add_rms_norm_cast(x1: Tensor, x2: Tensor, gamma: Tensor, epsilon: float = 1e-6) -> _Tensors:
    """Return (y in float32, y, rstd, x1 + x2)."""
    return tuple(normfuse.add_rms_norm_cast(x1, x2, gamma, epsilon, rounding=_rounding()))


def npu_add_rms_norm(x1: Tensor, x2: Tensor, gamma: Tensor, epsilon: float = 1e-6) -> _Tensors:
    """Return (y, rstd, x1 + x2)."""
    return tuple(normfuse.add_rms_norm(x1, x2, gamma, epsilon, rounding=_rounding()))


def npu_add_rms_norm_v2(x1: Tensor, x2: Tensor, gamma: Tensor, epsilon: float = 1e-6) -> Tensor:
    """Replace x1 with y and x2 with the sum, and return rstd."""
    rstd: Tensor = normfuse.add_rms_norm(
        x1, x2, gamma, epsilon, rounding=_rounding(), out=(x1, None, x2)
    ).rstd
    return rstd


def npu_rms_norm(self: Tensor, gamma: Tensor, epsilon: float = 1e-6) -> _Tensors:
    """Return (y, rstd)."""
    return tuple(normfuse.rms_norm(self, gamma, epsilon, rounding=_rounding()))


def npu_gemma_rms_norm(self: Tensor, gamma: Tensor, epsilon: float = 1e-6) -> _Tensors:
    """Return (y, rstd), with 1 + gamma as the weight."""
    return tuple(normfuse.rms_norm(self, gamma, epsilon, rounding=_rounding(), gamma_offset=1))


def npu_rms_norm_backward(dy: Tensor, self: Tensor, gamma: Tensor, rstd: Tensor) -> _Tensors:
    """Return (dx, dgamma), the latter in float32."""
    return tuple(normfuse.rms_norm_grad(dy, self, rstd, gamma))


def npu_add_layer_norm(
    x1: Tensor,
    x2: Tensor,
    gamma: Tensor,
    beta: Tensor,
    epsilon: float = 1e-5,
    additional_output: bool = False,
) -> _Tensors:
    """Return (y, mean, rstd, x1 + x2). The last is NaN without `additional_output`."""
    rounding: Any = "once" if _rounding() == "once" else "unfused"
    y, mean, rstd, x = normfuse.add_layer_norm(x1, x2, gamma, beta, epsilon, rounding=rounding)
    return y, mean, rstd, x if additional_output else torch.full_like(x, torch.nan)


def npu_swiglu(self: Tensor, dim: int = -1) -> Tensor:
    """Return silu(first half) * second half."""
    y: Tensor = normfuse.gated_activation(*_halves(self, dim), rounding="once")
    return y


def npu_swiglu_backward(grad_output: Tensor, self: Tensor, dim: int = -1) -> Tensor:
    """Return the gradient of `npu_swiglu`'s input."""
    return torch.cat(normfuse.gated_activation_grad(grad_output, *_halves(self, dim)), dim)


def _halves(x: Tensor, dim: int) -> tuple[Tensor, Tensor]:
    half, odd = divmod(x.size(dim), 2)
    if odd:
        raise ValueError(f"dim is {dim}, but must be an axis of even length in {list(x.shape)}")
    return x.narrow(dim, 0, half), x.narrow(dim, half, half)


def npu_interleave_rope(x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    """Turn neighbouring pairs, and return them apart."""
    y: Tensor = normfuse.interleave_rope(x, cos, sin)
    return y


def npu_rotary_mul(
    self: Tensor, r1: Tensor, r2: Tensor, rotary_mode: str = "half", rotate: Tensor | None = None
) -> Tensor:
    """Turn by the angles whose cosines are r1 and whose sines are r2."""
    _require("rotary_mode", rotary_mode, "half", "interleave", "quarter", "interleave-half")
    if rotate is not None:
        raise ValueError(
            "rotate is given, but needs a matrix product, which normfuse does not have"
        )
    multiple = 4 if rotary_mode == "quarter" else 2
    if not self.size(-1) == r1.size(-1) == r2.size(-1) or self.size(-1) % multiple:
        shapes = ", ".join(str(list(each.shape)) for each in (self, r1, r2))
        raise ValueError(
            f"x, cos and sin have shapes {shapes}, but must end alike, in a multiple of {multiple}"
        )
    x, cos, sin = self, r1.to(self.dtype), r2.to(self.dtype)
    if rotary_mode == "interleave-half":
        x = x.unflatten(-1, (-1, 2)).mT.flatten(-2)
    if rotary_mode == "quarter":
        x, cos, sin = (each.unflatten(-1, (2, -1)) for each in (x, cos, sin))
    y: Tensor = normfuse.rope(
        x, cos, sin, style="pairs" if rotary_mode == "interleave" else "half", rounding="once"
    )
    return y.flatten(-2) if rotary_mode == "quarter" else y


@torch.inference_mode(False)
@torch.enable_grad()
def npu_rotary_mul_backward(
    grad: Tensor, self: Tensor, r1: Tensor, r2: Tensor, rotary_mode: str = "half"
) -> _Tensors:
    """Return (dx, dcos, dsin)."""
    x, cos, sin = (each.detach().clone().requires_grad_() for each in (self, r1, r2))
    return torch.autograd.grad(npu_rotary_mul(x, cos, sin, rotary_mode), (x, cos, sin), grad)


def npu_apply_rotary_pos_emb(
    query: Tensor,
    key: Tensor,
    cos: Tensor,
    sin: Tensor,
    layout: str = "BSND",
    rotary_mode: str = "half",
) -> _Tensors:
    """Turn query and key in place, and return them."""
    _require("layout", layout, "BSND", "SBND", "BNSD", "TND")
    _require("rotary_mode", rotary_mode, "half", "interleave", "quarter")
    if (
        any(each.ndim != len(layout) for each in (query, key, cos))
        or cos.size(layout.index("N")) != 1
    ):
        shapes = ", ".join(str(list(each.shape)) for each in (query, key, cos))
        raise ValueError(
            f"query, key and cos have shapes {shapes}, but must be {layout}, with N = 1 in cos"
        )
    # The tables' gradients need the values that are about to be overwritten.
    is_learning = cos.requires_grad or sin.requires_grad
    new_query, new_key = (
        npu_rotary_mul(each.clone() if is_learning else each, cos, sin, rotary_mode)
        for each in (query, key)
    )
    check_target("npu_apply_rotary_pos_emb", "query", query, new_query, ())
    check_target("npu_apply_rotary_pos_emb", "key", key, new_key, ())
    return query.copy_(new_query), key.copy_(new_key)


def _codes(name: str, dtype: torch.dtype | None) -> torch.dtype:
    _require(name, dtype, None, torch.int8, torch.float8_e4m3fn, torch.float8_e5m2)
    return dtype or torch.int8


@torch.no_grad()
def npu_add_rms_norm_quant(
    x1: Tensor,
    x2: Tensor,
    gamma: Tensor,
    scales1: Tensor,
    zero_points1: Tensor | None,
    beta: Tensor | None = None,
    scales2: Tensor | None = None,
    zero_points2: Tensor | None = None,
    *,
    axis: int = -1,
    epsilon: float = 1e-6,
    div_mode: bool = True,
    dst_type: torch.dtype | None = None,
) -> _Tensors:
    """Return (y1, y2, x1 + x2). Without `scales2`, y2 is zeros."""
    _require("axis", axis, -1)
    dtype = _codes("dst_type", dst_type)
    if scales2 is None and zero_points2 is not None:
        raise ValueError("zero_points2 is given, but scales2 is not")

    def quantised(scales: Tensor, zero_points: Tensor | None) -> Any:
        return normfuse.add_rms_norm_quant(
            x1,
            x2,
            gamma,
            epsilon,
            beta=beta,
            rounding="once",
            dtype=dtype,
            zero_point=zero_points,
            smooth=None if div_mode else scales,
            fixed_scale=scales if div_mode else 1.0,
        )

    y1, _, x = quantised(scales1, zero_points1)
    return y1, torch.zeros_like(y1) if scales2 is None else quantised(scales2, zero_points2).q, x


@torch.no_grad()
def npu_rms_norm_quant(
    x: Tensor,
    gamma: Tensor,
    beta: Tensor,
    scale: Tensor,
    offset: Tensor,
    epsilon: float = 1e-6,
    *,
    dst_dtype: torch.dtype | None = None,
) -> Tensor:
    """Return the codes of norm/scale + offset."""
    dtype = _codes("dst_dtype", dst_dtype)
    gamma, beta = (each.squeeze(0) if each.ndim == 2 else each for each in (gamma, beta))
    # The offset is required, and fp8 has none.
    zero_point = offset if dtype == torch.int8 or offset.float().any() else None
    y: Tensor = normfuse.rms_norm_quant(
        x,
        gamma,
        epsilon,
        beta=beta,
        rounding="once",
        axes=1,
        dtype=dtype,
        fixed_scale=scale,
        zero_point=zero_point,
    ).q
    return y


@torch.no_grad()
def npu_add_rms_norm_dynamic_quant(
    x1: Tensor,
    x2: Tensor,
    gamma: Tensor,
    *,
    smooth_scale1: Tensor | None = None,
    smooth_scale2: Tensor | None = None,
    beta: Tensor | None = None,
    epsilon: float = 1e-6,
    output_mask: Sequence[bool] | None = None,
    y_dtype: torch.dtype | None = None,
) -> _Tensors:
    """Return (y1, y2, x1 + x2, scale1, scale2). A pair that is not wanted has rank 0."""
    dtype = _codes("y_dtype", y_dtype)
    smooths = smooth_scale1, smooth_scale2
    mask = output_mask or (True, all(each is not None for each in smooths))
    if (
        len(mask) != 2
        or not any(mask)
        or any(
            smooth is not None and not wanted for smooth, wanted in zip(smooths, mask, strict=True)
        )
    ):
        raise ValueError(
            "output_mask must have two entries, not both False, and True for each smooth scale"
        )
    codes = [x1.new_zeros((), dtype=dtype) for _ in mask]
    scales = [x1.new_full((), torch.nan, dtype=torch.float32) for _ in mask]
    for pair in itertools.compress(range(2), mask):
        codes[pair], scale, x = normfuse.add_rms_norm_quant(
            x1,
            x2,
            gamma,
            epsilon,
            beta=beta,
            rounding="once",
            axes=1,
            dtype=dtype,
            smooth=smooths[pair],
        )
        scales[pair] = scale.squeeze(-1)
    return *codes, x, *scales


@torch.no_grad()
def npu_dynamic_quant(
    input: Tensor,
    *,
    smooth_scales: Tensor | None = None,
    group_index: Tensor | None = None,
    dst_type: torch.dtype | None = None,
    quant_mode: str = "pertoken",
    dst_type_max: float = 0.0,
) -> _Tensors:
    """Return (y, scale). `group_index` has the end row of each expert in `smooth_scales`."""
    _require("quant_mode", quant_mode, "pertoken")
    _require("dst_type_max", dst_type_max, 0.0)
    dtype = _codes("dst_type", dst_type)
    if input.ndim < 2:
        raise ValueError(f"input has shape {list(input.shape)}, but must have rank 2 or more")
    if group_index is not None:
        counts = group_index.diff(prepend=group_index.new_zeros(1))
        rows = input.shape[:-1].numel()
        if (
            smooth_scales is None
            or smooth_scales.shape != (len(counts), input.size(-1))
            or counts.sum() != rows
            or (counts < 0).any()
        ):
            raise ValueError(
                f"group_index must rise to {rows}, with an entry for each row of smooth_scales"
            )
        input = input.float() * smooth_scales.repeat_interleave(counts, 0).view(input.shape)
        smooth_scales = None
    y, scale = normfuse.quantize(input, dtype=dtype, smooth=smooth_scales)
    return y, scale.squeeze(-1)
