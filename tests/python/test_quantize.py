"""Quantised outputs and fp8 from Python, against PyTorch's and ml_dtypes' own arithmetic."""

import backend_support
import ml_dtypes
import numpy as np
import pytest
import torch
from backend_support import check, fused, names, operands, rms

import normfuse

forget_compiled_code = backend_support.forget_compiled_code
graphs = backend_support.graphs

LARGEST = {torch.int8: 127, torch.float8_e4m3fn: 448, torch.float8_e5m2: 57344}


def codes_of(quotient, dtype):
    if dtype == torch.int8:
        return quotient.clamp(-128, 127).round().to(dtype)
    return quotient.clamp(-LARGEST[dtype], LARGEST[dtype]).to(dtype)


def assert_same_codes(got, wanted):
    assert got.dtype == wanted.dtype
    assert torch.equal(got.view(torch.int8), wanted.view(torch.int8))


@pytest.mark.parametrize("dtype", LARGEST)
@pytest.mark.parametrize("rows", [7, 1100])
def test_a_division_in_pytorch_reproduces_the_codes(dtype, rows):
    x, smooth = torch.randn(rows, 4096).bfloat16(), torch.rand(4096)
    q, scale = normfuse.quantize(x, dtype=dtype, group=128, smooth=smooth)
    v = (x * smooth).unflatten(-1, (-1, 128))
    assert torch.equal(scale, v.abs().amax(-1) / torch.tensor([LARGEST[dtype]]).expand(32))
    assert_same_codes(q, codes_of(v / scale[..., None], dtype).flatten(-2))


def test_plain_numbers_serve_as_calibration():
    x = torch.randn(3, 70)
    wanted = codes_of(x * 2 / torch.full((70,), 0.03) + 5, torch.int8)
    for array in x, x.numpy():
        q, scale = normfuse.quantize(array, smooth=2, fixed_scale=np.float64(0.03), zero_point=5)
        assert scale is None
        assert type(q) is type(array)
        assert_same_codes(torch.as_tensor(q), wanted)


@pytest.mark.parametrize("needs_grad", [False, True])
def test_a_fixed_scale_leaves_nothing_to_write_to_scale(needs_grad):
    x, q = torch.ones(3, 8, requires_grad=needs_grad), torch.zeros(3, 8, dtype=torch.int8)
    with pytest.raises(ValueError, match="scale is given, but there is none with fixed_scale"):
        normfuse.quantize(x, fixed_scale=1, out=(q, torch.empty(3, 1)))
    assert not q.any()
    assert normfuse.quantize(x, fixed_scale=0.5, out=(q, None)).q is q
    assert (q == 2).all()


def test_there_is_no_silent_gradient():
    scale = normfuse.rms_norm_quant(torch.randn(3, 8), torch.ones(8, requires_grad=True)).scale
    with pytest.raises(NotImplementedError, match="RmsNormQuant has no gradient"):
        scale.sum().backward()


def test_the_fused_functions_pass_every_keyword():
    x, other, w = operands()
    last = {"dtype": "float8_e5m2", "group": 16, "smooth": w}
    norm = {"epsilon": 0.5, "gamma_offset": 1.0, "axes": 1}
    pairs = [
        (normfuse.rms_norm_quant, normfuse.rms_norm, (x, w), {**norm, "rounding": "llama"}),
        (normfuse.add_rms_norm_quant, normfuse.add_rms_norm, (x, other, w), norm),
        (normfuse.layer_norm_quant, normfuse.layer_norm, (x, w, -w), norm),
        (
            normfuse.gated_activation_quant,
            normfuse.gated_activation,
            (x, other),
            {"activation": "gelu"},
        ),
    ]
    for whole, part, inputs, own in pairs:
        y = part(*inputs, **own)
        wanted = normfuse.quantize(getattr(y, "y", y), **last)
        got = whole(*inputs, **own, **last)
        assert_same_codes(got.q, wanted.q)
        assert torch.equal(got.scale, wanted.scale)
    y = normfuse.rms_norm(x, w, dtype="float32").y + w
    shifted = normfuse.rms_norm_quant(x, w, beta=w)
    assert_same_codes(shifted.q, normfuse.quantize(y.bfloat16()).q)


@pytest.mark.parametrize("name", ["float8_e4m3fn", "float8_e5m2"])
def test_numpy_has_fp8_through_ml_dtypes(name):
    dtype = getattr(ml_dtypes, name)
    halves = np.arange(2**16, dtype=np.uint16).view(np.float16)
    with np.errstate(invalid="ignore", over="ignore"):
        wanted = halves.astype(dtype).astype(np.float32)
    narrow = normfuse.cast(halves, dtype)
    assert narrow.dtype == dtype
    np.testing.assert_array_equal(normfuse.cast(narrow, "float32"), wanted)
    with pytest.raises(TypeError, match=f"x has dtype {name}"):
        normfuse.rms_norm(narrow)


def test_other_one_byte_floats_are_not_taken_for_ours():
    for x in np.ones(4, ml_dtypes.float8_e4m3fnuz), torch.ones(4).to(torch.float8_e5m2fnuz):
        with pytest.raises(TypeError, match="fnuz"):
            normfuse.cast(x, "float32")


def quantised(y, **keywords):
    return normfuse.quantize(y, **keywords)[: 1 if "fixed_scale" in keywords else 2]


FUSIBLE = [
    ("rms_norm_quant", lambda x, _, w: quantised(rms(x, w, rounding="once"), group=16)),
    ("rms_norm_quant", lambda x, _, w: quantised(rms(x, w, dtype="float32"), fixed_scale=0.1)),
    ("add_rms_norm_quant", lambda x, r, w: (*quantised(rms(s := x + r, w), smooth=w), s * 2)),
    ("add_rms_norm_quant", lambda x, r, w: (s := x + r, s * 2, *quantised(rms(s, w)))),
    ("add_rms_norm_quant", lambda x, r, w: quantised(normfuse.add_rms_norm(x, r.half(), w).y)),
    ("layer_norm_quant", lambda x, _, w: quantised(normfuse.layer_norm(x, w, w).y)),
    ("gated_activation_quant", lambda x, r, _: quantised(normfuse.gated_activation(x, r))),
]


@pytest.mark.parametrize(("name", "function"), FUSIBLE)
def test_the_backend_joins_quantize(graphs, name, function):
    assert fused(check(function, operands())) == [name]
    assert name in names(graphs[0])
    assert "quantize" not in names(graphs[0])


REFUSED = [
    ("beside quantize", lambda x, _, w: (y := rms(x, w), *quantised(y))),
    ("rstd is needed", lambda x, _, w: (*quantised((n := normfuse.rms_norm(x, w)).y), n.rstd)),
    ("no rounding", lambda x, r, _: quantised(normfuse.gated_activation(x, r, rounding="once"))),
    ("no rounding", lambda x, _, w: quantised(rms(x, w, rounding="llama", dtype="float32"))),
    ("no rounding", lambda x, _, w: quantised(rms(x.float(), w, dtype="float16"))),
    (
        "before the calibration",
        lambda x, r, w: quantised((n := normfuse.add_rms_norm(x, r, w)).y, smooth=n.x[0, 0]),
    ),
]


@pytest.mark.parametrize(("reason", "function"), REFUSED)
def test_the_backend_says_why_it_does_not(graphs, reason, function):
    ((_, why),) = check(function, operands()).left
    assert reason in why
    assert "quantize" in names(graphs[0])


def test_inductor_runs_it_with_any_number_of_rows():
    def function(x, residual, w):
        total = x + residual
        q, scale = normfuse.quantize(rms(total, w), dtype=torch.float8_e4m3fn, group=16)
        fixed = normfuse.quantize(normfuse.gated_activation(x, total), fixed_scale=0.1).q
        return q.float(), scale, fixed, total

    report = check(function, operands(), dynamic=True)
    assert fused(report) == ["add_rms_norm_quant", "gated_activation_quant"]
