"""Feed `add_rms_norm_quant`'s codes to PyTorch's int8 matrix product, in one layer of a real model.

pip install transformers
python examples/int8_layer.py [--model NAME_OR_FOLDER] [--layer 15]
"""

import argparse
import statistics
import timeit
from collections.abc import Callable
from typing import Any

import torch
import transformers
from torch import Tensor

import normfuse

TEXT = "The speed of a memory-bound kernel is set by the bytes that it moves, so move fewer. "


def inputs_of_norm(name: str, index: int, tokens: int) -> tuple[Any, Tensor, Tensor]:
    """A layer of a Llama-like model, and the residual and update that meet before its MLP."""
    model = transformers.AutoModelForCausalLM.from_pretrained(name, dtype=torch.bfloat16)
    ids = transformers.AutoTokenizer.from_pretrained(name)(TEXT * (tokens // 16 + 1)).input_ids[
        :tokens
    ]
    layer, seen = model.model.layers[index], []
    layer.input_layernorm.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0][0]))
    layer.self_attn.register_forward_hook(lambda _, __, outputs: seen.append(outputs[0][0]))
    model.model(torch.tensor([ids]))
    return layer, seen[0], seen[1]


def quantize_in_pytorch(y: Tensor) -> tuple[Tensor, Tensor]:
    scale = (y.abs().amax(-1, keepdim=True).float() / 127).clamp_min(2.0**-126)
    return (y / scale).round().to(torch.int8), scale


def microseconds(calls: dict[str, Callable[[], Any]]) -> dict[str, float]:
    rounds = [
        {name: timeit.timeit(call, number=10) for name, call in calls.items()} for _ in range(15)
    ]
    return {name: statistics.median(each[name] for each in rounds) * 1e5 for name in calls}


@torch.no_grad()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--layer", type=int, default=15)
    parser.add_argument("--tokens", type=int, default=512)
    options = parser.parse_args()
    layer, residual, update = inputs_of_norm(options.model, options.layer, options.tokens)
    norm, weight = layer.post_attention_layernorm, layer.mlp.up_proj.weight
    weight_codes, weight_scales = normfuse.quantize(weight)

    def fused() -> tuple[Tensor, Tensor]:
        q, scale, _ = normfuse.add_rms_norm_quant(
            residual, update, norm.weight, norm.variance_epsilon, rounding="llama"
        )
        return q, scale

    def unfused() -> tuple[Tensor, Tensor]:
        return quantize_in_pytorch(norm(residual + update))

    def project(q: Tensor, scale: Tensor) -> Tensor:
        return torch._int_mm(q, weight_codes.T) * scale * weight_scales.T

    exact = norm(residual + update).float() @ weight.float().T
    error = (project(*fused()) - exact).norm() / exact.norm()
    equal = (fused()[0] == unfused()[0]).double().mean()
    print(f"{options.tokens} tokens through a {weight.shape[1]} x {weight.shape[0]} projection")
    print(f"Error against float32: {error:.2%} of the result's norm")
    print(f"Codes equal to those of the unfused steps: {equal:.4%}")
    times = microseconds(
        {
            "add_rms_norm_quant": fused,
            "the unfused steps": unfused,
            "add_rms_norm_quant and the product": lambda: project(*fused()),
            "the unfused steps and the product": lambda: project(*unfused()),
        }
    )
    for name, time in times.items():
        print(f"{name:36}{time:8.0f} µs")


if __name__ == "__main__":
    main()
