"""How much of each decoder family of transformers `patch` takes, and whether the results hold.

python bench/patch_survey.py [FAMILY ...]

Each is a tiny model with random weights. What it has is counted in a run of the unpatched model,
by names and by PyTorch's operators. What is taken is counted by the profiler, in a run of the
patched one.
"""

import argparse
import copy
import re
import sys
from collections import Counter
from dataclasses import dataclass
from typing import Any

import torch
import transformers
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

import normfuse.torch

FAMILIES = """
    afmoe apertus arcee bamba bitnet bloom codegen cohere cohere2 deepseek_v2 deepseek_v3 diffllama
    dots1 ernie4_5 ernie4_5_moe exaone4 falcon falcon_h1 falcon_mamba flex_olmo gemma gemma2
    gemma3_text gemma3n_text glm glm4 glm4_moe gpt2 gpt_neox gpt_oss gptj granite granitemoe helium
    hunyuan_v1_dense jamba lfm2 llama llama4_text mamba mamba2 minimax ministral mistral mixtral
    nanochat nemotron olmo olmo2 olmo3 olmoe opt persimmon phi phi3 phimoe qwen2 qwen2_moe qwen3
    qwen3_5_text qwen3_moe qwen3_next seed_oss smollm3 stablelm starcoder2 zamba2
""".split()  # noqa: SIM905
KINDS = {
    "norms": ("rms_norm", "layer_norm", "gated_rms_norm"),
    "rotations": ("rope",),
    "gates": ("gated_activation",),
}
# Each is set where a family has it.
SIZES = {
    64: "hidden_size vocab_size vocab_size_per_layer_input word_embed_proj_dim",
    48: """intermediate_size intermediate_size_mlp ffn_dim moe_intermediate_size
        shared_expert_intermediate_size""",
    16: """head_dim kv_lora_rank q_lora_rank qk_nope_head_dim v_head_dim linear_key_head_dim
        linear_value_head_dim hidden_size_per_layer_input""",
    8: "rotary_dim qk_rope_head_dim chunk_size mamba_chunk_size state_size mamba_d_state",
    4: """num_hidden_layers num_attention_heads num_experts num_local_experts n_routed_experts
        moe_num_experts linear_num_value_heads""",
    2: "num_key_value_heads num_experts_per_tok moe_k linear_num_key_heads",
    1: "n_group topk_group first_k_dense_replace n_shared_experts",
    0: "pad_token_id bos_token_id eos_token_id num_kv_shared_layers",
}
SMALL = {name: size for size, names in SIZES.items() for name in names.split()}
SMALL |= dict.fromkeys(["use_qk_norm", "mamba_rms_norm", "use_mem_rope"], True)
SPECIAL: dict[str, dict[str, Any]] = {
    "bamba": {"mamba_n_heads": 8, "attn_layer_indices": [1, 3]},
    "deepseek_v2": {"num_key_value_heads": 4, "head_dim": 8},
    "deepseek_v3": {"num_key_value_heads": 4, "head_dim": 8},
    "falcon_h1": {"mamba_n_heads": 8, "mamba_d_ssm": 128, "mamba_n_groups": 2},
    "gemma3n_text": {"activation_sparsity_pattern": [0.95, 0.0, 0.0, 0.0]},
    "jamba": {"attn_layer_period": 2, "attn_layer_offset": 1},
    "mamba2": {"num_heads": 8, "n_groups": 2},
    "zamba2": {"layers_block_type": ["mamba", "hybrid"] * 2, "num_key_value_heads": 4},
}
TOKENS = torch.arange(1, 25).view(2, 12)


def tiny_model(family: str) -> Any:
    usual = transformers.AutoConfig.for_model(family)
    kind = type(usual)
    known = {*vars(usual), *kind.attribute_map}
    sizes = {name: value for name, value in SMALL.items() if name in known}
    if family.startswith(("hunyuan", "ministral")):
        sizes["head_dim"] = 16
    torch.manual_seed(0)
    model = transformers.AutoModelForCausalLM.from_config(kind(**sizes | SPECIAL.get(family, {})))
    # Norms start with even weights, which would hide a mistake.
    for module in filter(is_norm, model.modules()):
        for weights in module.parameters():
            weights.data += 0.2 * torch.randn_like(weights)
    return model.eval()


def is_norm(module: nn.Module) -> bool:
    return "Norm" in type(module).__name__ and next(module.children(), None) is None


class Census(TorchFunctionMode):
    """A gate is an activation, outside any norm, whose result multiplies another tensor as large.

    Squared ReLU ends in `square`.
    """

    def __init__(self) -> None:
        super().__init__()
        self.counts: Counter[str] = Counter()
        self.activated: list[tuple[Tensor, Tensor]] = []
        self.depth = 0

    def __torch_function__(
        self, function: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        result = function(*args, **(kwargs or {}))
        name = function.__name__.strip("_")
        if name in ("silu", "gelu", "sigmoid", "square") and not self.depth:
            self.activated.append((args[0], result))
        elif name == "mul" and isinstance(args[1], Tensor) and args[0].shape == args[1].shape:
            self.counts["gates"] += any(
                out is a and gate is not b
                for gate, out in self.activated
                for a, b in (args, args[::-1])
            )
        return result

    def watch(self, frame: Any, event: str, result: Any) -> None:
        """For `sys.setprofile`. A rotation counts once for each tensor."""
        if event not in ("call", "return"):
            return
        name = frame.f_code.co_name
        if re.match("apply_rotary", name) and event == "return":
            self.counts["rotations"] += len(result) if isinstance(result, tuple) else 1
        if name == "_call_impl" and is_norm(frame.f_locals["self"]):
            self.depth += 1 if event == "call" else -1
            self.counts["norms"] += event == "call"


@torch.no_grad()
def count_all(model: Any) -> Counter[str]:
    with Census() as census:
        sys.setprofile(census.watch)
        try:
            model(TOKENS, use_cache=False)
        finally:
            sys.setprofile(None)
    return census.counts


@torch.no_grad()
def count_taken(model: Any) -> Counter[str]:
    with torch.autograd.profiler.profile() as profile:
        model(TOKENS, use_cache=False)
    calls = Counter(event.name for event in profile.function_events)
    return Counter(
        {kind: sum(calls[f"normfuse::{op}"] for op in ops) for kind, ops in KINDS.items()}
    )


def logits_and_gradient(model: Any) -> tuple[Tensor, Tensor]:
    output = model(TOKENS, labels=TOKENS, use_cache=False)
    learnt = [each for each in model.parameters() if each.requires_grad]
    gradients = torch.autograd.grad(output.loss, learnt, materialize_grads=True)
    return output.logits.detach().float(), torch.cat([each.flatten().float() for each in gradients])


@dataclass
class Result:
    present: Counter[str]
    taken: Counter[str]
    errors: list[float]
    """Of the logits and of the gradient, as a share of their norms."""


def survey(family: str, dtype: torch.dtype) -> Result:
    before = tiny_model(family).to(dtype)
    after = copy.deepcopy(before)
    normfuse.torch.patch(after)
    pairs = zip(logits_and_gradient(before), logits_and_gradient(after), strict=True)
    errors = [float((new - old).norm() / old.norm()) for old, new in pairs]
    # Inference takes a shorter way to the kernels.
    with torch.no_grad():
        old, new = (each(TOKENS, use_cache=False).logits.float() for each in (before, after))
    errors[0] = max(errors[0], float((new - old).norm() / old.norm()))
    return Result(count_all(before), count_taken(after), errors)


def describe(result: Result) -> str:
    counts = (f"{kind} {result.taken[kind]}/{result.present[kind]}" for kind in KINDS)
    return f"{', '.join(counts)}; logits {result.errors[0]:.0e}, gradient {result.errors[1]:.0e}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("families", nargs="*", default=FAMILIES)
    families = parser.parse_args().families
    transformers.logging.set_verbosity_error()
    for dtype in torch.float32, torch.bfloat16:
        total = Result(Counter(), Counter(), [0, 0])
        for family in families:
            result = survey(family, dtype)
            print(f"{family}, {dtype}: {describe(result)}", flush=True)
            total.present += result.present
            total.taken += result.taken & result.present
            total.errors = list(map(max, total.errors, result.errors))
        share = total.taken.total() / total.present.total()
        print(f"{len(families)} families, {dtype}: {share:.1%} taken; {describe(total)} at worst")


if __name__ == "__main__":
    main()
