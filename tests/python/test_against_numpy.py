"""Random shapes, layouts and arguments, against float64."""

import numpy as np
import oracle
from hypothesis import given, settings
from hypothesis import strategies as st
from oracle import FLOAT_TYPES, HALF_TYPES, assert_ulps, assert_within, rounded, wide

import normfuse

settings.register_profile("steady", deadline=None, derandomize=True, database=None)
settings.load_profile("steady")

shapes = st.builds(
    lambda leading, cols: (*leading, cols),
    st.lists(st.integers(1, 4), max_size=3),
    st.integers(1, 700),
)
epsilons = st.sampled_from([1e-12, 1e-6, 1e-2])
roundings = st.sampled_from(["unfused", "llama", "once"])


def draw_array(data, shape, dtype, centre=0.0):
    random = np.random.default_rng(data.draw(st.integers(0, 2**32)))
    scale = data.draw(st.sampled_from([0.01, 1.0, 30.0]))
    values = (random.standard_normal(shape) * scale + centre).astype(dtype)
    layout = data.draw(st.sampled_from(["dense", "transposed", "reversed", "sliced"]))
    if layout == "transposed":
        return np.asfortranarray(values)
    if layout == "reversed":
        return values[::-1]
    if layout == "sliced":
        return np.concatenate([values, values], -1)[..., : shape[-1]]
    return values


def draw_weights(data, x, axes):
    return draw_array(
        data, x.shape[x.ndim - axes :], data.draw(st.sampled_from([x.dtype, np.float32]))
    )


def check_rms(y, rstd, v, gamma, offset, epsilon, rounding):
    g = rounded(wide(gamma) + offset, np.float32)
    exact, exact_rstd = oracle.rms_norm(v, g, epsilon, y.dtype, rounding, gamma.ndim)
    assert_within(rstd, exact_rstd, exact_rstd)
    if y.dtype == np.float32:
        assert_within(y, exact, np.abs(exact))
    elif rounding == "llama":
        assert_ulps(y, exact, 2, slack=oracle.spacing(0.0, y.dtype) * np.abs(g))
    else:
        assert_ulps(y, exact, 1)


@given(st.data(), shapes, st.sampled_from(HALF_TYPES), epsilons, roundings, st.sampled_from([0, 1]))
def test_add_rms_norm_cast(data, shape, dtype, epsilon, rounding, offset):
    x1, x2 = draw_array(data, shape, dtype), draw_array(data, shape, dtype)
    gamma = draw_weights(data, x1, data.draw(st.integers(1, len(shape))))
    y1, y2, rstd, x = normfuse.add_rms_norm_cast(
        x1, x2, gamma, epsilon, rounding=rounding, gamma_offset=offset
    )
    total = oracle.added(x1, x2)
    assert np.array_equal(wide(x), rounded(total, dtype))
    assert (y1.dtype, y2.dtype, x.dtype) == (np.float32, dtype, dtype)
    assert np.array_equal(wide(y2), rounded(wide(y1), dtype) if rounding == "once" else wide(y1))
    check_rms(y2, rstd, total if rounding == "once" else wide(x), gamma, offset, epsilon, rounding)


@given(
    st.data(),
    shapes,
    st.sampled_from(FLOAT_TYPES),
    epsilons,
    st.sampled_from(["unfused", "llama"]),
    st.sampled_from([0, 1]),
)
def test_rms_norm_and_add_rms_norm(data, shape, dtype, epsilon, rounding, offset):
    x1, x2 = draw_array(data, shape, dtype), draw_array(data, shape, dtype)
    gamma = draw_weights(data, x1, data.draw(st.integers(1, len(shape))))
    options = {"rounding": rounding, "gamma_offset": offset}
    y, rstd, x = normfuse.add_rms_norm(x1, x2, gamma, epsilon, **options)
    assert np.array_equal(wide(x), rounded(oracle.added(x1, x2), dtype))
    check_rms(y, rstd, wide(x), gamma, offset, epsilon, rounding)
    assert normfuse.rms_norm(x, gamma, epsilon, **options).y.tobytes() == y.tobytes()


@given(st.data(), shapes, st.sampled_from(FLOAT_TYPES), epsilons, st.sampled_from([0.0, 500.0]))
def test_layer_norm_and_add_layer_norm(data, shape, dtype, epsilon, centre):
    axes = data.draw(st.integers(1, len(shape)))
    x1, x2 = draw_array(data, shape, dtype, centre), draw_array(data, shape, dtype)
    gamma, beta, bias = (draw_weights(data, x1, axes) for _ in range(3))
    y, mean, rstd, x = normfuse.add_layer_norm(x1, x2, gamma, beta, epsilon, bias=bias)
    assert np.array_equal(wide(x), rounded(oracle.added(x1, x2, bias), dtype))
    h, exact_mean, exact_rstd = oracle.layer_norm(wide(x), epsilon, axes)
    assert_within(
        y,
        h * wide(gamma) + wide(beta),
        np.maximum(1, np.abs(h)) * np.abs(wide(gamma)) + np.abs(wide(beta)),
    )
    assert_within(mean, exact_mean, oracle.row_mean(np.abs(wide(x)), axes))
    assert_within(rstd, exact_rstd, exact_rstd)
    assert normfuse.layer_norm(x, gamma, beta, epsilon).y.tobytes() == y.tobytes()
    assert_within(normfuse.layer_norm(x, epsilon=epsilon, axes=axes).y, h, np.maximum(1, np.abs(h)))


@given(st.data(), shapes, st.sampled_from([np.dtype(np.float32), oracle.bfloat16]), st.booleans())
def test_gradients(data, shape, dtype, is_centred):
    x, dy, dresidual = (draw_array(data, shape, dtype) for _ in range(3))
    gamma = draw_weights(data, x, 1)
    if is_centred:
        _, mean, rstd = normfuse.layer_norm(x)
        dx, dgamma, dbeta = normfuse.layer_norm_grad(dy, x, mean, rstd, gamma, dresidual=dresidual)
    else:
        mean, rstd = 0.0, normfuse.rms_norm(x).rstd
        dx, dgamma = normfuse.rms_norm_grad(dy, x, rstd, gamma, dresidual=dresidual)
    h, g = (wide(x) - mean) * rstd, wide(dy) * wide(gamma)
    exact = (g - is_centred * oracle.row_mean(g, 1) - h * oracle.row_mean(g * h, 1)) * rstd
    terms = (
        np.abs(g) + oracle.row_mean(np.abs(g), 1) + np.abs(h) * oracle.row_mean(np.abs(g * h), 1)
    )
    assert_within(dx, exact + wide(dresidual), terms * rstd + np.abs(wide(dresidual)))
    rows = tuple(range(len(shape) - 1))
    assert_within(dgamma, (wide(dy) * h).sum(rows), np.abs(wide(dy) * h).sum(rows))
    if is_centred:
        assert_within(dbeta, wide(dy).sum(rows), np.abs(wide(dy)).sum(rows))


@given(st.data(), shapes, st.sampled_from([np.float64, *FLOAT_TYPES]), st.sampled_from(FLOAT_TYPES))
def test_cast(data, shape, source, target):
    x = draw_array(data, shape, source)
    assert np.array_equal(wide(normfuse.cast(x, target)), rounded(wide(x), target))
    for mode in ("rint", "floor", "ceil", "trunc"):
        exact = np.clip(getattr(np, mode)(wide(x)), -128, 127)
        assert np.array_equal(normfuse.cast(x, "int8", mode=mode), exact)


@given(
    st.data(),
    st.tuples(*[st.integers(1, 5), st.integers(1, 40)] * 2),
    st.sampled_from([None, 3, 8]),
)
def test_trans_data(data, shape, c0):
    x = draw_array(data, shape, np.float16)
    (n, c, h, w), block = shape, c0 or 16
    padded = np.pad(x, [(0, 0), (0, -c % block), (0, 0), (0, 0)])
    blocked = normfuse.trans_data(x, "NCHW", "NC1HWC0", c0=c0)
    assert np.array_equal(blocked, padded.reshape(n, -1, block, h, w).transpose(0, 1, 3, 4, 2))
    assert np.array_equal(
        normfuse.trans_data(blocked, "NC1HWC0", "NHWC", channels=c), x.transpose(0, 2, 3, 1)
    )


@given(st.data(), st.integers(1, 70), st.sampled_from(FLOAT_TYPES))
def test_interleave_rope(data, half, dtype):
    x = draw_array(data, (2, 3, 5, 2 * half), dtype)
    cos, sin = (draw_array(data, (2, 1, 5, 2 * half), dtype) for _ in range(2))
    first, second = wide(x)[..., 0::2], wide(x)[..., 1::2]
    own = np.concatenate([first, second], -1) * wide(cos)
    other = np.concatenate([-second, first], -1) * wide(sin)
    assert_within(normfuse.interleave_rope(x, cos, sin), own + other, np.abs(own) + np.abs(other))
