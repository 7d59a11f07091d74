"""What is raced, and on which data."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import ml_dtypes
import numpy as np

Array = np.ndarray[Any, Any]
Runners = dict[str, Callable[[], Any]]
"""A library's ways to do one case, by name. Each returns the results, the main ones first.

One that makes its call several times has that number as `repeats`.
"""

EPSILON = 1e-5
C0 = 16
NORMS = (
    "AddRmsNormCast",
    "AddRmsNorm",
    "RmsNorm",
    "LayerNorm on qkv",
    "RmsNormGrad",
    "LayerNormGrad",
)
QUANTISING = (
    "Quantize",
    "RmsNormQuant",
    "AddRmsNormQuant",
    "LayerNormQuant",
    "GatedActivationQuant",
)
"""To int8 by row, or with " to fp8" after the name to e4m3fn in groups of GROUP."""
GROUP = 128
HEAD = 128
"""Rope turns heads of this size, by angles that differ from row to row."""


@dataclass(frozen=True)
class Case:
    op: str
    dtype: str
    shape: tuple[int, ...]

    def __str__(self) -> str:
        return f"{self.op}/{self.dtype}/{'x'.join(map(str, self.shape))}"


def all_cases(last_level_cache: int) -> Iterator[Case]:
    # At 4 bytes per element, the last shape is four times the cache or more.
    beyond = (max(8192, last_level_cache // 4096), 4096)
    shapes = [(1, 4096), (32, 4096), (512, 4096), (512, 4099), (16384, 128), (2, 1048576), beyond]
    for op in NORMS:
        yield from (Case(op, dtype, shape) for dtype in ("bfloat16", "float16") for shape in shapes)
    for op in (*QUANTISING, "GatedActivation"):
        yield from (Case(op, "bfloat16", shape) for shape in shapes)
    yield from (Case("Rope", "bfloat16", s) for s in shapes if s[1] % HEAD == 0)
    yield from (Case("AddRmsNormQuant to fp8", "bfloat16", s) for s in shapes if s[1] % GROUP == 0)
    for op in ("RmsNorm", "LayerNorm"):
        yield from (Case(op, "float32", shape) for shape in shapes)
    for op in ("Cast to float32", "Cast from float32"):
        for dtype in ("bfloat16", "float16"):
            yield from (Case(op, dtype, shape) for shape in (shapes[1], shapes[2], beyond))
    for op in ("TransData to NHWC", "TransData to NC1HWC0"):
        for dtype in ("float16", "float32"):
            yield from (Case(op, dtype, (images, 128, 56, 56)) for images in (1, 128))


def repeats_of(case: Case) -> int:
    """For a loop in C++: enough that the step from Python does not show."""
    return max(1, 2**18 // int(np.prod(case.shape)))


def aligned(shape: tuple[int, ...], dtype: Any) -> Array:
    """NumPy aligns to 16 bytes only, which would slow some libraries."""
    kind = np.dtype(getattr(ml_dtypes, dtype, dtype))
    size = int(np.prod(shape)) * kind.itemsize
    memory = np.zeros(size + 64, np.uint8)
    return memory[-memory.ctypes.data % 64 :][:size].view(kind).reshape(shape)


def _random(shape: tuple[int, ...], dtype: str, seed: int, centre: float = 0) -> Array:
    """Large tensors repeat, since drawing them would take longer than timing them."""
    array = aligned(shape, dtype)
    flat = array.reshape(-1)
    period = np.random.default_rng(seed).uniform(centre - 1, centre + 1, 100003).astype(array.dtype)
    for start in range(0, flat.size, period.size):
        flat[start : start + period.size] = period[: flat.size - start]
    return array


def inputs_of(case: Case) -> dict[str, Array]:
    """The same in every process."""
    op, dtype, shape = case.op, case.dtype, case.shape
    if op.startswith(("Cast", "TransData")):
        return {"x": _random(shape, "float32" if op == "Cast from float32" else dtype, 1)}
    rows, cols = shape
    inputs = {"x": _random((rows, 3 * cols) if op.endswith("qkv") else shape, dtype, 1)}
    if op == "Rope":
        angles = {
            name: _random((rows, 1, HEAD), dtype, seed) for name, seed in (("cos", 2), ("sin", 3))
        }
        return {"x": inputs["x"].reshape(rows, -1, HEAD), **angles}
    if op.startswith("Gated"):
        inputs["up"] = _random(shape, dtype, 2)
    elif op != "Quantize":
        inputs["gamma"] = _random((cols,), dtype, 2, centre=1)
    if op.startswith("LayerNorm"):
        inputs["beta"] = _random((cols,), dtype, 3)
    if op.startswith("Add"):
        inputs["residual"] = _random(shape, dtype, 4)
    if op.endswith("Grad"):
        inputs["dy"] = _random(shape, dtype, 5)
        x = inputs["x"].astype(np.float32)
        inputs["mean"] = x.mean(1, keepdims=True)
        x -= inputs["mean"] if op == "LayerNormGrad" else 0
        inputs["rstd"] = 1 / np.sqrt(np.square(x, out=x).mean(1, keepdims=True) + EPSILON)
    return inputs


def outputs_of(case: Case) -> list[Array]:
    """Room for the results that all must compute. Statistics are left to each library."""
    op, dtype, shape = case.op, case.dtype, case.shape
    if op.startswith("TransData"):
        n, c, h, w = shape
        return [aligned((n, h, w, c) if op.endswith("NHWC") else (n, c // C0, h, w, C0), dtype)]
    if op == "Rope":
        return [aligned((shape[0], shape[1] // HEAD, HEAD), dtype)]
    if "Quant" in op:
        is_fp8 = op.endswith("fp8")
        codes = aligned(shape, "float8_e4m3fn" if is_fp8 else "int8")
        scales = aligned((shape[0], shape[1] // GROUP if is_fp8 else 1), "float32")
        return [codes, scales, *[aligned(shape, dtype)] * op.startswith("Add")]
    if op.endswith("Grad"):
        weights = [aligned(shape[1:], "float32") for _ in range(1 if op == "RmsNormGrad" else 2)]
        return [aligned(shape, dtype), *weights]
    dtypes = {
        "AddRmsNormCast": [dtype, dtype, "float32"],
        "AddRmsNorm": [dtype, dtype],
        "Cast to float32": ["float32"],
    }
    return [aligned(shape, each) for each in dtypes.get(op, [dtype])]
