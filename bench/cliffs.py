"""Looks for slow calls: over operators, dtypes, widths, views and values.

It lists each call that loses to PyTorch eager, and each ordinary one that takes more than twice as
long per element as its plain neighbour. Both sides allocate their results, on one thread.
"""

import argparse
import math
import os
import re
import sys
import timeit
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

import normfuse

ELEMENTS = 2**18
FLOATS = (torch.bfloat16, torch.float16, torch.float32)
Call = Callable[[], Any]
KEEP_PAGES = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": "8000000000"}


@dataclass(frozen=True)
class Variant:
    """How a call differs from the plain one."""

    cols: int = 1024
    rows: int = 0
    view: str = "dense"
    value: float | None = None
    weights: str = "own"

    def tensor(self, dtype: torch.dtype, with_value: bool = False) -> Tensor:
        rows, cols = self.rows or ELEMENTS // self.cols, self.cols
        make = partial(torch.randn, dtype=dtype)
        x: Tensor = {
            "dense": lambda: make(rows, cols),
            "sliced": lambda: make(rows, 3 * cols)[:, :cols],
            "two heads": lambda: make(rows // 2, 12, cols)[:, 8:10],
            "transposed": lambda: make(cols, rows).T,
            "channels first": lambda: make(4, cols, rows // 4).transpose(1, 2),
            "every other": lambda: make(rows, 2 * cols)[:, ::2],
        }[self.view]()
        if with_value and self.value == 0:
            x.zero_()
        elif with_value and self.value == 100:
            x += self.value
        elif with_value and self.value is not None:
            x[..., cols // 2] = self.value
        return x

    def gamma(self, dtype: torch.dtype) -> Tensor | None:
        if self.weights == "none":
            return None
        gamma = torch.randn(2 * self.cols).to(torch.float32 if self.weights == "float32" else dtype)
        return gamma[::2] if self.weights == "strided" else gamma[: self.cols]


PLAIN = Variant()
# By name: the variant, and its plain neighbour if it is an ordinary call.
VARIANTS: dict[str, tuple[Variant, Variant | None]] = {
    "plain": (PLAIN, None),
    **{f"width {n}": (Variant(n), None) for n in (8, 17, 33, 48)},
    **{f"width {n}": (Variant(n), Variant(n // 32 * 32)) for n in (65, 80, 100, 769, 4099)},
    "sliced": (Variant(view="sliced"), PLAIN),
    "two heads": (Variant(64, view="two heads"), Variant(64)),
    "transposed": (Variant(4096, 2048, "transposed"), None),
    "channels first": (Variant(96, 4 * 56 * 56, "channels first"), None),
    "every other": (Variant(view="every other"), None),
    "zeros": (Variant(value=0), PLAIN),
    "large mean": (Variant(value=100), PLAIN),
    "NaN": (Variant(value=math.nan), None),
    "Inf": (Variant(value=math.inf), None),
    **{
        f"{kind} weights": (Variant(weights=kind), PLAIN)
        for kind in ("float32", "none", "strided", "offset")
    },
}


def _rms_norm(x: Tensor, gamma: Tensor | None) -> Tensor:
    if gamma is not None and gamma.dtype != x.dtype:
        return (functional.rms_norm(x.float(), gamma.shape, gamma, 1e-6)).to(x.dtype)
    return functional.rms_norm(x, x.shape[-1:], gamma, 1e-6)


def _gradient(op: str, variant: Variant, dtype: torch.dtype) -> tuple[Call, Call]:
    dy, gamma = variant.tensor(dtype, with_value=True), variant.gamma(dtype)
    x = replace(variant, value=None).tensor(dtype)
    offset = float(variant.weights == "offset")
    _, mean, rstd = normfuse.layer_norm(x)
    leaves = [each.detach().requires_grad_() for each in (x, gamma) if each is not None]
    weights = leaves[1] if gamma is not None else None
    if op == "RmsNormGrad":
        ours = partial(normfuse.rms_norm_grad, dy, x, rstd, gamma, gamma_offset=offset)
        y = _rms_norm(leaves[0], weights)
    else:
        ours = partial(normfuse.layer_norm_grad, dy, x, mean, rstd, gamma, gamma_offset=offset)
        y = functional.layer_norm(leaves[0], x.shape[-1:], weights)
    return ours, partial(torch.autograd.grad, y, leaves, dy, retain_graph=True)


def row_calls(op: str, variant: Variant, dtype: torch.dtype) -> tuple[Call, Call] | None:
    """Ours and PyTorch's, or None if the operator has no such variant."""
    if op.endswith("Grad"):
        return _gradient(op, variant, dtype)
    x, other = variant.tensor(dtype, with_value=True), variant.tensor(dtype)
    gamma, offset = variant.gamma(dtype), float(variant.weights == "offset")
    if op == "RmsNorm":
        ours = partial(normfuse.rms_norm, x, gamma, gamma_offset=offset)
        return ours, partial(_rms_norm, x, gamma)
    if op == "LayerNorm":
        ours = partial(normfuse.layer_norm, x, gamma, gamma, gamma_offset=offset)
        return ours, partial(functional.layer_norm, x, x.shape[-1:], gamma, gamma)
    if op == "AddRmsNormCast" and gamma is not None and dtype != torch.float32:
        ours = partial(normfuse.add_rms_norm_cast, x, other, gamma, gamma_offset=offset)
        return ours, lambda: _rms_norm(x + other, gamma).float()
    if op == "GatedActivation" and variant.weights == "own":
        return partial(normfuse.gated_activation, x, other), lambda: functional.silu(x) * other
    if op == "Rope" and variant.weights == "own" and variant.cols % 2 == 0:
        cos, half = torch.randn(variant.cols, dtype=dtype), variant.cols // 2
        return (
            partial(normfuse.rope, x, cos, cos),
            lambda: x * cos + torch.cat((-x[..., half:], x[..., :half]), -1) * cos,
        )
    return None


def mappings() -> Iterator[tuple[str, int, Call, Call]]:
    others = (torch.float64, torch.int64, torch.int32, torch.int8, torch.bool)
    for source, result in product((*FLOATS, *others), repeat=2):
        if source != result:
            x = (torch.randn(ELEMENTS) * 30).to(source)
            name = f"Cast {source} to {result}".replace("torch.", "")
            yield name, ELEMENTS, partial(normfuse.cast, x, result), partial(x.to, result)
    for shape, dtype in product(((64, 1, 1, 512), (4, 128, 128, 3), (8, 7, 7, 512)), FLOATS[1:]):
        x = torch.randn(shape, dtype=dtype)
        theirs = partial(x.permute(0, 3, 1, 2).clone, memory_format=torch.contiguous_format)
        ours = partial(normfuse.trans_data, x, "NHWC", "NCHW")
        yield f"TransData {dtype} {list(shape)}".replace("torch.", ""), x.numel(), ours, theirs


def race(*calls: tuple[Call, int]) -> list[float]:
    """Nanoseconds an element for each: the best of five turns."""
    counts = [max(1, int(1e-3 / min(timeit.repeat(c, number=1, repeat=2)))) for c, _ in calls]
    turns = [
        [timeit.timeit(c, number=n) / n / size for (c, size), n in zip(calls, counts, strict=True)]
        for _ in range(5)
    ]
    return [min(times) * 1e9 for times in zip(*turns, strict=True)]


def sweep(only: str) -> Iterator[tuple[str, list[float]]]:
    ops = ("AddRmsNormCast", "RmsNorm", "LayerNorm", "RmsNormGrad", "LayerNormGrad")
    for op, dtype, kind in product((*ops, "GatedActivation", "Rope"), FLOATS, VARIANTS):
        name = f"{op} {dtype} {kind}".replace("torch.", "")
        variant, neighbour = VARIANTS[kind]
        if re.search(only, name) and (calls := row_calls(op, variant, dtype)):
            size = variant.tensor(dtype).numel()
            runners = [(call, size) for call in calls]
            if neighbour and (plain := row_calls(op, neighbour, dtype)):
                runners.append((plain[0], neighbour.tensor(dtype).numel()))
            yield name, race(*runners)
    for name, size, ours, theirs in mappings():
        if re.search(only, name):
            yield name, race((ours, size), (theirs, size))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", metavar="REGEX", help='as in "RmsNorm float16 NaN"')
    parser.add_argument("--all", action="store_true", help="list the other calls too")
    options = parser.parse_args()
    if not KEEP_PAGES.items() <= os.environ.items():
        os.execve(sys.executable, sys.orig_argv, os.environ | KEEP_PAGES)
    torch.set_num_threads(1)
    torch.manual_seed(0)
    print(f"{'Nanoseconds an element':44}{'ours':>8}{'PyTorch':>8}{'plain':>8}")
    calls = losses = cliffs = 0
    for name, times in sweep(options.only):
        # Within a twentieth, two times are level on a machine with neighbours.
        is_loss, is_cliff = times[0] > 1.05 * times[1], times[0] > 2 * min(times[2:] or times[:1])
        calls, losses, cliffs = calls + 1, losses + is_loss, cliffs + is_cliff
        if is_loss or is_cliff or options.all:
            figures = "".join(f"{time:8.2f}" for time in times)
            print(f"{name:44}{figures:24}{' loss' * is_loss}{' cliff' * is_cliff}", flush=True)
    print(f"Of {calls} calls, {losses} lose to PyTorch and {cliffs} are cliffs.")


if __name__ == "__main__":
    main()
