"""`patch` and the compile backend against PyTorch itself, taking turns.

python bench/patch_bench.py [calls] [models] [fusions] [compiled]
"""

import argparse
import copy
import statistics
import timeit
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
import torch.nn.functional as F
import transformers
from torch import Tensor, nn
from torch._inductor.cpu_vec_isa import pick_vec_isa
from transformers.models.llama.modeling_llama import LlamaRMSNorm

import normfuse
import normfuse.torch

ROUNDS = 61
SECONDS_PER_TURN = 0.01
DTYPES = (torch.float32, torch.bfloat16)
WIDTH = 768


def race(title: str, theirs: Callable[[], Any], ours: Callable[[], Any]) -> None:
    for warm_up in theirs, ours, theirs, ours:
        warm_up()
    count = max(1, round(SECONDS_PER_TURN / timeit.timeit(theirs, number=1)))
    rounds = [
        [timeit.timeit(call, number=count) / count for call in (theirs, ours)]
        for _ in range(ROUNDS)
    ]
    before, after = (statistics.median(times) * 1e6 for times in zip(*rounds, strict=True))
    low, middle, high = statistics.quantiles(old / new for old, new in rounds)
    print(
        f"{title.replace('torch.', '')}: {before:.1f} to {after:.1f} us,"
        f" {middle:.2f}x ({low:.2f} to {high:.2f})",
        flush=True,
    )


def patched_twin(model: nn.Module) -> nn.Module:
    twin = copy.deepcopy(model, {id(parameter): parameter for parameter in model.parameters()})
    normfuse.torch.patch(twin)
    return twin


def step(model: nn.Module, x: Tensor) -> None:
    torch.autograd.grad(model(x), [x, *model.parameters()], x.detach())


def calls() -> None:
    for dtype in DTYPES:
        for kind in nn.LayerNorm, LlamaRMSNorm:
            pair = (norm := kind(WIDTH).to(dtype)), patched_twin(norm)
            for rows in 1, 8, 256, 4096:
                x = torch.randn(rows, WIDTH, dtype=dtype, requires_grad=True)
                title = f"{kind.__name__}, {dtype}, {rows} rows"
                with torch.no_grad():
                    race(title, *(partial(module, x) for module in pair))
                race(f"{title}, with gradients", *(partial(step, module, x) for module in pair))
        x, weight = torch.randn(1, WIDTH, dtype=dtype), torch.ones(WIDTH, dtype=dtype)
        race(
            f"layer_norm, {dtype}, 1 row",
            partial(F.layer_norm, x, (WIDTH,), weight, weight),
            partial(normfuse.layer_norm, x, weight, weight),
        )


def add_and_rms_norm(a: Tensor, b: Tensor, weight: Tensor) -> tuple[Tensor, ...]:
    return F.rms_norm(x := a + b, (WIDTH,), weight), x


def add_rms_norm_and_cast(a: Tensor, b: Tensor, weight: Tensor) -> tuple[Tensor, ...]:
    return F.rms_norm(x := a + b, (WIDTH,), weight).float(), x


def add_and_layer_norm(a: Tensor, b: Tensor, weight: Tensor) -> tuple[Tensor, ...]:
    return F.layer_norm(x := a + b, (WIDTH,), weight, weight), x


def race_backends(title: str, theirs: Any, ours: Any, *inputs: Any) -> None:
    if not pick_vec_isa():
        raise SystemExit("This Inductor writes scalar code, as conda's does. Use pip's PyTorch.")
    torch.compiler.reset()
    race(
        title,
        partial(torch.compile(theirs, dynamic=False), *inputs),
        partial(torch.compile(ours, backend="normfuse", dynamic=False), *inputs),
    )


@torch.no_grad()
def fusions() -> None:
    for function, dtypes in (
        (add_and_rms_norm, DTYPES),
        (add_rms_norm_and_cast, DTYPES[1:]),
        (add_and_layer_norm, DTYPES),
    ):
        for dtype in dtypes:
            for rows in 1, 512:
                a, b = torch.randn(2, rows, WIDTH, dtype=dtype)
                title = f"{function.__name__}, {dtype}, {rows} rows"
                race_backends(title, function, function, a, b, a[0].clone())


def tokens(count: int) -> Tensor:
    return torch.arange(100, 100 + count)[None]


@torch.no_grad()
def models() -> None:
    model = transformers.AutoModel.from_pretrained("sentence-transformers/all-MiniLM-L6-v2")
    pair = model, patched_twin(model)
    for count in 8, 128:
        race(f"MiniLM, {count} tokens", *(partial(each, tokens(count)) for each in pair))


@torch.no_grad()
def compiled() -> None:
    model = transformers.AutoModel.from_pretrained(
        "HuggingFaceTB/SmolLM2-135M-Instruct", dtype=torch.float32, num_hidden_layers=4
    )
    model.config.use_cache = False
    twin = patched_twin(model)
    for count in 1, 128:
        race_backends(f"4 layers of SmolLM2, {count} tokens", model, twin, tokens(count))


def main() -> None:
    parts = {part.__name__: part for part in (calls, models, fusions, compiled)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", choices=[*parts, []])
    for name in parser.parse_args().parts or parts:
        parts[name]()


if __name__ == "__main__":
    main()
