"""The compile backend on what follows a norm: a narrowing cast, or a rotation."""

from collections import Counter

import backend_support
import patch_survey
import pytest
import torch
import torch.nn.functional as F
from backend_support import check, fused, names, operands, operators, rms

import normfuse
from normfuse.torch import patch, record_fusions

forget_compiled_code = backend_support.forget_compiled_code
graphs = backend_support.graphs


@pytest.mark.parametrize("needs_grad", [False, True])
@pytest.mark.parametrize("norm", ["rms_norm", "layer_norm"])
def test_a_float32_residual_under_autocast(graphs, norm, needs_grad):
    def function(h, update, w, first, second):
        h = h + update
        y = getattr(normfuse, norm)(h, *[w] * (1 + (norm == "layer_norm"))).y
        return F.linear(y, first) + F.linear(y, second), h

    h, update, w = operands(torch.float32)
    inputs = [h, update.bfloat16(), w, torch.randn(8, 64), torch.randn(8, 64)]
    with torch.autocast("cpu"):
        report = check(function, [each.requires_grad_(needs_grad) for each in inputs])
    assert fused(report) == [f"add_{norm}"]
    assert (
        graphs[0].find_nodes(op="call_function", target=operators(graphs[0])[0])[0].args[-1]
        == torch.bfloat16
    )


def test_a_narrowing_through_inductor():
    x, _, w = operands(torch.float32)
    with torch._inductor.config.patch(fx_graph_cache=False):
        assert fused(check(lambda x, w: rms(x, w).bfloat16(), [x, w])) == ["rms_norm"]


def test_a_norm_takes_a_narrowing_with_no_add(graphs):
    x, _, w = operands(torch.float32)
    assert fused(check(lambda x, w: rms(x, w, rounding="llama").half(), [x, w])) == ["rms_norm"]
    assert names(graphs[0]) == ["rms_norm"]
    for function in (
        lambda x, w: ((y := rms(x, w)).half(), y),
        lambda x, w: ((y := rms(x, w)).half(), y.bfloat16()),
        lambda x, w: normfuse.cast(rms(x, w * 1e5), "float16", saturate=True),
        lambda x, w: rms(x.bfloat16(), w).float(),
    ):
        assert fused(check(function, [x, w])) == []


@pytest.mark.parametrize("is_transposed", [False, True])
def test_a_norm_and_rope(graphs, is_transposed):
    def function(x, w, cos, sin):
        y = rms(x, w, rounding="llama", gamma_offset=1.0)
        y = y.transpose(0, 1) if is_transposed else y
        return normfuse.rope(y, cos, sin, style="pairs", rotary_dim=32, rounding="once")

    x, _, w = operands(shape=(5, 5, 64))
    inputs = [x, w, torch.randn(5, 16), torch.randn(5, 16)]
    assert fused(check(function, inputs)) == ["rms_norm_rope"]
    assert names(graphs[0]) == ["permute"] * is_transposed + ["rms_norm_rope"]
    for other in (
        lambda x, w, cos, sin: (normfuse.rope(y := rms(x, w), cos, sin, rotary_dim=32), y),
        lambda x, w, cos, sin: normfuse.rope(rms(x, None, axes=2), cos, sin, rotary_dim=32),
        lambda x, w, cos, sin: normfuse.rope(x, y := rms(x, w), y),
    ):
        assert fused(check(other, inputs)) == []


@pytest.mark.parametrize("family", ["qwen3", "gemma3_text"])
def test_a_patched_model_norms_and_turns_its_heads_in_one(graphs, family):
    model = patch_survey.tiny_model(family).bfloat16()
    patch(model)
    with record_fusions() as report:
        got = patch_survey.logits_and_gradient(
            torch.compile(model, backend="normfuse", fullgraph=True)
        )
    assert Counter(fused(report))["rms_norm_rope"] == 8
    assert names(graphs[0]).count("gated_activation") == 4
    for ours, wanted in zip(got, patch_survey.logits_and_gradient(model), strict=True):
        assert (ours - wanted).norm() < 0.02 * wanted.norm()
