"""Times the CUDA kernels against a device-to-device copy and PyTorch, and prints Markdown.

Every runner is captured in a CUDA graph, so the times are the GPU's alone. Inputs and outputs
rotate among up to 64 sets, which together exceed the cache but for the two smallest shapes. The
runners take turns, and each time is a median.
"""

import argparse
import re
import statistics
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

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
    # A letter per input: x is an activation, f one in float32, q a third of qkv, and w weights.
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
    Work("Cast from float32", "f", *cast_to(torch.bfloat16), LARGE[:1]),
    Work("Cast to float32", "x", *cast_to(torch.float32), LARGE[:1]),
]


def inputs_of(work: Work, rows: int, cols: int) -> list[Tensor]:
    def make(kind: str) -> Tensor:
        shape = {"w": (cols,), "q": (rows, 3 * cols)}.get(kind, (rows, cols))
        dtype = torch.float32 if kind == "f" else work.dtype
        return torch.randn(shape, device="cuda", dtype=dtype)[..., :cols]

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
            # The compiler drops roundings.
            torch.testing.assert_close(a, b, rtol=2**-5, atol=2**-4)


def measure(work: Work, rows: int, cols: int) -> str:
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
    return (
        f"| {work.name} | {rows}x{cols} | {ours:.1f} | {moved / ours / 1000:.0f} "
        f"| {copy / ours:.0%} | {built_in / ours:.2f} | {compiled / ours:.2f} |"
    )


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
    only = parser.parse_args().only
    print(f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}\n")
    print("| Work | Shape | µs | GB/s | Share of a copy | Against PyTorch | Against compiled |")
    print("|---|---|--:|--:|--:|--:|--:|")
    for work in WORKS:
        for rows, cols in work.shapes:
            if re.search(only, f"{work.name} {rows}x{cols}"):
                print(measure(work, rows, cols), flush=True)
    print("\nAddRmsNormCast on 1x4096, call after call with no graph:", ", ".join(host_times()))


if __name__ == "__main__":
    main()
