"""Patch a pretrained language model, and compare it with itself before.

pip install transformers
python examples/patch_a_model.py [--model NAME_OR_FOLDER] [--dtype bfloat16]
"""

import argparse
import copy
import statistics
import time
from collections.abc import Callable
from typing import Any

import torch
import transformers

import normfuse.torch

PROMPT = "The speed of a memory-bound kernel is set by the bytes that it moves, so the best way to"
NEW_TOKENS = 32
ROUNDS = 7


def load(name: str, dtype: torch.dtype) -> tuple[Any, dict[str, torch.Tensor]]:
    is_seq2seq = transformers.AutoConfig.from_pretrained(name).is_encoder_decoder
    kind = transformers.AutoModelForSeq2SeqLM if is_seq2seq else transformers.AutoModelForCausalLM
    prompt = transformers.AutoTokenizer.from_pretrained(name)(PROMPT, return_tensors="pt")
    return kind.from_pretrained(name, dtype=dtype).eval(), dict(prompt)


def generate(model: Any, prompt: dict[str, torch.Tensor]) -> torch.Tensor:
    return model.generate(
        **prompt, do_sample=False, min_new_tokens=NEW_TOKENS, max_new_tokens=NEW_TOKENS
    )


def logits(model: Any, prompt: dict[str, torch.Tensor], tokens: torch.Tensor) -> torch.Tensor:
    inputs = (
        {**prompt, "decoder_input_ids": tokens}
        if model.config.is_encoder_decoder
        else {"input_ids": tokens}
    )
    return model(**inputs).logits.float()


def seconds(action: Callable[[], Any]) -> float:
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def time_once(model: Any, norms: list[str], prompt: dict[str, torch.Tensor]) -> tuple[float, float]:
    """The time in norms, and from a run without the hooks the time end to end."""
    marks: list[float] = []
    modules = [model.get_submodule(name) for name in norms]
    hooks = [
        register(lambda *_: marks.append(time.perf_counter()))
        for module in modules
        for register in (module.register_forward_pre_hook, module.register_forward_hook)
    ]
    generate(model, prompt)
    for hook in hooks:
        hook.remove()
    return sum(marks[1::2]) - sum(marks[::2]), seconds(lambda: generate(model, prompt))


@torch.no_grad()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument(
        "--model",
        default="HuggingFaceTB/SmolLM2-135M-Instruct",
        help="google-t5/t5-small works too",
    )
    parser.add_argument("--dtype", default="float32", choices=["float32", "float16", "bfloat16"])
    arguments = parser.parse_args()

    before, prompt = load(arguments.model, getattr(torch, arguments.dtype))
    # A twin on the same weights, so that the two can take turns on a noisy machine.
    after = copy.deepcopy(before, {id(parameter): parameter for parameter in before.parameters()})
    report = normfuse.torch.patch(after)
    print(report)

    tokens = generate(before, prompt)
    same = (generate(after, prompt) == tokens)[0, -NEW_TOKENS:]
    wanted, got = logits(before, prompt, tokens), logits(after, prompt, tokens)
    print(f"greedy tokens: the first {same.cumprod(0).sum()} of {NEW_TOKENS} agree")
    print(
        f"logits: differ by at most {(got - wanted).abs().max():.2g}, of {wanted.abs().max():.3g}"
    )

    rounds = [
        [time_once(model, list(report.swapped), prompt) for model in (before, after)]
        for _ in range(ROUNDS)
    ]
    for index, title in enumerate(["in norms", "end to end"]):
        old, new = (statistics.median(times[which][index] for times in rounds) for which in (0, 1))
        ratio = statistics.median(first[index] / second[index] for first, second in rounds)
        print(f"{title}: {old * 1e3:.1f} ms before, {new * 1e3:.1f} ms after, {ratio:.2f}x as fast")
    print("Matrix products take most of the time, so expect about a tenth end to end.")


if __name__ == "__main__":
    main()
