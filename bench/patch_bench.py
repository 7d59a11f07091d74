"""`patch` and the compile backend against PyTorch itself, taking turns.

python bench/patch_bench.py [calls] [layer] [models] [decoder] [fusions] [compiled]
"""

import argparse
import copy
import ctypes
import re
import statistics
import timeit
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any
from unittest import mock

import torch
import torch.nn.functional as F
import transformers
from torch import Tensor, nn
from torch._inductor.cpu_vec_isa import pick_vec_isa
from transformers.models.llama import modeling_llama
from transformers.models.llama.modeling_llama import LlamaRMSNorm, rotate_half

import normfuse
import normfuse.torch

ROUNDS = 61
SECONDS_PER_TURN = 0.01
DTYPES = (torch.float32, torch.bfloat16)
WIDTH = 768
DECODER = "HuggingFaceTB/SmolLM2-135M-Instruct"


def race(
    title: str, theirs: Callable[[], Any], ours: Callable[[], Any], turns: int = ROUNDS
) -> None:
    for warm_up in theirs, ours, theirs, ours:
        warm_up()
    count = max(1, round(SECONDS_PER_TURN / timeit.timeit(theirs, number=1)))
    rounds = [
        [timeit.timeit(call, number=count) / count for call in (theirs, ours)] for _ in range(turns)
    ]
    before, after = (statistics.median(times) * 1e6 for times in zip(*rounds, strict=True))
    low, middle, high = statistics.quantiles(old / new for old, new in rounds)
    print(
        f"{title.replace('torch.', '')}: {before:.1f} to {after:.1f} us,"
        f" {middle:.2f}x ({low:.2f} to {high:.2f})",
        flush=True,
    )


def twin_of(model: Any) -> Any:
    return copy.deepcopy(model, {id(parameter): parameter for parameter in model.parameters()})


def patched_twin(model: nn.Module, *, norms_only: bool = False) -> Any:
    normfuse.torch.patch(twin := twin_of(model), norms_only=norms_only)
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


def check_inductor() -> None:
    if not pick_vec_isa():
        raise SystemExit("This Inductor writes scalar code. Use a Python that is not conda's.")


def race_backends(title: str, theirs: Any, ours: Any, *inputs: Any) -> None:
    check_inductor()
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


def plain_rope(x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    return x * cos + rotate_half(x) * sin


def layer_operators(dtype: torch.dtype, count: int) -> dict[str, tuple[Any, Any, list[Tensor]]]:
    """PyTorch's function, ours, and their inputs, for that many tokens."""
    heads, row = torch.randn(count, 32, 128, dtype=dtype), torch.randn(128, dtype=dtype)
    tables = [*torch.randn(2, count, 1, 128, dtype=dtype)]
    wide = [*torch.randn(2, count, 4096, dtype=dtype)]
    return {
        "rope": (plain_rope, normfuse.rope, [heads, *tables]),
        "rms_norm_rope": (
            lambda x, w, *angles: plain_rope(F.rms_norm(x, (128,), w, 1e-6), *angles),
            lambda *inputs: normfuse.rms_norm_rope(*inputs).y,
            [heads, row, *tables],
        ),
        "gated_activation": (lambda gate, up: F.silu(gate) * up, normfuse.gated_activation, wide),
        "gated_activation, gelu_tanh": (
            lambda gate, up: F.gelu(gate, approximate="tanh") * up,
            partial(normfuse.gated_activation, activation="gelu_tanh"),
            wide,
        ),
        "gated_rms_norm": (
            lambda x, gate, w: F.rms_norm(x, (128,), w, 1e-6) * F.silu(gate),
            lambda *inputs: normfuse.gated_rms_norm(*inputs).y,
            [heads, torch.randn_like(heads), row],
        ),
        "add_rms_norm, float32 residual": (
            lambda h, a, w: F.rms_norm(h + a, (4096,), w, 1e-6).to(dtype),
            lambda *inputs: (
                normfuse.add_rms_norm(
                    *inputs, dtype=dtype, out=(None, normfuse.SKIP, normfuse.SKIP)
                ).y
            ),
            [wide[0].float(), wide[1], torch.randn(4096)],
        ),
    }


def with_gradient(function: Any, x: Tensor, *others: Tensor) -> None:
    y = function(x, *others)
    torch.autograd.grad(y, [each for each in (x, *others) if each.requires_grad], y.detach())


def layer() -> None:
    check_inductor()
    for dtype in DTYPES:
        for count in 1, 512:
            for name, (theirs, ours, inputs) in layer_operators(dtype, count).items():
                torch.compiler.reset()
                peers = {"eager": theirs, "compiled": torch.compile(theirs, dynamic=False)}
                # Angles are not learnt.
                leaves = [x.detach().requires_grad_(x.shape[1:] != (1, 128)) for x in inputs]
                for peer, function in peers.items():
                    title = f"{name}, {dtype}, {count} tokens, {peer}"
                    race(title, partial(function, *inputs), partial(ours, *inputs), 15)
                    if count > 1:
                        steps = (partial(with_gradient, each, *leaves) for each in (function, ours))
                        race(f"{title}, with gradients", *steps, turns=15)


def tokens(count: int) -> Tensor:
    return torch.arange(100, 100 + count)[None]


@torch.no_grad()
def models() -> None:
    model = transformers.AutoModel.from_pretrained("sentence-transformers/all-MiniLM-L6-v2")
    pair = model, patched_twin(model)
    for count in 8, 128:
        race(f"MiniLM, {count} tokens", *(partial(each, tokens(count)) for each in pair))


def idle_twin(model: Any) -> Callable[..., Any]:
    """With its norms, rotations and gates left out, which no kernel could beat."""
    twin = twin_of(model)
    for module in twin.modules():
        if isinstance(module, LlamaRMSNorm):
            module.forward = lambda x: x
        if isinstance(module, modeling_llama.LlamaMLP):
            module.forward = lambda x, mlp=module: mlp.down_proj(
                (mlp.gate_proj(x), mlp.up_proj(x))[1]
            )

    def run(*arguments: Any, **keywords: Any) -> Any:
        with mock.patch.object(modeling_llama, "apply_rotary_pos_emb", lambda q, k, *_: (q, k)):
            return twin(*arguments, **keywords)

    return run


@torch.no_grad()
def one_token(model: Any, cache: Any) -> None:
    model(tokens(1), past_key_values=cache)
    cache.crop(-1)


@torch.no_grad()
def prefill(model: Any) -> None:
    model(tokens(128), logits_to_keep=1)


def training_step(model: Any, count: int = 128) -> None:
    loss = model(tokens(count), labels=tokens(count), use_cache=False).loss
    torch.autograd.grad(loss, list(model.parameters()))


def peak_megabytes(action: Callable[[], None]) -> float:
    """Above what the process had before."""
    normfuse.release_memory()
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")
    before = Path("/proc/self/status").read_text()
    action()
    after = Path("/proc/self/status").read_text()
    old, new = (int(re.findall(r"VmHWM:\s*(\d+)", text)[0]) for text in (before, after))
    return (new - old) / 1024


def decoder() -> None:
    for dtype in DTYPES:
        model = transformers.AutoModelForCausalLM.from_pretrained(DECODER, dtype=dtype)
        twins = {
            "patched": patched_twin(model),
            "norms only": patched_twin(model, norms_only=True),
            "ceiling": idle_twin(model),
        }
        with torch.no_grad():
            cache = model(tokens(32)).past_key_values
        for name, twin in twins.items():
            title = f"SmolLM2, {dtype}, {name}"
            race(
                f"{title}, one token",
                *(partial(one_token, each, cache) for each in (model, twin)),
                turns=201,
            )
            race(f"{title}, prefill", partial(prefill, model), partial(prefill, twin), 15)
        pair = model, twins["patched"]
        # Without bfloat16 in hardware, PyTorch's products take 0.2 s a token here.
        if dtype == torch.float32:
            race(
                f"SmolLM2, {dtype}, training step",
                *(partial(training_step, each) for each in pair),
                turns=9,
            )
            peaks = [peak_megabytes(partial(training_step, each, 1024)) for each in pair]
            print(f"SmolLM2, {dtype}, a step of 1024 tokens: {peaks[0]:.0f} to {peaks[1]:.0f} MiB")


@torch.no_grad()
def compiled() -> None:
    model = transformers.AutoModel.from_pretrained(
        DECODER, dtype=torch.float32, num_hidden_layers=4
    )
    model.config.use_cache = False
    twin = patched_twin(model)
    for count in 1, 128:
        race_backends(f"4 layers of SmolLM2, {count} tokens", model, twin, tokens(count))


def main() -> None:
    parts = {part.__name__: part for part in (calls, layer, models, decoder, fusions, compiled)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", choices=[*parts, []])
    for name in parser.parse_args().parts or parts:
        parts[name]()


if __name__ == "__main__":
    main()
