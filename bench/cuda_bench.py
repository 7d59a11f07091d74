"""Times the CUDA kernels against a device-to-device copy and PyTorch, and prints Markdown.

Every runner is captured in a CUDA graph, so the times are the GPU's alone. Inputs and outputs
rotate among up to 64 sets, which together exceed the cache but for the two smallest shapes. The
runners take turns, and each time is a median.
"""

import argparse
import json
import os
import re
import statistics
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor
from torch.nn import functional

import normfuse

EPSILON = 1e-5
ROUNDS = 9
SMALL_SHAPES = [(1, 4096), (32, 4096), (512, 4096), (512, 4099), (16384, 128), (2, 1048576)]
LARGE_SHAPES = [(16384, 4096), (524288, 128), (16384, 4099), (1024, 65536)]

Function = Callable[..., Sequence[Tensor]]


@dataclass(frozen=True)
class Work:
    name: str
    # A letter per input: x is an activation, f one in float32, q a third of qkv, w weights, and s
    # a statistic.
    inputs: str
    ours: Function
    theirs: Function
    shapes: Sequence[tuple[int, int]] = (*LARGE_SHAPES, *SMALL_SHAPES)
    dtype: torch.dtype = torch.bfloat16


def rms_norm(x: Tensor, gamma: Tensor) -> tuple[Tensor]:
    return (functional.rms_norm(x, gamma.shape, gamma, EPSILON),)


def layer_norm(x: Tensor, gamma: Tensor, beta: Tensor) -> tuple[Tensor]:
    return (functional.layer_norm(x, gamma.shape, gamma, beta, EPSILON),)


def add_rms_norm(x1: Tensor, x2: Tensor, gamma: Tensor) -> tuple[Tensor, ...]:
    x = x1 + x2
    return *rms_norm(x, gamma), x


def add_rms_norm_cast(x1: Tensor, x2: Tensor, gamma: Tensor) -> tuple[Tensor, ...]:
    y, x = add_rms_norm(x1, x2, gamma)
    return y.float(), y, x


def add_layer_norm(x1: Tensor, x2: Tensor, gamma: Tensor, beta: Tensor) -> tuple[Tensor, ...]:
    x = x1 + x2
    return *layer_norm(x, gamma, beta), x


def of_normfuse(function: Callable[..., Sequence[Tensor]]) -> Function:
    """The statistics are written, but neither compared nor counted."""
    return lambda *inputs: [y for y in function(*inputs, epsilon=EPSILON) if y.shape[-1] > 1]


def rms_norm_grad(dy: Tensor, x: Tensor, rstd: Tensor, gamma: Tensor) -> tuple[Tensor, ...]:
    h, g = x * rstd, dy.float() * gamma
    return ((g - h * (g * h).mean(-1, keepdim=True)) * rstd).to(x.dtype), (dy * h).sum(0)


def layer_norm_grad(
    dy: Tensor, x: Tensor, mean: Tensor, rstd: Tensor, gamma: Tensor
) -> Sequence[Tensor]:
    backward = torch.ops.aten.native_layer_norm_backward.default
    if x.is_cpu:
        gamma = gamma.float()
    return backward(dy, x, gamma.shape, mean, rstd, gamma, gamma, [True] * 3)  # type: ignore[no-any-return]


def rope(x: Tensor, cos: Tensor, sin: Tensor) -> tuple[Tensor]:
    first, second = x.chunk(2, -1)
    return (x * cos + torch.cat((-second, first), -1) * sin,)


def rms_norm_quant(x: Tensor, gamma: Tensor) -> tuple[Tensor, ...]:
    y = rms_norm(x, gamma)[0].float()
    scale = y.abs().amax(-1, keepdim=True) / 127
    return (y / scale).round().to(torch.int8), scale


def cast_to(dtype: torch.dtype) -> tuple[Function, Function]:
    return lambda x: [normfuse.cast(x, dtype)], lambda x: [x.to(dtype)]


MAIN_JOB = ("xxw", of_normfuse(normfuse.add_rms_norm_cast), add_rms_norm_cast)
RMS_NORM = ("xw", of_normfuse(normfuse.rms_norm), rms_norm)
LARGE = LARGE_SHAPES[:2]
WORKS = [
    Work("AddRmsNormCast", *MAIN_JOB),
    Work("AddRmsNormCast float16", *MAIN_JOB, LARGE, torch.float16),
    Work("AddRmsNorm", "xxw", of_normfuse(normfuse.add_rms_norm), add_rms_norm, LARGE),
    Work("RmsNorm", *RMS_NORM, (*LARGE_SHAPES[:3], *SMALL_SHAPES[:3])),
    Work("RmsNorm float32", *RMS_NORM, LARGE, torch.float32),
    Work("LayerNorm on qkv", "qww", of_normfuse(normfuse.layer_norm), layer_norm, LARGE),
    Work("AddLayerNorm", "xxww", of_normfuse(normfuse.add_layer_norm), add_layer_norm, LARGE),
    Work("RmsNormGrad", "xxsw", normfuse.rms_norm_grad, rms_norm_grad, LARGE),
    Work("LayerNormGrad", "xxssw", normfuse.layer_norm_grad, layer_norm_grad, LARGE),
    Work(
        "GatedActivation",
        "xx",
        lambda gate, up: [normfuse.gated_activation(gate, up)],
        lambda gate, up: [functional.silu(gate) * up],
        LARGE[:1],
    ),
    Work("Rope", "xww", lambda *inputs: [normfuse.rope(*inputs)], rope, LARGE[1:]),
    Work(
        "RmsNormQuant",
        "xw",
        lambda x, w: normfuse.rms_norm_quant(x, w, EPSILON),
        rms_norm_quant,
        LARGE,
    ),
    Work("Cast from float32", "f", *cast_to(torch.bfloat16), LARGE[:1]),
    Work("Cast to float32", "x", *cast_to(torch.float32), LARGE[:1]),
]


def inputs_of(work: Work, rows: int, cols: int, device: str = "cuda") -> list[Tensor]:
    def make(kind: str) -> Tensor:
        shape = {"w": (cols,), "q": (rows, 3 * cols), "s": (rows, 1)}.get(kind, (rows, cols))
        dtype = torch.float32 if kind in "fs" else work.dtype
        return torch.randn(shape, device=device, dtype=dtype)[..., :cols]

    return [make(kind) for kind in work.inputs]


def captured(function: Function, sets: Sequence[Sequence[Tensor]]) -> torch.cuda.CUDAGraph:
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        # All are kept to the end, or each call would write where the last one did.
        _results = [function(*inputs) for inputs in sets]
    return graph


def race(graphs: Sequence[torch.cuda.CUDAGraph]) -> list[float]:
    """Microseconds per replay."""
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    times: list[list[float]] = [[] for _ in graphs]
    for _ in range(ROUNDS):
        for graph, own in zip(graphs, times, strict=True):
            # This one hides the next one's launch.
            graph.replay()
            start.record()
            graph.replay()
            end.record()
            end.synchronize()
            own.append(1000 * start.elapsed_time(end))
    return [statistics.median(own) for own in times]


def check_agreement(runners: Sequence[Function], inputs: Sequence[Tensor]) -> None:
    ours, *others = (runner(*inputs) for runner in runners)
    for theirs in others:
        for a, b in zip(ours, theirs, strict=True):
            # The compiler drops roundings, and PyTorch has weight gradients in 16 bits.
            error = (a.float() - b.float()).norm() / a.float().norm()
            assert error <= 2**-5, f"the results differ by {error}"


def measure(work: Work, rows: int, cols: int) -> dict[str, float]:
    torch.compiler.reset()
    runners = [work.ours, work.theirs, torch.compile(work.theirs, dynamic=False)]
    inputs = inputs_of(work, rows, cols)
    check_agreement(runners, inputs)
    moved = sum(tensor.nbytes for tensor in (*inputs, *work.ours(*inputs)))
    cache = torch.cuda.get_device_properties().L2_cache_size
    count = min(max(8 * cache // moved, 4), 64)
    sets = [inputs_of(work, rows, cols) for _ in range(count)]
    halves = [[torch.randn(moved // 8, device="cuda")] for _ in range(count)]
    graphs = [captured(runner, sets) for runner in runners]
    graphs.append(captured(lambda source: [source.clone()], halves))
    ours, built_in, compiled, copy = (each / count for each in race(graphs))
    return {
        "microseconds": ours,
        "gigabytes_per_second": moved / ours / 1000,
        "share_of_a_copy": copy / ours,
        "against_pytorch": built_in / ours,
        "against_compiled": compiled / ours,
    }


def host_times() -> Iterator[str]:
    inputs = inputs_of(WORKS[0], 1, 4096)
    out = tuple(normfuse.add_rms_norm_cast(*inputs))
    compiled = torch.compile(add_rms_norm_cast, dynamic=False)
    for name, call in {
        "normfuse with out=": lambda: normfuse.add_rms_norm_cast(*inputs, out=out),
        "normfuse": lambda: normfuse.add_rms_norm_cast(*inputs),
        "PyTorch": lambda: add_rms_norm_cast(*inputs),
        "torch.compile": lambda: compiled(*inputs),
    }.items():
        times = []
        for _ in range(ROUNDS):
            start = time.perf_counter()
            for _ in range(500):
                call()
            torch.cuda.synchronize()
            times.append((time.perf_counter() - start) / 500 * 1e6)
        yield f"{name} {statistics.median(times):.1f} µs"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="a regular expression for 'WORK ROWSxCOLS'")
    parser.add_argument("--json", type=Path, default=Path(os.devnull), help="gets a line a case")
    parser.add_argument("--rehearse", action="store_true", help="only compare results, on the CPU")
    options = parser.parse_args()
    if options.rehearse:
        for work in WORKS:
            check_agreement([work.ours, work.theirs], inputs_of(work, 64, 256, "cpu"))
        print(f"All {len(WORKS)} kinds of work agree with PyTorch on the CPU.")
        return
    print(f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}\n")
    print("| Work | Shape | µs | GB/s | Share of a copy | Against PyTorch | Against compiled |")
    print("|---|---|--:|--:|--:|--:|--:|")
    # Each kind's first shape comes before any second, in case the time runs out.
    cases = [(turn, work, shape) for work in WORKS for turn, shape in enumerate(work.shapes)]
    failures = 0
    with options.json.open("w") as lines:
        for _, work, (rows, cols) in sorted(cases, key=lambda case: case[0]):
            if not re.search(options.only, f"{work.name} {rows}x{cols}"):
                continue
            try:
                found = measure(work, rows, cols)
            except (AssertionError, RuntimeError) as error:
                failures += 1
                print(f"| {work.name} | {rows}x{cols} | FAILED: {error} |")
                continue
            print(f"| {work.name} | {rows}x{cols} |", *(f"{n:.2f} |" for n in found.values()))
            print(
                json.dumps({"work": work.name, "shape": [rows, cols], **found}),
                file=lines,
                flush=True,
            )
    print("\nAddRmsNormCast on 1x4096, call after call with no graph:", ", ".join(host_times()))
    sys.exit(failures > 0)


if __name__ == "__main__":
    main()
