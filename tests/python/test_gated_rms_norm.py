"""GatedRmsNorm through each front end, against what the models compute."""

import numpy as np
import pytest
import torch
from transformers.models.qwen3_next.modeling_qwen3_next import Qwen3NextRMSNormGated

import normfuse


class GateFirst(Qwen3NextRMSNormGated):
    """Mamba2's. Its class in transformers has no lasting name or arguments."""

    def forward(self, x, gate):
        gated = x.float() * torch.nn.functional.silu(gate.float())
        return self.weight * torch.rms_norm(gated, gated.shape[-1:], eps=1e-6).to(x.dtype)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize(
    ("module", "order"), [(Qwen3NextRMSNormGated, "after"), (GateFirst, "before")]
)
def test_it_rounds_as_the_models_do(module, order, dtype):
    torch.manual_seed(0)
    norm = module(256).to(dtype).requires_grad_(False)
    norm.weight.normal_()
    x, gate = (3 * torch.randn(2, 64, 256)).to(dtype)
    y = normfuse.gated_rms_norm(x, gate, norm.weight, order=order, rounding="llama").y
    torch.testing.assert_close(y, norm(x, gate))
    assert dtype == torch.float32 or (y != norm(x, gate)).float().mean() < 0.001


def test_a_graph_has_the_functions_bits():
    x, gate = np.random.default_rng(0).normal(size=(2, 5, 70)).astype(np.float16)
    options = {"activation": "gelu", "order": "before", "dtype": "float32"}
    graph = normfuse.Graph()
    inputs = [graph.input(name, "float16", (None, 70)) for name in ("x", "gate")]
    graph.output(graph.node("y", "GatedRmsNorm", *inputs, **options))
    (y,) = graph.compile().run([x, gate])
    np.testing.assert_array_equal(y, normfuse.gated_rms_norm(x, gate, **options).y, strict=True)


def test_the_command_line_tells_one_activation_from_another(cli):
    call = "GatedRmsNorm --shape 8x300 --dtype float16"
    cli(f"run {call} activation=sigmoid -o golden")
    assert cli.json(f"check {call} activation=sigmoid --outputs golden")["passed"]
    assert not cli.json(f"check {call} --outputs golden", status=1)["passed"]
    assert cli.json(f"plan {call} activation=sigmoid")["form"] == "general"
