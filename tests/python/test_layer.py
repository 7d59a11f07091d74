"""Rope, the gates and mixed norms on tensors, against PyTorch's own operators."""

from functools import partial

import numpy as np
import pytest
import torch
import torch.nn.functional as F

import normfuse
from normfuse.torch._plain_gradients import PLAIN_GRADIENTS

ACTIVATIONS = {
    "silu": F.silu,
    "sigmoid": torch.sigmoid,
    "gelu": F.gelu,
    "gelu_tanh": partial(F.gelu, approximate="tanh"),
}
X, ROW = (2, 5, 3, 24), (24,)


@pytest.fixture(autouse=True)
def _seed():
    torch.manual_seed(0)


def plain_rope(x, cos, sin, style="half", rotary_dim=None):
    x, rest = x[..., :rotary_dim], x[..., rotary_dim or x.shape[-1] :]
    if style == "half":
        turned = torch.cat((-x.chunk(2, -1)[1], x.chunk(2, -1)[0]), -1)
    else:
        turned = torch.stack((-x[..., 1::2], x[..., ::2]), -1).flatten(-2)
    if cos.shape[-1] != x.shape[-1]:
        cos, sin = (
            torch.cat((t, t), -1) if style == "half" else t.repeat_interleave(2, -1)
            for t in (cos, sin)
        )
    return torch.cat(((x * cos + turned * sin).to(x.dtype), rest), -1)


def rms(x):
    return F.rms_norm(x, x.shape[-1:], eps=1e-6)


def centred(x):
    return F.layer_norm(x, x.shape[-1:])


def compare_gradients(ours, theirs, *shapes):
    """Theirs runs in float64. Each input goes without a gradient once."""
    values = [torch.randn(shape) for shape in shapes]
    for frozen in range(-1, len(values)):
        results = []
        for function, dtype in (ours, torch.float32), (theirs, torch.float64):
            inputs = [
                v.to(dtype, copy=True).requires_grad_(i != frozen) for i, v in enumerate(values)
            ]
            y = function(*inputs)
            for _ in range(2):
                y.sin().sum().backward(retain_graph=True)
            results.append([y, *(each.grad for each in inputs)])
        torch.testing.assert_close(*results, rtol=1e-4, atol=1e-4, check_dtype=False)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16])
@pytest.mark.parametrize("style", ["half", "pairs"])
def test_rope_has_pytorchs_bits(dtype, style):
    x = torch.randn(2, 33, 4, 80).to(dtype).transpose(1, 2)
    for width, turned in (80, None), (40, None), (20, 20), (32, 64):
        cos, sin = torch.randn(2, 2, 1, 33, width)
        for rounding, tables in ("once", (cos, sin)), ("unfused", (cos.to(dtype), sin.to(dtype))):
            y = normfuse.rope(x, *tables, style=style, rotary_dim=turned, rounding=rounding)
            assert torch.equal(y, plain_rope(x, *tables, style, turned))


def test_rope_writes_into_a_slot_of_a_cache():
    cache, k, (cos, sin) = torch.zeros(2, 4, 9, 16), torch.randn(2, 4, 1, 16), torch.randn(2, 16)
    normfuse.rope(k, cos, sin, out=cache[:, :, 3:4])
    assert torch.equal(cache, F.pad(plain_rope(k, cos, sin), (0, 0, 3, 5)))


@pytest.mark.parametrize("style", ["half", "pairs"])
@pytest.mark.parametrize(("width", "turned"), [(24, None), (12, None), (8, 8), (8, 16)])
def test_gradients_of_rotations(style, width, turned):
    options, table = {"style": style, "rotary_dim": turned}, (5, 1, width)
    theirs = partial(plain_rope, **options)
    compare_gradients(partial(normfuse.rope, **options), theirs, X, table, table)
    compare_gradients(
        lambda *inputs: normfuse.rms_norm_rope(*inputs, gamma_offset=1, **options).y,
        lambda x, gamma, cos, sin: theirs(rms(x) * (1 + gamma), cos, sin),
        *(X, ROW, table, table),
    )
    dy, cos, sin = torch.randn(X), torch.randn(table), torch.randn(table)
    torch.testing.assert_close(
        PLAIN_GRADIENTS["Rope"](dy, cos, sin, **options)[0],
        normfuse.rope_grad(dy, cos, sin, **options),
    )


@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_gradients_of_gates(activation):
    act = ACTIVATIONS[activation]
    compare_gradients(
        lambda packed, scale: normfuse.gated_activation(
            *(packed * scale).chunk(2, -1), activation=activation
        ),
        lambda packed, scale: act((packed * scale)[..., :12]) * (packed * scale)[..., 12:],
        *(X, ROW),
    )
    compare_gradients(
        partial(normfuse.gated_activation, activation=activation), lambda g, u: act(g) * u, X, X
    )
    dy, x, gate, gamma = *torch.randn(3, *X), torch.randn(3, 24)
    torch.testing.assert_close(
        PLAIN_GRADIENTS["GatedActivation"](dy, gate, x, activation),
        tuple(normfuse.gated_activation_grad(dy, gate, x, activation=activation)),
    )
    for order, theirs in {
        "after": lambda x, gate, gamma: rms(x) * gamma * act(gate),
        "before": lambda x, gate, gamma: rms(x * act(gate)) * gamma,
    }.items():
        options = {"order": order, "activation": activation, "axes": 1}
        ours = partial(normfuse.gated_rms_norm, **options)
        compare_gradients(lambda *inputs, ours=ours: ours(*inputs).y, theirs, X, X, (3, 24))
        torch.testing.assert_close(
            PLAIN_GRADIENTS["GatedRmsNorm"](dy, x, gate, gamma, epsilon=1e-6, **options),
            tuple(
                normfuse.gated_rms_norm_grad(
                    dy, x, gate, ours(x, gate, gamma).rstd, gamma, **options
                )
            ),
        )


@pytest.mark.parametrize("gamma", [ROW, (3, 24), (2, 1, 1, 24)])
@pytest.mark.parametrize("beta", [ROW, (5, 1, 24), (2, 1, 1, 24)])
def test_gradients_of_weights_that_differ_by_row(gamma, beta):
    compare_gradients(
        lambda *inputs: normfuse.layer_norm(*inputs, axes=1, gamma_offset=1).y,
        lambda x, scale, shift: centred(x) * (1 + scale) + shift,
        *(X, gamma, beta),
    )
    compare_gradients(
        lambda x, shift: normfuse.layer_norm(x, None, shift, axes=1).y,
        lambda x, shift: centred(x) + shift,
        *(X, beta),
    )
    compare_gradients(
        lambda *inputs: normfuse.add_layer_norm(*inputs[:4], bias=inputs[4], axes=1).y,
        lambda a, b, scale, shift, bias: centred(a + b + bias) * scale + shift,
        *(X, X, gamma, beta, ROW),
    )


def test_a_float32_residual_with_a_16_bit_update():
    values = torch.randn(X), torch.randn(X).bfloat16(), torch.randn(ROW).half()
    results = []
    for is_fused in True, False:
        h, update, gamma = inputs = [each.clone().requires_grad_() for each in values]
        if is_fused:
            y, _, x = normfuse.add_rms_norm(h, update, gamma, dtype=torch.bfloat16)
        else:
            y = normfuse.rms_norm(x := h + update, gamma.float()).y.bfloat16()
        results.append([y, x, *torch.autograd.grad(y.float().sin().sum() + x.sum(), inputs)])
    torch.testing.assert_close(*results)
    assert torch.equal(results[0][0], results[1][0])


def test_graphs_and_the_command_line_have_them(cli):
    x, cos = np.random.default_rng(0).normal(size=(2, 5, 70)).astype(np.float16)
    graph = normfuse.Graph()
    inputs = [graph.input(name, "float16", (None, 70)) for name in ("x", "cos")]
    graph.node("gated", "GatedActivation", *inputs, activation="gelu")
    graph.output(graph.node("y", "Rope", "gated", "cos", "x", style="pairs"))
    wanted = normfuse.rope(
        normfuse.gated_activation(x, cos, activation="gelu"), cos, x, style="pairs"
    )
    np.testing.assert_array_equal(graph.compile().run([x, cos])[0], wanted, strict=True)

    call = "Rope --shape 8x64 --dtype bfloat16"
    cli(f"run {call} -o golden")
    assert cli.json(f"check {call} --outputs golden")["passed"]
    assert not cli.json(f"check {call} rounding=once --outputs golden", status=1)["passed"]
