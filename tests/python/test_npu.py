"""normfuse.npu, against torch_npu's published formulas in plain PyTorch."""

import sys

import pytest
import torch
from torch.testing import assert_close

import normfuse.npu as torch_npu


def random(*shape, dtype=torch.float16):
    return torch.randn(shape).to(dtype)


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(0)


def rstd_of(x, epsilon=1e-6):
    return (x.float().square().mean(-1, keepdim=True) + epsilon).rsqrt()


def norm(x, gamma):
    return x.float() * rstd_of(x) * gamma.float()


def assert_codes(got, quotient):
    """Only a quotient that is all but a tie may go the other way."""
    assert got.dtype == torch.int8
    assert (got - quotient.clamp(-128, 127)).abs().max() <= 0.5001


def test_the_norms():
    x1, x2, gamma = random(2, 3, 40), random(2, 3, 40), random(40)
    x = x1 + x2
    y = norm(x, gamma).half()
    wide, *rest = torch_npu.npu_add_rms_norm_cast(x1, x2, gamma)
    assert_close(rest, [y, rstd_of(x), x])
    assert wide.dtype == torch.float32
    assert_close(wide.half(), y)
    assert_close(torch_npu.npu_add_rms_norm(x1, x2, gamma), (y, rstd_of(x), x))
    assert_close(torch_npu.npu_rms_norm(x, gamma), (y, rstd_of(x)))
    assert_close(torch_npu.npu_rms_norm(x, gamma, epsilon=2)[1], rstd_of(x, 2))
    assert_close(torch_npu.npu_gemma_rms_norm(x, gamma)[0], norm(x, gamma.float() + 1).half())
    rstd = torch_npu.npu_add_rms_norm_v2(x1, x2, gamma)
    assert_close((x1, rstd, x2), (y, rstd_of(x), x))
    assert "torch_npu" not in sys.modules


def test_the_rounding_is_that_of_aclnn(monkeypatch):
    x, gamma = random(9, 64), random(64)
    monkeypatch.setenv("NORMFUSE_ROUNDING", "llama")
    y, rstd = torch_npu.npu_rms_norm(x, gamma)
    assert torch.equal(y, (x * rstd).half() * gamma)
    monkeypatch.setenv("NORMFUSE_ROUNDING", "twice")
    with pytest.raises(ValueError, match="NORMFUSE_ROUNDING"):
        torch_npu.npu_rms_norm(x, gamma)


def test_gradients_of_the_norm():
    x, gamma, dy = (torch.randn(shape, requires_grad=True) for shape in [(5, 24), (24,), (5, 24)])
    wanted = torch.autograd.grad(norm(x, gamma), (x, gamma), dy)
    y, rstd = torch_npu.npu_rms_norm(x, gamma)
    assert_close(torch.autograd.grad(y, (x, gamma), dy), wanted)
    assert_close(torch_npu.npu_rms_norm_backward(dy, x, gamma, rstd), wanted)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_add_layer_norm_of_two_dtypes(dtype):
    x1, x2, gamma, beta = (
        random(5, 24),
        random(5, 24, dtype=dtype),
        torch.randn(24),
        torch.randn(24),
    )
    x = x1.float() + x2.float()
    y, mean, rstd = torch.native_layer_norm(x, [24], gamma, beta, 1e-5)
    assert_close(
        torch_npu.npu_add_layer_norm(x1, x2, gamma, beta, additional_output=True),
        (y, mean, rstd, x),
    )
    assert torch_npu.npu_add_layer_norm(x1, x2, gamma, beta)[3].isnan().all()


@pytest.mark.parametrize("dim", [0, 1, -1])
def test_swiglu(dim):
    x = torch.randn(2, 4, 6, requires_grad=True)
    gate, up = x.chunk(2, dim)
    wanted = gate * gate.sigmoid() * up
    dy = torch.randn_like(wanted)
    (dx,) = torch.autograd.grad(wanted, x, dy)
    y = torch_npu.npu_swiglu(x, dim)
    assert_close(
        (y, *torch.autograd.grad(y, x, dy), torch_npu.npu_swiglu_backward(dy, x, dim)),
        (wanted, dx, dx),
    )


def turned(x, cos, sin, mode):
    order, partners = {
        "half": (range(8), [-5, -6, -7, -8, 1, 2, 3, 4]),
        "interleave": (range(8), [-2, 1, -4, 3, -6, 5, -8, 7]),
        "quarter": (range(8), [-3, -4, 1, 2, -7, -8, 5, 6]),
        "interleave-half": ([0, 2, 4, 6, 1, 3, 5, 7], [-2, -4, -6, -8, 1, 3, 5, 7]),
    }[mode]
    partners = torch.tensor(partners)
    return x[..., list(order)] * cos + x[..., partners.abs() - 1] * partners.sign() * sin


@pytest.mark.parametrize("mode", ["half", "interleave", "quarter", "interleave-half"])
def test_rotary_mul(mode):
    inputs = [
        torch.randn(shape, requires_grad=True)
        for shape in [(2, 3, 4, 8), (1, 3, 1, 8), (1, 3, 1, 8)]
    ]
    wanted = turned(*inputs, mode)
    dy = torch.randn_like(wanted)
    gradients = torch.autograd.grad(wanted, inputs, dy)
    y = torch_npu.npu_rotary_mul(*inputs, mode)
    assert_close((y, torch.autograd.grad(y, inputs, dy)), (wanted, gradients))
    with torch.inference_mode():
        assert_close(torch_npu.npu_rotary_mul_backward(dy.clone(), *inputs, mode), gradients)


def test_the_other_rotations():
    query, key, cos, sin = (
        random(2, 3, 4, 8),
        random(2, 3, 2, 8),
        torch.randn(2, 3, 1, 8),
        torch.randn(2, 3, 1, 8),
    )
    tables = cos.half(), sin.half()
    wanted = [turned(each.float(), *tables, "half").half() for each in (query, key)]
    assert torch.equal(torch_npu.npu_rotary_mul(query, cos, sin), wanted[0])
    assert_close(
        torch_npu.npu_interleave_rope(query, *tables),
        turned(query.float(), *tables, "interleave-half").half(),
    )
    got = torch_npu.npu_apply_rotary_pos_emb(query, key, *tables)
    assert got[0] is query
    assert got[1] is key
    assert_close(got, wanted, rtol=0, atol=0)


def test_turning_in_place_gives_learned_tables_their_gradients():
    heads = torch.randn(2, 1, 3, 4, 8)
    tables = [torch.randn(1, 3, 1, 8, requires_grad=True) for _ in range(2)]
    got = torch_npu.npu_apply_rotary_pos_emb(heads[0].clone(), heads[1].clone(), *tables)
    assert_close(
        torch.autograd.grad(torch.stack(got).square().sum(), tables),
        torch.autograd.grad(turned(heads, *tables, "half").square().sum(), tables),
    )


def test_a_key_that_cannot_be_written_leaves_the_query():
    query, table = torch.ones(1, 3, 4, 8), torch.full((1, 3, 1, 8), 3.0)
    with pytest.raises(ValueError, match="key has elements that share memory"):
        torch_npu.npu_apply_rotary_pos_emb(query, table.clone().expand_as(query), table, table)
    assert (query == 1).all()


@pytest.mark.parametrize("div_mode", [True, False])
def test_fixed_scales(div_mode):
    x1, x2, gamma, beta = random(7, 40), random(7, 40), random(40), random(40)
    scales = torch.rand(2, 40) + 0.01 if div_mode else torch.rand(2, 40) * 50
    zeros = torch.randint(-9, 9, (40,), dtype=torch.int32)
    n = norm(x1.float() + x2, gamma) + beta
    y1, y2, x = torch_npu.npu_add_rms_norm_quant(
        x1, x2, gamma, scales[0], None, beta, scales[1], zeros, div_mode=div_mode
    )
    scaled = torch.div if div_mode else torch.mul
    assert_codes(y1, scaled(n, scales[0]))
    assert_codes(y2, scaled(n, scales[1]) + zeros)
    assert torch.equal(x, x1 + x2)


def test_rms_norm_quant():
    x, gamma, beta = random(7, 32), torch.nn.Parameter(random(1, 32)), random(1, 32)
    scale, offset = torch.tensor([0.03]).half(), torch.tensor([5], dtype=torch.int8)
    assert_codes(
        torch_npu.npu_rms_norm_quant(x, gamma, beta, scale, offset),
        (norm(x, gamma) + beta) / scale + 5,
    )
    y = torch_npu.npu_rms_norm_quant(x, gamma, beta, scale, offset * 0, dst_dtype=torch.float8_e5m2)
    assert_close(y.float(), (norm(x, gamma) + beta) / scale, rtol=0.125, atol=1e-3)


def assert_dynamic(codes, scale, values):
    assert_close(scale, values.abs().amax(-1) / 127)
    assert_codes(codes, values / scale[..., None])


def test_dynamic_scales():
    x1, x2, gamma, smooth = random(2, 3, 40), random(2, 3, 40), random(40), random(40)
    n = norm(x1.float() + x2, gamma)
    y1, y2, x, scale1, scale2 = torch_npu.npu_add_rms_norm_dynamic_quant(x1, x2, gamma)
    assert_dynamic(y1, scale1, n)
    assert (y2.ndim, scale2.ndim) == (0, 0)
    y1, y2, x, scale1, scale2 = torch_npu.npu_add_rms_norm_dynamic_quant(
        x1, x2, gamma, smooth_scale2=smooth, output_mask=[False, True]
    )
    assert_dynamic(y2, scale2, n * smooth)
    assert (y1.ndim, scale1.ndim) == (0, 0)
    assert torch.equal(x, x1 + x2)


def test_dynamic_quant_by_expert():
    x, smooth = random(5, 16), random(3, 16)
    assert_dynamic(*torch_npu.npu_dynamic_quant(x, smooth_scales=smooth[0]), x.float() * smooth[0])
    ends = torch.tensor([2, 2, 5], dtype=torch.int32)
    assert_dynamic(
        *torch_npu.npu_dynamic_quant(x, smooth_scales=smooth, group_index=ends),
        x.float() * smooth[[0, 0, 2, 2, 2]],
    )


X, ROW = torch.ones(1, 2, 2, 6).half(), torch.ones(6).half()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: torch_npu.npu_swiglu(X, 0), "even length"),
        (lambda: torch_npu.npu_rotary_mul(X, X, X, rotate=X), "rotate"),
        (lambda: torch_npu.npu_rotary_mul(X, X, X, "quarter"), "multiple of 4"),
        (lambda: torch_npu.npu_rotary_mul(X, X[..., :3], X[..., :3]), "end alike"),
        (lambda: torch_npu.npu_apply_rotary_pos_emb(X, X, X, X, "BSH"), "layout"),
        (lambda: torch_npu.npu_apply_rotary_pos_emb(X, X, X, X), "N = 1"),
        (lambda: torch_npu.npu_dynamic_quant(X, dst_type=torch.quint4x2), "dst_type"),
        (lambda: torch_npu.npu_dynamic_quant(X, quant_mode="pertensor"), "quant_mode"),
        (lambda: torch_npu.npu_dynamic_quant(X, dst_type_max=6), "dst_type_max"),
        (
            lambda: torch_npu.npu_dynamic_quant(
                X, smooth_scales=ROW[None], group_index=torch.tensor([3])
            ),
            "rise to 4",
        ),
        (lambda: torch_npu.npu_add_rms_norm_quant(X, X, ROW, ROW, None, axis=0), "axis"),
        (
            lambda: torch_npu.npu_add_rms_norm_quant(X, X, ROW, ROW, None, zero_points2=ROW),
            "scales2",
        ),
        (
            lambda: torch_npu.npu_add_rms_norm_dynamic_quant(X, X, ROW, smooth_scale2=ROW),
            "output_mask",
        ),
    ],
)
def test_refusals(call, message):
    with pytest.raises(ValueError, match=message):
        call()
